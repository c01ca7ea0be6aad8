"""Image files -> pixels from 0 to 255."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .arrays import as_batch, is_array_file, read_inputs
from .errors import InputError, reading
from .model import CORES
from .samples import Encoder, Rows, unlabelled

# Pillow hands some other formats, such as EPS, to outside programs.
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
MAX_PIXELS = 210_000_000  # above the largest phone cameras
SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
Image.MAX_IMAGE_PIXELS = None  # open_image has the limit, with a clearer message


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILES


def files_under(folder: Path) -> list[str]:
    """Every file below a folder, in a fixed order, without system files."""
    found: list[str] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link back to a folder already read
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [f"{parent}{os.sep}{name}" for name in sorted(names) if not is_hidden(name)]
    return found


def open_image(path: str, at_least: int | None = None) -> Image.Image:
    """The picture that a viewer shows, in mode L or RGB: upright, 8-bit, and on white where transparent."""
    remedy = "It may be damaged or in another format: save it as PNG, JPEG, WebP, TIFF, BMP or GIF."
    with reading(path, remedy), Image.open(path, formats=FORMATS) as file:
        if file.width * file.height > MAX_PIXELS:
            raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.")
        if at_least:
            file.draft(None, (2 * at_least, 2 * at_least))  # JPEG decodes much faster at a fraction of its size
        file.load()
        ImageOps.exif_transpose(file, in_place=True)
        image: Image.Image = file
        if image.mode.startswith("I") or image.mode == "F":
            gain = 255 if image.mode == "F" else 1 / 257
            return Image.fromarray(np.rint(np.asarray(image) * gain).clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode in ("L", "RGB") else image.convert("RGB")


def fit(image: Image.Image, shape: Sequence[int]) -> np.ndarray:
    """Stretch to [height, width, channels]; a crop could cut off the very thing to classify."""
    height, width, channels = shape
    if image.size != (width, height):
        image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
    mode = "L" if channels == 1 else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(shape)


def decode(path: str, shape: Sequence[int]) -> np.ndarray:
    return fit(open_image(path, max(shape[:2])), shape)


def decoding_threads(example: str) -> int:
    """On small files, threads only wait for each other at the interpreter lock."""
    return CORES if Path(example).is_file() and Path(example).stat().st_size > 2**12 else 1


def encode_arrays(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """Arrays [images, height, width, channels] in the range of the training arrays -> pixels."""
    low, high = encoder.get("range", (0, 255))
    if (low, high) != (0, 255) or x.dtype != np.uint8:
        x = ((x.astype(np.float32) - low) * np.float32(255 / (high - low))).clip(0, 255)
    if list(x.shape[1:]) == encoder["shape"]:
        return x
    pictures = (Image.fromarray(np.rint(one).astype(np.uint8).squeeze()) for one in x)
    return np.stack([fit(picture, encoder["shape"]) for picture in pictures])


def load(encoder: Encoder, path: Path) -> tuple[Rows, list[str]]:
    """The samples in an image, a folder of images or an array file, and a name for each."""
    if is_array_file(path):
        shape = tuple(encoder.get("array_shape") or encoder["shape"])
        x = encode_arrays(encoder, as_batch(read_inputs(path), shape, path))
        names = [f"{path}[{index}]" for index in range(len(x))]
    else:
        names = [name for name in files_under(path) if is_image_name(name)] if path.is_dir() else [str(path)]
        if not names:
            raise InputError(f"{path} holds no images.")
        x = np.empty((len(names), *encoder["shape"]), np.uint8)
        with ThreadPoolExecutor(decoding_threads(names[0])) as pool:
            for index, pixels in enumerate(pool.map(lambda name: decode(name, encoder["shape"]), names)):
                x[index] = pixels
    return Rows(x=x, labels=unlabelled(len(x))), names


def is_image_name(name: str) -> bool:
    endings = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
    return name.lower().endswith(endings)

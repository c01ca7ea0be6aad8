"""Opening image files, and stretching them to a shape."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple, Union

import numpy as np
from PIL import Image, ImageFile, ImageOps

from .errors import InputError, reading

# Pillow hands some other formats, such as EPS, to outside programs.
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
SMOOTH = "smooth"  # our own way to resize
OTHER_RESIZES = ("bilinear", "nearest", "bicubic")  # of TensorFlow and OpenCV, of Keras's load_img, and of Pillow
MAX_PIXELS = 210_000_000  # above the largest phone cameras
LOW_BYTES = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}  # Pillow's letters for byte order
_limit_lock = threading.Lock()


class Deep(NamedTuple):
    """An image of more than 8 bits."""

    values: np.ndarray  # float32 [height, width, channels], as in the file
    white: float  # the value that a viewer shows as white

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]


Picture = Union[Image.Image, Deep]


def open_image(path: str, at_least: int | None = None) -> Picture:
    """The picture, upright. One of 8 bits has mode L or RGB, and is on white where transparent."""
    remedy = "It may be damaged or in another format: save it as PNG, JPEG, WebP, TIFF, BMP or GIF."
    with reading(path, remedy), _open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.")
        if at_least:
            file.draft(None, (2 * at_least, 2 * at_least))  # JPEG decodes much faster at a fraction of its size
        deep_colour = file.mode in ("RGB", "RGBA") and any(";16" in _raw_mode(tile) for tile in file.tile[:1])
        deep_colour &= file.format in ("PNG", "TIFF")
        image = _upright(file)
        if deep_colour:
            return Deep((256 * np.asarray(image, np.float32) + _low_bytes(path))[..., :3], 65535)
        if image.mode.startswith("I") or image.mode == "F":
            return Deep(np.asarray(image, np.float32)[..., None], 1 if image.mode == "F" else 65535)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _open(path: str) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError:
        pass
    with _limit_lock:  # Pillow's limit is below the largest cameras, and the whole process's: lift it for a moment
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _upright(file: Image.Image) -> Image.Image:
    file.load()
    ImageOps.exif_transpose(file, in_place=True)
    return file


def _raw_mode(tile: tuple) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) and tile[3] else tile[3])


def _low_bytes(path: str) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one."""

    def swapped(tile: tuple) -> tuple:
        mode = _raw_mode(tile)[:-1] + LOW_BYTES[_raw_mode(tile)[-1]]
        fields = (*tile[:3], (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode)
        return getattr(type(tile), "_make", tuple)(fields)

    with Image.open(path, formats=FORMATS) as file:
        file.tile = [swapped(tile) for tile in file.tile]  # type: ignore[misc]
        return np.asarray(_upright(file))


def fit(image: Image.Image, shape: Sequence[int], resize: str = SMOOTH) -> np.ndarray:
    """Stretch to [height, width, channels]; a crop could cut off the very thing to classify."""
    height, width, channels = shape
    image = _resized(image, width, height, resize)
    mode = "L" if channels == 1 else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(shape)


def fit_values(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The same for [height, width, channels] of any numbers, which are not rounded."""
    height, width, channels = shape
    values = values.astype(np.float32)
    if values.shape[-1] >= 3 and channels == 1:
        values = values[..., :3] @ np.array([[0.299], [0.587], [0.114]], np.float32)
    planes = [_resized(Image.fromarray(plane), width, height) for plane in np.moveaxis(values, -1, 0)]
    return np.stack([np.asarray(planes[channel % len(planes)]) for channel in range(channels)], -1)


def _resized(image: Image.Image, width: int, height: int, resize: str = SMOOTH) -> Image.Image:
    if image.size == (width, height):
        return image
    if resize == "bilinear":  # from the four nearest pixels alone, however far the image shrinks
        scales = (image.width / width, 0, 0, 0, image.height / height, 0)
        return image.transform((width, height), Image.Transform.AFFINE, scales, Image.Resampling.BILINEAR)
    if resize != SMOOTH:
        return image.resize((width, height), Image.Resampling[resize.upper()])
    return image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)

"""Image files -> pixels from 0 to 255."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ..arrays import as_batch, is_array_file, read_inputs
from ..errors import InputError, listed
from ..folders import files_under
from ..model import CORES
from ..notes import say
from ..pictures import SMOOTH, Deep, fit, fit_values, open_image
from ..samples import Rows, Samples, unlabelled
from . import Encoder, TimedStep, noise

ENDINGS = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")


def decode(path: str, shape: Sequence[int], resize: str = SMOOTH) -> np.ndarray:
    """The 8-bit picture that a viewer shows."""
    picture = open_image(path, max(shape[:2]) if resize == SMOOTH else None)  # a quick decode smooths too
    return _as_viewed(picture, path, shape) if isinstance(picture, Deep) else fit(picture, shape, resize)


def _as_viewed(picture: Deep, path: str, shape: Sequence[int]) -> np.ndarray:
    pixels = np.nan_to_num(picture.values) * (255 / picture.white)
    if np.mean((pixels < -8) | (pixels > 320)) > 0.25 or (picture.white > 1 and 0 < pixels.max() < 4):
        raise InputError(
            f"{path} has values from {np.nanmin(picture.values):g} to {np.nanmax(picture.values):g}, which as an "
            "8-bit picture like the others would be blank. Save all images in one depth and range."
        )
    pixels = np.rint(pixels).clip(0, 255).astype(np.uint8)
    return fit(Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), shape)


def decode_values(path: str, shape: Sequence[int]) -> np.ndarray:
    """The file's own numbers, for a set of images deeper than 8 bits."""
    picture = open_image(path, max(shape[:2]))
    if not isinstance(picture, Deep):
        raise InputError(f"{path} has 8 bits, unlike the other images. Save all images in one depth and range.")
    return fit_values(picture.values, shape)


def decoding_threads(example: str) -> int:
    """On small files, threads only wait for each other at the interpreter lock."""
    return CORES if Path(example).is_file() and Path(example).stat().st_size > 2**12 else 1


@dataclass
class ImageEncoder(Encoder):
    format = "images"
    packages = ("pillow>=10.1",)

    shape: list[int]
    range: list[float] | None = None  # the values that become pixels 0 and 255, unless training had 8-bit files
    array_shape: list[int] | None = None  # before resizing, if training had arrays
    resize: str = SMOOTH  # how 8-bit files are stretched; a model from elsewhere may have learned another way

    @property
    def extremes(self) -> list[float]:
        return self.range or [0, 255]

    def holds_values(self, path: str) -> bool:
        """Whether files like this one hold values in the encoder's range, and not just a picture of them."""
        if not self.array_shape:
            return bool(self.range)
        with suppress(InputError):
            picture = open_image(path, max(self.shape[:2]))
            return isinstance(picture, Deep) and (picture.white == 1 or picture.values.max() <= 4 * self.extremes[1])
        return False

    def encode(self, x: np.ndarray) -> np.ndarray:
        """Values [images, height, width, channels] in the range of the training data -> pixels."""
        low, high = self.extremes
        if (low, high) != (0, 255) or x.dtype != np.uint8:
            x = np.subtract(x, low, dtype=np.result_type(x.dtype, np.float32))
            x = np.nan_to_num(x.astype(np.float32) * np.float32(255 / (high - low)), copy=False).clip(0, 255)
        if list(x.shape[1:]) == self.shape:
            return x
        return np.stack([fit(Image.fromarray(np.rint(one).astype(np.uint8).squeeze()), self.shape) for one in x])

    def check(self, x: np.ndarray, path: object) -> None:
        """Say so if these values are likely in another unit than those of training."""
        low, high = self.extremes
        some, margin = x[:: 1 + len(x) // 1000], (high - low) / 4
        least, most = float(np.nanmin(some)), float(np.nanmax(some))
        if np.mean((some < low - margin) | (some > high + margin)) > 0.05 or 0 < most - least < (high - low) / 50:
            say(
                f"{path} has values from {least:g} to {most:g}, but training had {low:g} to {high:g}. Check their unit."
            )

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        if is_array_file(path):
            x, deep = as_batch(read_inputs(path), tuple(self.array_shape or self.shape), path), True
            names = [f"{path}[{index}]" for index in range(len(x))]
        else:
            files = list(files_under(path)) if path.is_dir() else [str(path)]
            names = [name for name in files if name.lower().endswith(ENDINGS)] if path.is_dir() else files
            if not names:
                raise InputError(f"{path} holds no images.")
            if others := sorted(set(files) - set(names)):
                say(f"Left out, as they are not named as images: {listed(others)}.")
            x = decode_all(names, self.shape, deep := self.holds_values(names[0]), self.resize)
        if deep:
            self.check(x, path)
        return Rows(x=self.encode(x) if deep else x, labels=unlabelled(len(x))), names

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        pixels = (128 * np.abs(noise(count, self.shape))).clip(0, 255).astype(np.uint8)
        return pixels, pixels

    def timed_step(self, sample: Samples) -> TimedStep:
        frame = Image.fromarray(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8))
        return "resize a 640x480 frame", lambda: Rows(x=fit(frame, self.shape, self.resize)[None])


ENCODER = ImageEncoder


def decode_all(names: list[str], shape: list[int], deep: bool, resize: str) -> np.ndarray:
    x = np.empty((len(names), *shape), np.float32 if deep else np.uint8)
    with ThreadPoolExecutor(decoding_threads(names[0])) as pool:
        for index, pixels in enumerate(
            pool.map(decode_values if deep else partial(decode, resize=resize), names, [shape] * len(names))
        ):
            x[index] = pixels
    return x

"""The ways in which people feed a model: layouts, and the scales of pixels and columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from catalogue.runtime.pictures import fit_values

Step = Callable[[np.ndarray], np.ndarray]
Option = tuple[str, Step]  # its name in a note, and what it does to a batch
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])


class Feed(NamedTuple):
    form: int  # 0 for the samples as we encode them; later ones are as stored
    description: str
    apply: Step


def feeds(forms: list[np.ndarray], shape: tuple[int, ...], images: bool, integers: bool) -> Iterator[Feed]:
    """Each way to give these training samples to an input of this shape, the likeliest first.

    `integers` says that the input is of int8 without a scale.
    """
    encoded, *stored = forms
    deep = [(number, values) for number, values in enumerate(stored, 1) if not (images and values.dtype == np.uint8)]
    scales: list[tuple[int, Option]] = [(number, ("values as stored", _same)) for number, _ in deep]
    scales += [(0, one) for one in _pixel_scales(encoded, integers)] if images else []
    scales += [(number, one) for number, values in deep for one in _value_scales(values)]
    scales += [] if images else [(0, ("values encoded as for our own models", _same))]
    for form, (scale, rescale) in scales:
        for layout, resize, arrange in _layouts(forms[form].shape[1:], shape, images):
            yield Feed(form, scale + layout, _chained(resize, rescale, arrange))


def _same(x: np.ndarray) -> np.ndarray:
    return x


def _chained(resize: Step, rescale: Step, arrange: Step) -> Step:
    return lambda x: np.ascontiguousarray(np.nan_to_num(arrange(rescale(resize(x).astype(np.float32)))), np.float32)


def _affine(centre: np.ndarray | float, spread: np.ndarray | float) -> Step:
    centre, spread = np.asarray(centre, np.float32), np.where(np.asarray(spread) > 0, spread, 1).astype(np.float32)

    def apply(x: np.ndarray) -> np.ndarray:
        same_channels = np.ndim(centre) == 0 or np.shape(centre)[-1] == x.shape[-1]
        return (x - centre) / spread if same_channels else (x - np.mean(centre)) / np.mean(spread)

    return apply


def _pixel_scales(pixels: np.ndarray, integers: bool) -> Iterator[Option]:
    """Small scales come first: a model for those often works on larger pixels too, but seldom the other way round."""
    yield "pixels from 0 to 1", _affine(0, 255)
    yield "pixels from -1 to 1", _affine(127.5, 127.5)
    yield "pixels from 0 to 255", _same
    if integers:
        yield "pixels from -128 to 127", _affine(128, 1)
    yield "pixels standardised as for ImageNet", _affine(IMAGENET_MEAN, IMAGENET_SPREAD)
    yield "pixels less ImageNet's mean", _affine(IMAGENET_MEAN, 1)
    yield "standardised pixels", _affine(pixels.mean((0, 1, 2)), pixels[:200].std((0, 1, 2)))


def _value_scales(values: np.ndarray) -> Iterator[Option]:
    axes, known = tuple(range(values.ndim - 1)), np.ma.masked_invalid(values.astype(np.float32))
    mean, spread, low, high = (np.ma.filled(getattr(known, name)(axes), 0) for name in ("mean", "std", "min", "max"))
    yield "standardised values", _affine(mean, spread)
    if (binary := np.isin(values, (0, 1)).all(axes)).any():
        yield "standardised values, but for 0/1 columns", _affine(mean * ~binary, np.where(binary, 1, spread))
    yield "values scaled from 0 to 1", _affine(low, high - low)
    yield "values scaled from -1 to 1", _affine((low + high) / 2, (high - low) / 2)
    yield "values over their largest", _affine(0, float(np.abs([low, high]).max()))


def _layouts(have: tuple[int, ...], want: tuple[int, ...], images: bool) -> Iterator[tuple[str, Step, Step]]:
    """A name, a step before scaling and one after it. A flat input may be in either order, so both are tried."""

    def long(shape: tuple[int, ...]) -> list[int]:
        return [size for size in shape if size != 1]

    def first(x: np.ndarray) -> np.ndarray:
        return np.moveaxis(x, -1, 1)

    options: list[tuple[str, Step, Step, int]] = []
    flat = len(long(want)) <= 1 and math.prod(want) == math.prod(have)
    if flat or long(want) == long(have):
        options.append(("", _same, _same, have[-1]))
    if have[-1] > 1 and len(have) > 1 and (flat or long(want) == long((have[-1], *have[:-1]))):
        options.append((", channels first", _same, first, have[-1]))
    if images and not options and len(want) in (2, 3):
        height, width, channels = target = (*want, 1)[:3] if len(want) == 2 or want[2] <= 4 else (*want[1:], want[0])
        text, moved = f", stretched to {height} x {width} x {channels}", target[: len(want)] != want

        def resize(x: np.ndarray) -> np.ndarray:
            return np.stack([fit_values(one, target) for one in x])

        if channels in (1, 3) and min(height, width) >= 4:
            options.append((text + ", channels first" * moved, resize, first if moved else _same, channels))
    for text, before, after, channels in options:
        yield text, before, after
        if images and channels == 3 == have[-1]:
            yield f"{text}, in BGR order", before, lambda x, after=after: after(x[..., ::-1])  # type: ignore[misc]

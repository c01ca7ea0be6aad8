"""The ways in which people feed a model: layouts, and the scales of pixels and columns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from catalogue.data.forms import Form, Shape, forms_of
from catalogue.data.raw import RawData
from catalogue.runtime.adapter import Feed
from export.foreign.options import ModelOptions
from export.foreign.worker import Input

IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
STATISTICS = 2**22  # training values that give a mean and a range

Option = tuple[str, Feed]  # with its words in a note


class Feeding(NamedTuple):
    form: Form
    feed: Feed | None
    scale: str  # in words, like the layout
    layout: str = ""


def feedings(raw: RawData, train: np.ndarray, wanted: Input, options: ModelOptions) -> Iterator[Feeding]:
    """Each way to give this data to that input which the options allow, the likeliest first."""
    forms = [form for form in forms_of(raw, train, wanted.sample) if any(_layouts(form.shape, wanted.sample))]
    pictures, tables = [one for one in forms if one.pixels], [one for one in forms if not one.pixels]

    def values(form: Form) -> np.ndarray:
        some = np.random.default_rng(0).permutation(train)[: max(200, STATISTICS // math.prod(form.shape))]
        return form.feed.apply(form.samples.values[some]).reshape(-1, form.shape[-1])

    if options.scales:
        scaled = [
            (form, one)
            for form in pictures or tables
            for one in given_scale(form.feed, options, form.pixels, values(form))
        ]
    else:
        scaled = [(form, ("values as stored", form.feed)) for form in tables]
        scaled += [(form, one) for form in pictures for one in _pixel_scales(form.feed, values(form), wanted)]
        scaled += [(form, one) for form in tables for one in _value_scales(form.feed, values(form))]
        if not raw.kind.pixels:
            shape = raw.encode(ours := raw.fit(train)).shape
            form = Form(raw, ours, Feed.identity(shape[-1]), shape)
            scaled.append((form, ("values encoded as for our own models", form.feed)))
    for form, (scale, feed) in scaled:
        for layout, arranged in arrangements(feed, form.shape, wanted.sample, raw.kind.pixels, options):
            yield Feeding(form, arranged, scale, layout)


def given_scale(feed: Feed, options: ModelOptions, pixels: bool, values: np.ndarray) -> Iterator[Option]:
    """The one scale that the options state, if it has the right number of channels."""
    ends, mean, spread = map(options.numbers, ("input_range", "input_mean", "input_std"))
    text = "pixels" if pixels else "values"
    if ends:
        low, high = (0, 255) if pixels else (values.min(0), values.max(0))
        feed = _standardised(feed, low, np.subtract(high, low)).scaled(ends[1] - ends[0], ends[0])
        text += " from {:g} to {:g}".format(*ends)
    if {len(mean), len(spread)} <= {0, 1, len(feed.offsets)}:
        text += f" less {options.input_mean}" * bool(mean) + f" over {options.input_std}" * bool(spread)
        yield text, _standardised(feed, mean or 0, spread or 1)


def arrangements(
    feed: Feed, have: tuple[int, ...], want: Shape, images: bool, options: ModelOptions
) -> Iterator[Option]:
    for layout, shape in _layouts(have, want):
        if options.layout in (None, layout) or have[-1] == 1 or len(have) == 1:
            first = layout == "channels-first"
            text, arranged = ", channels first" * first, replace(feed, channels_first=first, shape=shape)
            coloured = images and have[-1] == 3
            if not coloured or options.channel_order != "bgr":
                yield text, arranged
            if coloured and options.channel_order != "rgb":
                yield f"{text}, in BGR order", arranged.reversed()


def _layouts(have: tuple[int, ...], want: Shape) -> Iterator[tuple[str, list[int]]]:
    """The layouts that fit, each with the input's shape. A flat input may be in either order."""

    def long(shape: tuple[int, ...] | list[int]) -> list[int]:
        return [size for size in shape if size != 1]

    moved = {"channels-first": (have[-1], *have[:-1])} if have[-1] > 1 and len(have) > 1 else {}
    for layout, sizes in {"channels-last": have, **moved}.items():
        shape = [size or own for size, own in zip(want, (*sizes, *[1] * len(want)), strict=False)]
        if long(shape) == long(sizes) or (len(long(shape)) <= 1 and math.prod(shape) == math.prod(sizes)):
            yield layout, shape


def _standardised(feed: Feed, centre: ArrayLike, spread: ArrayLike) -> Feed:
    gain = 1 / np.where(np.asarray(spread) > 0, np.asarray(spread, float), 1)
    return feed.scaled(gain, -np.asarray(centre, float) * gain)


def _pixel_scales(feed: Feed, pixels: np.ndarray, wanted: Input) -> Iterator[Option]:
    """Small scales come first: a model for those often works on larger pixels too, but seldom the other way round."""
    mean, spread = (one if pixels.shape[-1] == 3 else one.mean() for one in (IMAGENET_MEAN, IMAGENET_SPREAD))
    yield "pixels from 0 to 1", _standardised(feed, 0, 255)
    yield "pixels from -1 to 1", _standardised(feed, 127.5, 127.5)
    yield "pixels from 0 to 255", feed
    if wanted.dtype == "int8" and not wanted.scale:
        yield "pixels from -128 to 127", _standardised(feed, 128, 1)
    yield "pixels standardised as for ImageNet", _standardised(feed, mean, spread)
    yield "pixels less ImageNet's mean", _standardised(feed, mean, 1)
    yield "standardised pixels", _standardised(feed, pixels.mean(0, float), pixels.std(0, float))


def _value_scales(feed: Feed, values: np.ndarray) -> Iterator[Option]:
    mean, spread, low, high = values.mean(0, float), values.std(0, float), values.min(0), values.max(0)
    yield "standardised values", _standardised(feed, mean, spread)
    if (binary := np.isin(values.round(4), (0, 1)).all(0)).any():
        yield (
            "standardised values, but for 0/1 columns",
            _standardised(feed, mean * ~binary, np.where(binary, 1, spread)),
        )
    yield "values scaled from 0 to 1", _standardised(feed, low, high - low)
    yield "values scaled from -1 to 1", _standardised(feed, (low + high) / 2, (high - low) / 2)
    yield "values over their largest", _standardised(feed, 0, np.abs([low, high]).max())

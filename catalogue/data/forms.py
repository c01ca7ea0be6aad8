"""The forms in which people give their own models a kind of data. Each kind may have a `forms.py` that lists them."""

from __future__ import annotations

import importlib
import importlib.util
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catalogue.data.raw import RawData
from catalogue.runtime.adapter import Feed
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.encoders.series import SeriesEncoder
from catalogue.runtime.samples import Samples
from catalogue.runtime.scaling import Scaling

Shape = tuple[int | None, ...]  # of one sample of a model's input, with None for a free size


@dataclass(eq=False)
class Form:
    """An encoder that loses nothing, and the feed that turns what it makes into the data's own numbers."""

    raw: RawData
    encoder: Encoder
    feed: Feed
    shape: tuple[int, ...]  # of one sample after the feed
    remark: str = ""  # follows the scale in a note
    pixels: bool = False  # the numbers are pixels from 0 to 255

    @cached_property
    def samples(self) -> Samples:
        return self.raw.encode(self.encoder)

    def take(self, indices: np.ndarray) -> Samples:
        return self.samples.take(indices)

    def variants(self, resize: str | None) -> list[Form]:
        """Forms with nearly the same numbers, which are tried only once the scale is known. `resize` is --resize."""
        return [self]


def forms_of(raw: RawData, train: np.ndarray, wanted: Shape) -> list[Form]:
    """The likeliest first. `wanted` is what the model takes."""
    module = f"catalogue.kinds.{raw.kind.name}.forms"
    return importlib.import_module(module).forms(raw, train, wanted) if importlib.util.find_spec(module) else []


def widened(mean: list[float], scale: list[float], values: np.ndarray, limit: float) -> list[float]:
    """Scales at which no value is beyond the limit. Our encoders clip there, and the model's own did not."""
    rows = values.reshape(-1, values.shape[-1])
    reach = np.fmax(np.fmax.reduce(rows) - np.array(mean), np.array(mean) - np.fmin.reduce(rows))
    return np.fmax(scale, reach / limit).tolist()


def unscaled(raw: RawData, encoder: Encoder) -> list[Form]:
    """The form of samples that are standardised on their last axis."""
    if not isinstance(encoder, SeriesEncoder) or not (stored := raw.as_stored()):
        return []
    mean = encoder.scaling.mean
    scale = widened(mean, encoder.scaling.scale, stored[0], Scaling.limit)
    feed = Feed.identity(len(mean)).scaled(scale, mean)
    return [Form(raw, replace(encoder, scaling=Scaling(mean, scale)), feed, tuple(encoder.shape))]

"""Recordings: standardised windows or series, [steps, channels]."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from catalogue.data.kind import Inputs, Kind
from catalogue.runtime.samples import Encoder, Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Recordings(Kind):
    name = "recordings"
    usual = ("mlp", "stats_mlp", "cnn1d", "lstm")

    def augment(self, inputs: Inputs, strength: float, random: np.random.Generator) -> Inputs:
        """What differs between people and mountings: pace, gain, offset and leaks between channels."""
        x = inputs["x"]
        count, steps, channels = x.shape
        pace = 1 + 0.25 * strength * random.uniform(-1, 1, (count, 1))
        middle = (steps - 1) / 2
        start = middle + 0.075 * strength * steps * random.uniform(-1, 1, (count, 1))
        at = np.rint((np.arange(steps) - middle) * pace + start).astype(int).clip(0, steps - 1)
        spread = 0.375 * strength / np.sqrt(channels)
        mixing = np.eye(channels, dtype=np.float32) + spread * random.standard_normal((count, channels, channels), "f")
        offset = 0.25 * strength * random.standard_normal((count, 1, channels), "f")
        return {"x": (x[np.arange(count)[:, None], at] @ mixing + offset).astype(np.float32)}

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        axes.plot(sample.arrays["x"][0][:, :12], linewidth=0.7)


RECORDINGS = Recordings()

"""Recordings: standardised windows or series, [steps, channels]."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from catalogue.kinds import Inputs, Kind
from catalogue.runtime.samples import Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FFT_BINS = 32


class Recordings(Kind):
    name = "recordings"
    usual = ("mlp", "stats_mlp", "cnn1d", "lstm")
    hint = " If its rows are sensor readings, add --time and --window."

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

    def tree_features(self, samples: Samples) -> np.ndarray:
        """Each channel's statistics and its lowest FFT bins."""
        x = samples.values
        spectrum = np.abs(np.fft.rfft(x - x.mean(1, keepdims=True), axis=1))[:, 1 : FFT_BINS + 1]
        quartiles, change = np.percentile(x, [0, 25, 50, 75, 100], axis=1), np.abs(np.diff(x, axis=1)).mean(1)
        return np.hstack([x.mean(1), x.std(1), *quartiles, change, spectrum.reshape(len(x), -1)])

    def preview(self, axes: Axes, sample: Samples) -> None:
        axes.plot(sample.arrays["x"][0][:, :12], linewidth=0.7)


KIND = Recordings()

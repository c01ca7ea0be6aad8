"""Standardising the channels or features on an array's last axis."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

FLOAT_REACH = 256  # standard deviations from zero, up to which a float32 holds a mean finely enough


@dataclass
class Scaling:
    limit = 10.0  # standard deviations; one wild value would otherwise use up the int8 input range

    mean: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, train: np.ndarray) -> Scaling:
        """Blanks are left aside. A constant feature keeps a scale of 1."""
        values = train.reshape(int(np.prod(train.shape[:-1])), train.shape[-1])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a feature that is all blanks
            mean, scale = np.nanmean(values, 0, np.float64), np.nanstd(values, 0, np.float64)
        mean = np.atleast_1d(np.nan_to_num(mean))
        return cls(mean.tolist(), np.where(scale > 1e-13 * np.abs(mean), scale, 1).tolist())

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Blanks become the training mean."""
        scaled = np.empty(x.shape, np.float32)
        np.subtract(x, self.mean, out=scaled, casting="unsafe")  # in float64: offsets can dwarf the signal
        scaled /= np.asarray(self.scale, np.float32)
        return np.nan_to_num(scaled, copy=False).clip(-self.limit, self.limit, out=scaled)

    def remainders(self) -> list[float]:
        """What each mean loses as a float32, for firmware; or none, if no such loss matters."""
        mean = np.array(self.mean)
        far = np.abs(mean) > FLOAT_REACH * np.array(self.scale)
        return (mean - mean.astype(np.float32)).tolist() if far.any() else []

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return (scaled * self.scale + self.mean).astype(np.float32)

    def ranges(self, names: list[str]) -> dict[str, list[float]]:
        """Where most training values lay, by the features' names."""
        return {name: [mean - 2 * scale, mean + 2 * scale] for name, mean, scale in zip(names, self.mean, self.scale)}

"""Whether one model's lead over another is more than the luck of the samples."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    mean: float
    error: float  # one standard error
    freedom: int  # its degrees of freedom

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None) -> Estimate:
        """The weighted mean. Samples of one group, such as a person or a recording, count as erring together."""
        weights = np.ones(len(values)) if weights is None else weights.astype(float)
        weights = weights / weights.sum()
        mean = float(weights @ values)
        residuals = by_group(weights * (values - mean), groups if groups is not None and np.ptp(groups) else None)
        freedom = max(len(residuals) - 1, 1)
        return cls(mean, math.sqrt(np.sum(residuals**2) * len(residuals) / freedom), freedom)

    def within_noise(self, errors: float = 1) -> bool:
        """For the gaps between two models, sample by sample: whether the lead is within so many standard errors."""
        return self.mean <= errors * self.error + 1e-12


def by_group(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return values if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], values)

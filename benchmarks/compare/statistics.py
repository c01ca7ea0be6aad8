"""Means, intervals and paired differences over trials and samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from catalogue.data.dataset import Dataset


class Difference(NamedTuple):
    mean: float
    error: float  # one standard error, from the samples alone
    p_value: float  # with the spread between trials too


@dataclass
class Scores:
    """Whether each trial got each validation and test sample right. Trial i ran on fold i % len(folds)."""

    folds: Sequence[Dataset]
    val: list[np.ndarray]
    test: list[np.ndarray]

    @classmethod
    def of(cls, folds: Sequence[Dataset], predictions: Sequence[dict[str, np.ndarray]]) -> Scores:
        def hits(part: str) -> list[np.ndarray]:
            used = (folds[index % len(folds)] for index in range(len(predictions)))
            pairs = zip(predictions, used, strict=True)
            return [(found[part] == fold.samples.labels[fold.splits[part]]).astype(float) for found, fold in pairs]

        return cls(folds, hits("val"), hits("test"))

    @property
    def by_sample(self) -> np.ndarray:
        """Each validation sample's share of right answers, over the trials on its fold."""
        return np.concatenate([np.mean(self.val[fold :: len(self.folds)], 0) for fold in range(len(self.folds))])

    @property
    def weights(self) -> np.ndarray:
        """Of validation samples, summing to 1. They differ only where classes are unbalanced."""
        labels = np.concatenate([fold.samples.labels[fold.splits["val"]] for fold in self.folds])
        weights = self.folds[0].class_weights[labels].astype(float)
        return weights / weights.sum()

    @property
    def val_score(self) -> float:
        return round(float(self.weights @ self.by_sample), 12)  # so that equal scores tie

    def test_interval(self) -> list[float]:
        """95%: Wilson's for the test set's size (or Student's over its groups), widened for the trials' spread."""
        hits, means = np.mean(self.test, 0), np.mean(self.test, 1)
        mean, count, z = float(hits.mean()), len(hits), stats.norm.ppf(0.975)
        centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
        half = z * math.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
        units = _units(self.folds[:1], "test")
        grouped = 0.0 if units is None else _margin(*_error((hits - mean) / count, units))
        spread = _margin(*_error((means - mean) / len(means)))
        sides = (mean - centre + half, centre + half - mean)
        below, above = (math.hypot(max(side, grouped), spread) for side in sides)
        return [max(0.0, mean - below), min(1.0, mean + above)]

    def minus(self, other: Scores) -> Difference:
        """The paired difference in validation score."""
        gaps, weights = self.by_sample - other.by_sample, self.weights
        mean = float(weights @ gaps)
        error, freedom = _error(weights * (gaps - mean), _units(self.folds, "val"))
        variance = error**2
        if len(self.folds) == 1:  # across folds, the samples' noise already holds that of the trials
            count = max(len(self.val), len(other.val))
            trials = np.broadcast_to((np.array(self.val) - np.array(other.val)) @ weights, count)
            between, trial_freedom = _error((trials - mean) / count)
            variance += between**2
            freedom = variance**2 / (error**4 / freedom + between**4 / trial_freedom) if variance else 1  # Welch
        p_value = 2 * stats.t.sf(abs(mean) / math.sqrt(variance), freedom) if variance > 1e-20 else float(not mean)
        return Difference(mean, error, float(p_value))


def _units(folds: Sequence[Dataset], part: str) -> np.ndarray | None:
    """The group of each sample of a part. Samples of one person or recording err together."""
    if folds[0].groups is None:
        return None
    return np.concatenate([fold.groups[fold.splits[part]] for fold in folds if fold.groups is not None])


def _error(residuals: np.ndarray, units: np.ndarray | None = None) -> tuple[float, float]:
    """The standard error of a mean, from each sample's share of the deviation; and its degrees of freedom."""
    if units is not None and np.ptp(units):
        residuals = np.bincount(np.unique(units, return_inverse=True)[1], residuals)
    freedom = max(len(residuals) - 1, 1)
    return math.sqrt(np.sum(residuals**2) * len(residuals) / freedom), freedom


def _margin(error: float, freedom: float) -> float:
    return float(stats.t.ppf(0.975, freedom) * error)

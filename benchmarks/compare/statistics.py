"""Means, intervals and paired differences over trials and samples."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from catalogue.data.dataset import Dataset

EXACT = 16  # gains, up to which every choice of signs is tried


class Difference(NamedTuple):
    mean: float
    error: float  # one standard error, from the samples alone
    p_value: float  # of this one pair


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
        """The paired difference in validation score. It must stand out from both the samples' and the seeds' noise."""
        gaps, weights, units = self.by_sample - other.by_sample, self.weights, _units(self.folds, "val")
        mean = float(weights @ gaps)
        error, freedom = _error(weights * (gaps - mean), units)
        p_value = mcnemar(_by_unit(weights * gaps, units))
        if len(self.folds) == 1:  # across folds, the samples' noise already holds that of the trials
            count = max(len(self.val), len(other.val))
            trials = np.broadcast_to((np.array(self.val) - np.array(other.val)) @ weights, count)
            between, trial_freedom = _error((trials - mean) / count)
            if between > 1e-10:
                both = math.hypot(error, between)
                freedom = both**4 / (error**4 / freedom + between**4 / trial_freedom)  # Welch
                p_value = max(p_value, float(2 * stats.t.sf(abs(mean) / both, freedom)))
        return Difference(mean, error, p_value)


def mcnemar(gains: np.ndarray) -> float:
    """The two-sided chance of so large a sum, if each gain could as well have been a loss.

    With gains of 1, 0 and -1 that is McNemar's exact test. Groups, weights and means over seeds give other sizes.
    """
    gains = gains[np.abs(gains) > 1e-12]
    if not len(gains):
        return 1.0
    if np.allclose(np.abs(gains), abs(gains[0]), atol=0):
        return float(stats.binomtest(int((gains > 0).sum()), len(gains)).pvalue)
    if len(gains) > EXACT:
        return float(2 * stats.norm.sf(abs(gains.sum()) / np.linalg.norm(gains)))
    sums = functools.reduce(lambda sums, gain: np.concatenate([sums + gain, sums - gain]), gains, np.zeros(1))
    return float(np.mean(np.abs(sums) >= abs(gains.sum()) - 1e-12))


def holm(p_values: Sequence[float], pairs: int) -> np.ndarray:
    """These p-values, corrected for being some of so many pairs that could have been picked."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * (pairs - np.arange(len(order))))
    return corrected.clip(max=1)


def _units(folds: Sequence[Dataset], part: str) -> np.ndarray | None:
    """The group of each sample of a part. Samples of one person or recording err together."""
    if folds[0].groups is None:
        return None
    return np.concatenate([fold.groups[fold.splits[part]] for fold in folds if fold.groups is not None])


def _by_unit(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    return values if units is None else np.bincount(np.unique(units, return_inverse=True)[1], values)


def _error(residuals: np.ndarray, units: np.ndarray | None = None) -> tuple[float, float]:
    """The standard error of a mean, from each sample's share of the deviation; and its degrees of freedom."""
    residuals = _by_unit(residuals, units if units is not None and np.ptp(units) else None)
    freedom = max(len(residuals) - 1, 1)
    return math.sqrt(np.sum(residuals**2) * len(residuals) / freedom), freedom


def _margin(error: float, freedom: float) -> float:
    return float(stats.t.ppf(0.975, freedom) * error)

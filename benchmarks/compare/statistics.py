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
        weights = 1 / np.bincount(labels)[labels] if self.folds[0].unbalanced else np.ones(len(labels))
        return weights / weights.sum()

    @property
    def val_score(self) -> float:
        return round(float(self.weights @ self.by_sample), 12)  # so that equal scores tie

    def test_interval(self) -> list[float]:
        """95%: Wilson's interval for the test set's size, widened by Student's for the spread between trials."""
        means, count = np.mean(self.test, 1), len(self.test[0])
        mean, z = float(means.mean()), stats.norm.ppf(0.975)
        centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
        half = z * math.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
        spread = stats.t.ppf(0.975, len(means) - 1) * stats.sem(means) if len(means) > 1 else 0.0
        below, above = (math.hypot(side, spread) for side in (mean - centre + half, centre + half - mean))
        return [max(0.0, mean - below), min(1.0, mean + above)]

    def minus(self, other: Scores) -> Difference:
        """The paired difference in validation score."""
        gaps, weights = self.by_sample - other.by_sample, self.weights
        mean = float(weights @ gaps)
        error = float(np.sqrt(np.sum((weights * (gaps - mean)) ** 2) * len(gaps) / max(len(gaps) - 1, 1)))
        trials = [np.mean(ours - theirs) for ours, theirs in zip(self.val, other.val, strict=False)]
        between = float(stats.sem(trials)) if len(trials) > 1 else 0.0
        # Across folds, the trials' spread already holds the samples' noise.
        total = max(error, between) if len(self.folds) > 1 else math.hypot(error, between)
        return Difference(mean, error, float(2 * stats.norm.sf(abs(mean) / total)) if total else float(mean == 0))

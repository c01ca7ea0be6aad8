"""Means, intervals and paired differences over trials and samples."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from catalogue.data.dataset import Dataset
from catalogue.runtime.records import Json
from catalogue.statistics import Estimate, by_group

EXACT = 16  # gains, up to which every choice of signs is tried


class Difference(NamedTuple):
    """In the metric's unit, and above 0 where the first model is better."""

    mean: float
    error: float  # one standard error, from the samples alone
    p_value: float  # of this one pair


@dataclass
class TrialScores:
    """Each trial's merit on each validation and test sample. Trial i ran on fold i % len(folds)."""

    folds: Sequence[Dataset]
    val: list[np.ndarray]
    test: list[np.ndarray]
    test_predictions: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, folds: Sequence[Dataset], predictions: Sequence[dict[str, np.ndarray]]) -> TrialScores:
        pairs, merits = list(zip(predictions, itertools.cycle(folds), strict=False)), folds[0].objective.merits
        val, test = ([merits(found[part], fold.labels(part)) for found, fold in pairs] for part in ("val", "test"))
        return cls(folds, val, test, [found["test"] for found in predictions])

    @cached_property
    def by_sample(self) -> np.ndarray:
        """Each validation sample's mean merit, over the trials on its fold."""
        return np.concatenate([np.mean(self.val[fold :: len(self.folds)], 0) for fold in range(len(self.folds))])

    @cached_property
    def weights(self) -> np.ndarray | None:
        return self.folds[0].objective.weights(np.concatenate([fold.labels("val") for fold in self.folds]))

    @cached_property
    def groups(self) -> np.ndarray | None:
        groups = [found for fold in self.folds if (found := fold.groups_of("val")) is not None]
        return np.concatenate(groups) if groups else None

    @property
    def val_merit(self) -> float:
        return round(float(np.average(self.by_sample, weights=self.weights)), 12)  # so that equal scores tie

    def summary(self) -> Json:
        """The fields of a `Yardstick`, but for its name."""
        fold, objective = self.folds[0], self.folds[0].objective
        name, trials = (
            objective.metric.name,
            [fold.decoder.figures(one, fold.labels("test")) for one in self.test_predictions],
        )
        means = pd.DataFrame(trials).select_dtypes("number").mean().add_prefix("test_").to_dict()
        figures = {
            "task": objective.name,
            "metric": name,
            "val_score": objective.score(self.val_merit),
            f"val_{name}": objective.score(self.by_sample.mean()),
            "test_score": means[f"test_{name}"],
            "test_scores": [trial[name] for trial in trials],
            "test_interval": self.test_interval(),
        }
        return objective.with_aliases(figures | means)

    def test_interval(self) -> list[float]:
        """95%: for the test set's size (or by Student over its groups), widened for the trials' spread."""
        merits, objective, groups = np.mean(self.test, 0), self.folds[0].objective, self.folds[0].groups_of("test")
        grouped = 0.0 if groups is None else _margin(Estimate.of(merits, groups=groups))
        spread = _margin(Estimate.of(np.mean(self.test, 1)))
        below, above = (math.hypot(max(side, grouped), spread) for side in objective.margins(merits))
        return sorted(objective.score(merits.mean() + change) for change in (-below, above))

    def lead_over(self, other: TrialScores) -> Estimate:
        """The paired difference in validation merit."""
        return Estimate.of(self.by_sample - other.by_sample, self.weights, self.groups)

    def minus(self, other: TrialScores) -> Difference:
        """That lead with its test. It must stand out from both the samples' and the seeds' noise."""
        lead, gaps = self.lead_over(other), self.by_sample - other.by_sample
        p_value = mcnemar(by_group(gaps * (1 if self.weights is None else self.weights), self.groups))
        if len(self.folds) == 1:  # across folds, the samples' noise already holds that of the trials
            trials = Estimate.of(np.average(np.array(self.val) - np.array(other.val), 1, self.weights))
            if trials.error > 1e-10:
                both = math.hypot(lead.error, trials.error)
                freedom = both**4 / (lead.error**4 / lead.freedom + trials.error**4 / trials.freedom)  # Welch
                p_value = max(p_value, float(2 * stats.t.sf(abs(lead.mean) / both, freedom)))
        score, low = self.folds[0].objective.score, min(self.val_merit, other.val_merit)
        step = max(abs(lead.mean), 1e-6)
        slope = abs(score(low + step) - score(low)) / step
        return Difference(slope * lead.mean, slope * lead.error, p_value)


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


def _margin(estimate: Estimate) -> float:
    return float(stats.t.ppf(0.975, estimate.freedom) * estimate.error)

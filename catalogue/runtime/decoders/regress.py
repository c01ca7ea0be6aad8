"""Standardised outputs -> values in the user's units, each with an interval."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..records import Json
from . import Decoder, FigureValue, Metric

COVERAGE = 0.9
SAMPLES_A_BIN, MAX_BINS = 100, 5  # errors often grow with the value, so ranges of predictions get margins of their own


@dataclass
class ValueDecoder(Decoder):
    task = "regress"
    output_name = "values"
    names_key = "targets"
    # Targets in different units are ranked by their errors over their spreads: 1 is no better than the mean.
    metrics = {"rmse": Metric("rmse", "RMSE", -1), "relative_rmse": Metric("relative_rmse", "relative RMSE", -1)}

    names: list[str]
    mean: list[float]
    scale: list[float]
    units: list[str] = field(default_factory=list)  # as the labels showed them, such as $; or empty
    edges: list[list[float]] = field(default_factory=list)  # for each target, between its bins of predictions
    margins: list[list[float]] = field(default_factory=list)  # for each target and bin, half the interval

    @property
    def metric(self) -> Metric:
        return self.metrics["rmse" if len(self.names) == 1 else "relative_rmse"]

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.astype(float) * self.scale + self.mean

    def half_widths(self, predictions: np.ndarray) -> np.ndarray:
        targets = zip(predictions.T, self.edges, self.margins)
        return np.stack([np.take(margins, np.searchsorted(edges, values)) for values, edges, margins in targets], 1)

    def calibrated(self, outputs: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> ValueDecoder:
        """Split conformal prediction (Lei et al., 2018), within each bin."""
        groups = np.arange(len(labels)) if groups is None else groups
        edges, margins, count = [], [], int(np.clip(len(labels) // SAMPLES_A_BIN, 1, MAX_BINS))
        for values, truth in zip(self.predict(outputs).T, labels.T):
            ordered = np.sort(values)
            # An edge lies between two different predictions, so that rounding can't move one across it.
            places = np.searchsorted(ordered, ordered[len(values) * np.arange(1, count) // count])
            places = np.unique(places[places >= SAMPLES_A_BIN // 2])
            edges.append(((ordered[places - 1] + ordered[places]) / 2).tolist())
            bins, errors = np.searchsorted(edges[-1], values), np.abs(values - truth)
            margins.append([_margin(errors[bins == one], groups[bins == one]) for one in range(len(places) + 1)])
        return replace(self, edges=edges, margins=margins)

    def answers(self, outputs: np.ndarray) -> list[Json]:
        """With several targets, each of `value`, `low` and `high` is an object by their names."""
        values = self.predict(outputs)
        half = self.half_widths(values) if self.margins else None
        columns = [values] if half is None else [values, values - half, values + half]
        several = len(self.names) > 1
        cells = [
            [dict(zip(self.names, row)) for row in one.tolist()] if several else one[:, 0].tolist() for one in columns
        ]
        return [dict(zip(("value", "low", "high"), row)) for row in zip(*cells)]

    def line(self, answer: Json) -> str:
        """For each target: the value, then the interval's ends; to a thousandth of the target's spread."""
        parts = [answer[key] for key in ("value", "low", "high") if key in answer]
        words = []
        for name, scale in zip(self.names, self.scale):
            decimals = max(0, 3 - math.floor(math.log10(scale)))
            words += [f"{part[name] if len(self.names) > 1 else part:.{decimals}f}" for part in parts]
        return "\t".join(words)

    def figures(self, predictions: np.ndarray, labels: np.ndarray) -> dict[str, FigureValue]:
        errors, variances = np.abs(predictions - labels), labels.var(0)
        squares = np.square(errors).mean(0)
        r2 = [
            1 - square / variance if variance else None
            for square, variance in zip(squares.tolist(), variances.tolist())
        ]
        by_target = {"rmse": np.sqrt(squares).tolist(), "mae": errors.mean(0).tolist(), "r2": r2}
        covered = float(np.mean(errors <= self.half_widths(predictions))) if self.margins else None
        if len(self.names) == 1:
            return {**{name: values[0] for name, values in by_target.items()}, "coverage": covered}
        known = [value for value in r2 if value is not None]
        return {
            "relative_rmse": math.sqrt(np.mean(squares / np.square(self.scale))),
            "r2": sum(known) / len(known) if known else None,
            "coverage": covered,
            **{f"{name}_by_target": dict(zip(self.names, values)) for name, values in by_target.items()},
        }


DECODER = ValueDecoder


def _margin(errors: np.ndarray, groups: np.ndarray) -> float:
    """A group's samples err together, so the fewer the groups, the higher the quantile. Under 9 promise nothing."""
    count = len(np.unique(groups))
    level = min(COVERAGE * (count + 1) / count, 0.99)
    return float(np.sort(errors)[math.ceil(round(level * len(errors), 6)) - 1])

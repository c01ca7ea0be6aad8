"""Which classes a file confuses."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from benchmarks.report.charts import COLOURS, chart, gallery, short
from benchmarks.report.profile import Profile
from catalogue.runtime.records import Json

SHOWN_PAIRS, SHOWN_CLASSES = 6, 20


class Pair(NamedTuple):
    first: str
    second: str
    errors: int


class ClassProfile(Profile):
    @cached_property
    def confusion(self) -> np.ndarray:
        return confusion_matrix(self.labels, self.predicted, labels=range(len(self.run.decoder.names)))

    @property
    def mistakes(self) -> np.ndarray:
        return np.flatnonzero(self.predicted != self.labels)

    @property
    def pair_errors(self) -> np.ndarray:
        """Errors between two classes, either way, above the diagonal."""
        return np.triu(self.confusion + self.confusion.T, 1)

    def largest_pairs(self, counts: np.ndarray) -> list[Pair]:
        order = np.argsort(-np.abs(counts), axis=None, kind="stable")[:SHOWN_PAIRS]
        pairs = zip(*np.unravel_index(order, counts.shape), strict=True)
        names = self.run.decoder.names
        return [Pair(names[a], names[b], int(counts[a, b])) for a, b in pairs if counts[a, b]]

    def moved_errors(self, other: ClassProfile) -> list[int]:
        """How many errors are shared, fixed and new in going from this model to `other`."""
        ours, theirs = self.predicted != self.labels, other.predicted != other.labels
        return [int(errors.sum()) for errors in (ours & theirs, ours & ~theirs, theirs & ~ours)]

    def by_output(self) -> list[Json]:
        counts = zip(self.run.decoder.names, self.confusion.diagonal(), self.confusion.sum(1), strict=True)
        return [{"class": name, "test_accuracy": hits / total if total else None} for name, hits, total in counts]

    def _worst_classes(self) -> tuple[np.ndarray, list[str]]:
        errors = self.confusion.sum(1) - self.confusion.diagonal()
        shown = np.sort(np.argsort(-errors, kind="stable")[:SHOWN_CLASSES])
        return shown, [short(self.run.decoder.names[index]) for index in shown]

    @chart
    def confusion_chart(self) -> Figure:
        shown, names = self._worst_classes()
        counts, figure = self.confusion[np.ix_(shown, shown)], Figure((4.6, 4))
        shade = np.sqrt(counts / self.confusion.sum(1)[shown, None].clip(1))
        axes = figure.subplots()
        axes.imshow(shade, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shade[row, column] > 0.6 else "black"
            font = min(10, 70 / len(shown))
            axes.text(
                column, row, counts[row, column], ha="center", va="center", color=colour, size=font, in_layout=False
            )
        slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, names)) > 2 else {}
        axes.set_xticks(range(len(names)), names, **slanted)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted", ylabel="True")
        return figure

    @chart
    def class_errors(self) -> Figure:
        shown, names = self._worst_classes()
        totals, figure = self.confusion.sum(1)[shown], Figure((4.6, 4))
        errors, axes = totals - self.confusion.diagonal()[shown], figure.subplots()
        shares = 100 * errors / totals.clip(1)
        bars = axes.barh(range(len(names)), shares, tick_label=names)
        axes.bar_label(
            bars, [f"{wrong} of {total}" for wrong, total in zip(errors, totals, strict=True)], padding=3, size=8
        )
        axes.set(xlabel="Errors, %", xlim=(0, 1.3 * max(shares.max(), 1)), ylim=(len(names) - 0.5, -0.5))
        return figure

    @chart
    def feature_chart(self) -> Figure | None:
        if (mapped := self.feature_map()) is None:
            return None
        (chosen, points), figure = mapped, Figure((4.6, 4))
        axes, labels = figure.subplots(), self.labels[chosen]
        axes.scatter(
            points[:, 0], points[:, 1], s=9, c=[COLOURS[label % 10] for label in labels], alpha=0.7, linewidths=0
        )
        wrong = points[self.predicted[chosen] != labels]
        axes.scatter(wrong[:, 0], wrong[:, 1], s=22, marker="x", color="black", linewidths=0.8)
        for label in np.intersect1d(self._worst_classes()[0], labels):
            box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
            x, y = np.median(points[labels == label], 0)
            axes.text(x, y, short(self.run.decoder.names[label]), ha="center", va="center", weight="bold", bbox=box)
        axes.set_axis_off()
        return figure

    def mistakes_chart(self) -> str | None:
        shown = np.sort(np.random.default_rng(0).permutation(self.mistakes)[:12])
        names = [short(name) for name in self.run.decoder.names]
        return gallery(self, shown, [f"{names[self.labels[one]]}\n→ {names[self.predicted[one]]}" for one in shown])


PROFILE = ClassProfile

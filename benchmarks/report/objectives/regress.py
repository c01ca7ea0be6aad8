"""How far a file's values are from the true ones."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.report.charts import chart, gallery, short
from benchmarks.report.profile import Profile
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.records import Json
from export.manifest import Manifest

SHOWN_TARGETS, SHOWN_POINTS, SHOWN_ERRORS = 6, 3000, 12


class Miss(NamedTuple):
    sample: int  # its place in the test part
    target: str
    true: float
    predicted: float


class ValueProfile(Profile):
    @cached_property
    def decoder(self) -> ValueDecoder:
        """With this file's own intervals."""
        decoder = Manifest.open(self.bundle).decoder_of(self.precision)
        assert isinstance(decoder, ValueDecoder)
        return decoder

    @cached_property
    def covered(self) -> np.ndarray:
        return np.abs(self.predicted - self.labels) <= self.decoder.half_widths(self.predicted)

    def by_output(self) -> list[Json]:
        rows = []
        for place, name in enumerate(self.decoder.names):
            figures = ValueDecoder([name], [0], [1]).figures(self.predicted[:, [place]], self.labels[:, [place]])
            figures["coverage"] = float(self.covered[:, place].mean())
            rows.append({"target": name, **{f"test_{key}": value for key, value in figures.items()}})
        return rows

    @cached_property
    def worst(self) -> list[Miss]:
        """The samples with the largest errors, each by its worst target."""
        errors = np.abs(self.predicted - self.labels) / self.decoder.scale
        samples = np.argsort(-errors.max(1), kind="stable")[:SHOWN_ERRORS]
        places = zip(samples, errors[samples].argmax(1), strict=True)
        return [Miss(row, self.decoder.names[at], self.labels[row, at], self.predicted[row, at]) for row, at in places]

    @chart
    def predicted_against_true(self) -> Figure:
        names, figure = self.decoder.names[:SHOWN_TARGETS], Figure((4.6, 4))
        shown, columns = np.random.default_rng(0).permutation(len(self.labels))[:SHOWN_POINTS], min(len(names), 2)
        for place, name in enumerate(names):
            axes = figure.add_subplot(math.ceil(len(names) / columns), columns, place + 1)
            true, predicted = self.labels[shown, place], self.predicted[shown, place]
            grid = np.linspace(self.predicted.min(0), self.predicted.max(0), 400)
            line, half = grid[:, place], self.decoder.half_widths(grid)[:, place]
            axes.fill_betweenx(line, line - half, line + half, color="0.88", linewidth=0)
            axes.axline((line[0], line[0]), slope=1, color="0.4", linewidth=0.8)
            axes.scatter(true, predicted, s=np.clip(6000 / len(shown), 3, 16), alpha=0.5, linewidths=0)
            axes.locator_params(nbins=4)
            axes.set(xlabel="True", ylabel="Predicted")
            axes.set_title(name[: 40 // columns], size=10)
        return figure

    @chart
    def error_histogram(self) -> Figure:
        errors, several = self.predicted - self.labels, len(self.decoder.names) > 1
        axes = (figure := Figure((4.6, 4))).subplots()
        axes.hist((errors / self.decoder.scale if several else errors).ravel(), 40)
        axes.locator_params("x", nbins=5)
        axes.set(xlabel="Predicted less true" + ", in standard deviations" * several, ylabel="Test samples")
        return figure

    def worst_chart(self) -> str | None:
        show = self.decoder.metric.show
        titles = [f"{short(show(one.true))}\n→ {short(show(one.predicted))}" for one in self.worst]
        return gallery(self, np.array([one.sample for one in self.worst]), titles)


PROFILE = ValueProfile

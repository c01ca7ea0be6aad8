"""Decoders turn a model's outputs into answers, and score them. Each is the runtime's half of an objective."""

from __future__ import annotations

from dataclasses import asdict
from typing import ClassVar, NamedTuple, Union

import numpy as np

from ..records import Json
from ..registry import Registry

FigureValue = Union[float, list[float], dict[str, Union[float, None]], None]


class Metric(NamedTuple):
    """The one figure by which models are ranked."""

    name: str
    title: str
    sign: int  # 1 if higher is better, and -1 if lower is
    percent: bool = False

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def show(self, score: float | None) -> str:
        if score is None:
            return "-"
        return f"{score:.2%}" if self.percent else f"{score:,.0f}" if abs(score) >= 1000 else f"{score:.4g}"

    def show_range(self, low: float, high: float) -> str:
        return f"{100 * low:.1f}–{100 * high:.1f}" if self.percent else f"{self.show(low)}–{self.show(high)}"

    def show_gap(self, gap: float) -> str:
        return f"{100 * gap:.2f} points" if self.percent else self.show(gap)


class Decoder:
    """Subclasses are dataclasses of JSON values, each in the module that its `task` names."""

    task: ClassVar[str]
    output_name: ClassVar[str]  # in a file's signature
    names_key: ClassVar[str]  # of `names` in a command's JSON
    metrics: ClassVar[dict[str, Metric]]
    names: list[str]  # what each output stands for

    @staticmethod
    def from_record(record: Json) -> Decoder:
        return DECODERS[record["task"]](**{name: value for name, value in record.items() if name != "task"})

    def record(self) -> Json:
        return {"task": self.task, **asdict(self)}  # type: ignore[call-overload]

    @property
    def metric(self) -> Metric:
        return next(iter(self.metrics.values()))

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Predictions, in the form that labels have."""
        raise NotImplementedError

    def answers(self, outputs: np.ndarray) -> list[Json]:
        """What `predict.py --json` gives for each sample."""
        raise NotImplementedError

    def line(self, answer: Json) -> str:
        """One of the `answers` as `predict.py` prints it."""
        raise NotImplementedError

    def calibrated(self, outputs: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> Decoder:
        """With the fields that depend on a model's own errors set from these validation samples."""
        return self

    def figures(self, predictions: np.ndarray, labels: np.ndarray) -> dict[str, FigureValue]:
        """The metric, and whatever else users expect beside it."""
        raise NotImplementedError

    def scores(self, outputs: np.ndarray, labels: np.ndarray, prefix: str = "") -> Json:
        """The keys that a command's JSON has wherever a model is scored. Without labels, the figures are None."""
        unlabelled = labels.dtype.kind == "i" and (labels < 0).any()
        predictions = self.predict(outputs)
        figures = self.figures(predictions, predictions if unlabelled else labels)
        figures = {"score": figures[self.metric.name], **figures}
        named = {prefix + name: None if unlabelled else value for name, value in figures.items()}
        return {"task": self.task, "metric": self.metric.name, **named}


DECODERS: Registry[type[Decoder]] = Registry(__name__, "DECODER")

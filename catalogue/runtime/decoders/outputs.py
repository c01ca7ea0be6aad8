"""A model's own outputs, for one that came without data. Nothing is trained for them, so they have no objective."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..records import Json
from . import Decoder, FigureValue, Metric


@dataclass
class OutputDecoder(Decoder):
    task = output_name = names_key = "outputs"
    metrics = {"unscored": Metric("unscored", "score", 1)}

    names: list[str] = field(default_factory=list)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def answers(self, outputs: np.ndarray) -> list[Json]:
        return [{"outputs": row} for row in outputs.tolist()]

    def line(self, answer: Json) -> str:
        return " ".join(f"{value:.6g}" for value in answer["outputs"])

    def figures(self, predictions: np.ndarray, labels: np.ndarray) -> dict[str, FigureValue]:
        return {self.metric.name: None}


DECODER = OutputDecoder

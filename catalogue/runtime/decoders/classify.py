"""Probabilities -> classes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..records import Json
from . import Decoder, FigureValue, Metric


@dataclass
class ClassDecoder(Decoder):
    task = "classify"
    output_name = "probabilities"
    names_key = "classes"
    metrics = {"accuracy": Metric("accuracy", "accuracy", 1, percent=True)}

    names: list[str]
    train_counts: list[int] = field(default_factory=list)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Class indices. A single output is the probability, or else the logit, of the second class."""
        if outputs.shape[1] > 1:
            return outputs.argmax(1)
        is_logit = outputs.min() < 0 or outputs.max() > 1
        return (outputs[:, 0] > (0 if is_logit else 0.5)).astype(int)

    def answers(self, outputs: np.ndarray) -> list[Json]:
        likeliest = zip(outputs.argmax(1).tolist(), outputs.max(1).tolist())
        return [{"label": self.names[index], "probability": probability} for index, probability in likeliest]

    def line(self, answer: Json) -> str:
        return f"{answer['label']}\t{answer['probability']:.3f}"

    def figures(self, predictions: np.ndarray, labels: np.ndarray) -> dict[str, FigureValue]:
        counts, hits = np.bincount(labels), np.bincount(labels, predictions == labels)
        by_class = hits[counts > 0] / counts[counts > 0]
        return {"accuracy": float(hits.sum() / len(labels)), "balanced_accuracy": float(by_class.mean())}


DECODER = ClassDecoder

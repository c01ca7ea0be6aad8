"""What a builder is told about the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from catalogue.backend import keras

KINDS = ("images", "tables", "recordings", "nodes", "graphs")


@dataclass(frozen=True)
class Task:
    """The kind of data, the shape of one sample (or of a node's features) and the number of classes."""

    kind: str
    shape: tuple[int, ...]
    classes: int

    def inputs(self) -> tuple[Any, Any]:
        """The model's input, and that input ready for the first layer: pixels are scaled to 0..1."""
        inputs = keras.Input(self.shape, name="x")
        return inputs, keras.layers.Rescaling(1 / 255, name="scale")(inputs) if self.kind == "images" else inputs

    def classify(self, features: Any, **dense_options: Any) -> Any:
        """Class probabilities from flat features, in float32 even under mixed precision."""
        logits = keras.layers.Dense(self.classes, name="logits", **dense_options)(features)
        return keras.layers.Activation("softmax", dtype="float32", name="probabilities")(logits)

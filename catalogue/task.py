"""What a builder is told about the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from catalogue.backend import keras
from catalogue.kinds import KINDS
from catalogue.objectives import DEFAULT, OBJECTIVES


@dataclass(frozen=True)
class Task:
    """The kind of data, the shape of one sample (or of a node's features), the number of outputs, and the objective."""

    kind: str
    shape: tuple[int, ...]
    classes: int
    objective: str = DEFAULT

    def inputs(self) -> tuple[Any, Any]:
        """The model's input, and that input ready for the first layer: pixels are scaled to 0..1."""
        inputs = keras.Input(self.shape, name="x")
        return inputs, keras.layers.Rescaling(1 / 255, name="scale")(inputs) if KINDS[self.kind].pixels else inputs

    def head(self, features: Any, **dense_options: Any) -> Any:
        """The model's outputs from flat features."""
        options = dense_options | OBJECTIVES[self.objective].head
        return self.activate(keras.layers.Dense(self.classes, **options)(features))

    classify = head

    def activate(self, x: Any) -> Any:
        """The model's outputs from a last linear layer of its own."""
        return OBJECTIVES[self.objective].activate(x)

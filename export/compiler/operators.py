"""An op as the file states it. Whatever doesn't add up raises `ValueError`, which the reader reports as damage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from export.compiler.fixed_point import nearest
from export.compiler.formulas import FLOAT_MAX, Formula
from export.compiler.graph import Tensor, Unsupported
from export.compiler.loops import positions

ACTIVATION_RANGES = {0: (-FLOAT_MAX, FLOAT_MAX), 1: (0.0, FLOAT_MAX), 2: (-1.0, 1.0), 3: (0.0, 6.0)}  # by schema number
NUMBERS = ("float32", "int8", "int16")


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


@dataclass
class Operand:
    tensor: Tensor
    shape: tuple[int, ...]
    scales: np.ndarray  # empty if there are none
    zero_point: int

    @property
    def dtype(self) -> np.dtype:
        return self.tensor.dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def scale(self) -> float:
        if len(self.scales) != 1:
            raise Unsupported(f"on {self.dtype} with {'a scale for each channel' if len(self.scales) else 'no scale'}")
        return float(self.scales[0])

    @property
    def positions(self) -> np.ndarray:
        return positions(self.shape)

    def constant(self, role: str) -> np.ndarray:
        if self.tensor.data is None:
            raise Unsupported(f"with {role} that the model computes")
        return self.tensor.data.reshape(self.shape)

    def limits(self, activation: int = 0) -> tuple[Any, Any]:
        """The least and the greatest stored value after a fused activation."""
        if activation not in ACTIVATION_RANGES:
            raise Unsupported(f"with the fused activation number {activation}")
        if self.is_float:
            return ACTIVATION_RANGES[activation]
        whole = np.iinfo(self.dtype)
        if not activation:
            return whole.min, whole.max
        with np.errstate(over="ignore"):
            steps = nearest(np.array(ACTIVATION_RANGES[activation], np.float32) / np.float32(self.scale))
        low, high = np.clip(steps + self.zero_point, whole.min, whole.max).tolist()
        return low, high

    def stored(self, value: Formula, activation: int = 0) -> Formula:
        """A result in this operand's scale, with its zero point and within its limits."""
        return (value + self.zero_point).clamped(*self.limits(activation))


@dataclass
class Operator:
    name: str
    operands: list[Operand | None]  # None for an optional one that is left out
    outputs: list[Operand]
    options: Any

    def __getitem__(self, place: int) -> Operand:
        if not (operand := self.optional(place)):
            raise ValueError(f"input {place} is missing")
        return operand

    def optional(self, place: int) -> Operand | None:
        return self.operands[place] if place < len(self.operands) else None

    @property
    def inputs(self) -> list[Operand]:
        return [self[place] for place in range(len(self.operands))]

    @property
    def output(self) -> Operand:
        return self.outputs[0]

    @property
    def activation(self) -> int:
        return getattr(self.options, "fusedActivationFunction", 0)

    def number_type(self, *places: int, among: tuple[str, ...] = NUMBERS) -> str:
        """The type that these inputs and the output share."""
        types = list(dict.fromkeys(one.dtype.name for one in [*(self[place] for place in places), self.output]))
        if len(types) > 1 or types[0] not in among:
            raise Unsupported(f"on {' with '.join(types)}")
        return types[0]

"""The node of every op that works value by value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from export.compiler.formulas import Formula
from export.compiler.graph import Node, Tensor
from export.compiler.loops import Loops, positions
from export.compiler.operators import Operator


@dataclass(eq=False)
class Elementwise(Node):
    template = "elementwise"
    formula: Formula
    loops: Loops  # the output's view, then each input's

    @classmethod
    def of(cls, op: Operator, formula: Formula) -> Elementwise:
        views = [np.broadcast_to(one.positions, op.output.shape) for one in op.inputs]
        return cls(
            [one.tensor for one in op.inputs], op.output.tensor, formula, Loops.over(op.output.positions, *views)
        )

    @staticmethod
    def flat_loops(size: int) -> Loops:
        return Loops.over(*[positions([size])] * 2)

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray | None:
        if not self.formula.can_evaluate:
            return None
        return self.formula.evaluate(*(one[self.loops.places(view)] for view, one in enumerate(inputs, 1)))

    def lead(self, tensor: Tensor) -> int | None:
        alike = tensor.dtype == self.output.dtype or self.output.dtype.itemsize == 1  # C lets only bytes alias others
        return 0 if alike and tensor.size == self.output.size else None

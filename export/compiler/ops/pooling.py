"""Average and maximum pools."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from export.compiler.graph import Node, Tensor
from export.compiler.operators import Operator, require
from export.compiler.windows import Axis, axes, first_pixels, still_needed


@dataclass(eq=False)
class Pool(Node):
    template = "pool"
    batches: int
    y: Axis
    x: Axis
    channels: int
    averages: bool  # or else takes the maximum
    limits: tuple[float, float]

    def lead(self, tensor: Tensor) -> int:
        needed = still_needed(first_pixels(self.batches, self.y, self.x).ravel())
        return int((np.arange(len(needed)) - needed).max()) * self.channels * tensor.dtype.itemsize


def _pool(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    batches, _, _, channels = op[0].shape
    y, x = axes(op, op.options.filterHeight, op.options.filterWidth)
    require(op.output.shape[-1] == channels, "it changes the number of channels")
    averages, limits = op.name == "AVERAGE_POOL_2D", op.output.limits(op.activation)
    yield Pool([op[0].tensor], op.output.tensor, batches, y, x, channels, averages, limits)


READERS = {"AVERAGE_POOL_2D": _pool, "MAX_POOL_2D": _pool}

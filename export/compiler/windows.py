"""The geometry of convolutions and pools."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.compiler.operators import Operator, require

MAX_REACH = 2**20  # of a window, which keeps every index within 32 bits


class Axis(NamedTuple):
    """The height or the width."""

    size: int
    output: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0  # before the first element

    @property
    def span(self) -> int:
        """Of one window."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def extent(self) -> int:
        """Of all the windows."""
        return (self.output - 1) * self.stride + self.span

    @property
    def is_padded(self) -> bool:
        return self.padding > 0 or self.extent > self.size

    @property
    def starts(self) -> np.ndarray:
        """The first element of each window that is not padding."""
        return (np.arange(self.output) * self.stride - self.padding).clip(0, self.size - 1)


def axes(op: Operator, height: int, width: int) -> tuple[Axis, Axis]:
    """For a kernel of this size. The output's shape must agree."""
    options, (batches, rows, columns, _) = op.options, op[0].shape

    def axis(size: int, kernel: int, stride: int, dilation: int) -> Axis:
        one = Axis(size, 1, kernel, stride, dilation)
        require(min(one[:-1]) > 0 and max(stride, one.span) < MAX_REACH, "a stride or a window is out of range")
        same = options.padding == schema.Padding.SAME
        one = one._replace(output=(size - (1 if same else one.span)) // stride + 1)
        return one._replace(padding=max(0, one.extent - size) // 2)

    y = axis(rows, height, options.strideH, getattr(options, "dilationHFactor", 1))
    x = axis(columns, width, options.strideW, getattr(options, "dilationWFactor", 1))
    require(
        op.output.shape[:-1] == (batches, y.output, x.output), "its output's shape does not follow from its input's"
    )
    return y, x


def first_pixels(batches: int, y: Axis, x: Axis) -> np.ndarray:
    """The first input pixel that each output pixel needs, as [batches, rows, columns]."""
    return (np.arange(batches)[:, None, None] * y.size + y.starts[:, None]) * x.size + x.starts


def still_needed(firsts: np.ndarray) -> np.ndarray:
    """For each step, the least of its own and all later ones."""
    return np.minimum.accumulate(firsts[::-1])[::-1]

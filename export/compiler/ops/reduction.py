"""Sums, means and extremes along axes, and the product of two computed matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from export.compiler.fixed_point import Rescale
from export.compiler.formulas import A, B, Formula, call
from export.compiler.graph import Node
from export.compiler.loops import Loops
from export.compiler.operators import Operator, require

EXTREMES = {"REDUCE_MAX": ("maximum", 0), "REDUCE_MIN": ("minimum", 1)}  # the function, and the limit to start from


@dataclass(eq=False)
class Reduction(Node):
    template = "reduction"
    outer: Loops  # the output's view, then each input's
    inner: Loops  # each input's
    start: float
    step: Formula  # of the inputs, and then the total so far
    finish: Formula  # of the total
    total_type: np.dtype

    @classmethod
    def of(
        cls,
        op: Operator,
        views: list[np.ndarray],
        axes: int,
        step: Formula,
        finish: Formula,
        start: float = 0,
        wide: bool = False,
    ) -> Reduction:
        """Over the last `axes` axes of these views of the op's first inputs."""
        first: Any = (..., *[0] * axes)  # of each run of terms
        one_run: Any = (*[0] * (views[0].ndim - axes), ...)
        outer, inner = [one[first] for one in views], Loops.over(*(one[one_run] for one in views))
        require(op.output.tensor.size == outer[0].size, "its output's shape does not follow from its input's")
        loops = Loops.over(op.output.positions.reshape(outer[0].shape), *outer)
        total_type = np.dtype(np.float32 if op.output.is_float else np.int64 if wide else np.int32)
        return cls(
            [one.tensor for one in op.inputs[: len(views)]],
            op.output.tensor,
            loops,
            inner,
            start,
            step,
            finish,
            total_type,
        )


def _mean_rescale(whole: Rescale, count: int) -> Rescale:
    """With the division folded into the multiplier."""
    shift = min(count.bit_length() - 1, 31 + whole.shift)
    return Rescale((whole.multiplier << shift) // count, whole.shift - shift)


def _reduce(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    source, output = op[0], op.output
    axes = sorted({range(len(source.shape))[axis] for axis in op[1].constant("axes").ravel()})
    view, count = np.moveaxis(source.positions, axes, range(-len(axes), 0)), math.prod(source.shape[i] for i in axes)
    if op.name in EXTREMES:
        function, limit = EXTREMES[op.name]
        yield Reduction.of(op, [view], len(axes), call(function, A, B), A, output.limits()[limit])
        return
    if source.is_float:
        finish = call("divide", A, float(count)) if op.name == "MEAN" else A
    else:
        rescale = Rescale.of(source.scale / output.scale)
        rescale = _mean_rescale(rescale, count) if op.name == "MEAN" else rescale
        finish = output.stored((A - source.zero_point * count).rescaled(rescale))
    yield Reduction.of(op, [view], len(axes), B + A, finish)


def _batch_matmul(op: Operator) -> Iterator[Node]:
    wide, (left, right), output = op.number_type(0, 1) == "int16", op.inputs, op.output
    rows = left.positions.mT if op.options.adjX else left.positions
    columns = right.positions if op.options.adjY else right.positions.mT
    require(rows.shape[-1] == columns.shape[-1], "its matrices don't suit each other")
    views = list(np.broadcast_arrays(rows[..., :, None, :], columns[..., None, :, :]))
    finish = A
    if not output.is_float:
        rescale = Rescale.of(left.scale * right.scale / output.scale)
        finish = output.stored(A.rescaled(rescale, "rescale_wide" if wide else "rescale"))
    step = call("input", 2) + (A - left.zero_point) * (B - right.zero_point)
    yield Reduction.of(op, views, 1, step, finish, wide=wide)


READERS = dict.fromkeys(["MEAN", "SUM", *EXTREMES], _reduce) | {"BATCH_MATMUL": _batch_matmul}

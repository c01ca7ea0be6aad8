"""Gathering rows and summing them by segment, for indices that are constant, as those of a fixed graph are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from export.compiler.graph import Node, Unsupported
from export.compiler.operators import Operator, require


@dataclass(eq=False)
class IndexedRows(Node):
    template = "indexed_rows"
    starts: np.ndarray  # of each row, in the input when gathering and in the output when summing
    length: int  # of a row
    sums: bool


def _gather(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    if getattr(op.options, "batchDims", 0):
        raise Unsupported("with batch dimensions")
    source, axis = op[0], range(len(op[0].shape))[getattr(op.options, "axis", 0)]
    length = math.prod(source.shape[axis + 1 :])
    starts = source.positions.reshape(-1, source.shape[axis], length)[..., 0]
    indices = op[1].constant("indices").ravel()
    require(len(starts) * len(indices) * length == op.output.tensor.size, "its output's size does not follow")
    yield IndexedRows([source.tensor], op.output.tensor, starts[:, indices].ravel(), length, sums=False)


def _segment_sum(op: Operator) -> Iterator[Node]:
    op.number_type(0, among=("float32",))
    segments = op[1].constant("indices").ravel()
    length = op[0].positions.reshape(len(segments), -1).shape[1]
    if segments.min() < 0:
        raise Unsupported("that drops rows")
    starts = op.output.positions.reshape(-1, length)[segments, 0]
    yield IndexedRows([op[0].tensor], op.output.tensor, starts, length, sums=True)


READERS = {"GATHER": _gather, "UNSORTED_SEGMENT_SUM": _segment_sum}

"""Ops that need no code, since shapes are known when compiling."""

from __future__ import annotations

import numpy as np

from export.compiler.graph import Node
from export.compiler.operators import Operator, require

# The input that matters only for the output's shape, which the file states.
SHAPE_OPERANDS = {
    "RESHAPE": 1,
    "EXPAND_DIMS": 1,
    "BROADCAST_TO": 1,
    "FILL": 0,
    "TILE": 1,
    "TRANSPOSE_CONV": 0,
    "RESIZE_BILINEAR": 1,
    "RESIZE_NEAREST_NEIGHBOR": 1,
    "ZEROS_LIKE": 0,
}


def _reshape(op: Operator) -> list[Node]:
    source, output = op[0].tensor, op.output.tensor
    require((source.dtype, source.size) == (output.dtype, output.size), "its output's size or type is not its input's")
    op.output.tensor = source
    return []


def _fill(op: Operator) -> list[Node]:
    value = op[1].constant("a value").item() if op.name == "FILL" else 0
    op.output.tensor.data = np.full(op.output.tensor.size, value, op.output.dtype)
    return []


READERS = dict.fromkeys(["RESHAPE", "SQUEEZE", "EXPAND_DIMS"], _reshape) | {"FILL": _fill, "ZEROS_LIKE": _fill}

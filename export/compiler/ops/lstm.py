"""The fused LSTM. It starts every call from a state of zeros."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.compiler.fixed_point import Rescale
from export.compiler.graph import Node, Tensor, Unsupported
from export.compiler.kernels.matrix import Matrix, fits
from export.compiler.operators import Operand, Operator, require

# The op's inputs. Each four are for the input, forget, cell and output gates.
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES, HIDDEN, CELL = range(1, 5), range(5, 9), range(12, 16), 18, 19
VARIANTS = (9, 10, 11, 16, 17, 20, 21, 22, 23)  # peepholes, a projection and layer norm
GATE_SCALE, SQUASHED_SCALE = 2.0**-12, 2.0**-15


@dataclass(eq=False)
class Lstm(Node):
    batches: int
    steps: int
    time_major: bool
    depth: int  # of one step's input
    units: int
    last_only: bool = field(default=False, kw_only=True)  # the output is the last step's alone


@dataclass(eq=False)
class FloatLstm(Lstm):
    template = "lstm_float"
    weights: np.ndarray  # [units, depth + units, gates]
    bias: np.ndarray  # [units, gates]
    cell_clip: float  # 0 for none


@dataclass(eq=False)
class Int8Lstm(Lstm):
    template = "lstm_int8"
    matrices: tuple[Matrix, Matrix]  # for the input and for the last output; each unit's four gates are in a row
    gate_rescales: list[list[Rescale]]  # for each matrix and gate
    cell_clip: int | None
    cell_power: int  # its scale is 2 to this
    kept: Rescale  # forget gate * cell -> cell
    added: Rescale  # input gate * cell gate -> cell
    shown: Rescale  # output gate * tanh(cell) -> output
    output_zero: int


def _by_unit(op: Operator, places: range, shape: tuple[int, ...]) -> np.ndarray:
    return np.stack([op[place].constant("weights").reshape(shape) for place in places], 1)


def _lstm(op: Operator) -> Iterator[Node]:
    if any(map(op.optional, VARIANTS)) or not op.optional(INPUT_WEIGHTS[0]):
        raise Unsupported("with peepholes, a projection, layer norm or coupled gates")
    if op.activation != schema.ActivationFunctionType.TANH:
        raise Unsupported("with another activation than tanh")
    op.number_type(0, HIDDEN, *INPUT_WEIGHTS, *RECURRENT_WEIGHTS, among=("float32", "int8"))
    if any((op[place].constant("a first state") != op[place].zero_point).any() for place in (HIDDEN, CELL)):
        raise Unsupported("with a first state other than zeros")
    (*outer, depth), units, time_major = op[0].shape, op.output.shape[-1], op.options.timeMajor
    require(op.output.shape == (*outer, units), "its output's shape does not follow from its input's")
    batches, steps = outer[::-1] if time_major else outer
    common = [op[0].tensor], op.output.tensor, batches, steps, time_major, depth, units
    weights = _by_unit(op, INPUT_WEIGHTS, (units, depth)), _by_unit(op, RECURRENT_WEIGHTS, (units, units))
    bias, clip = _by_unit(op, BIASES, (units,)), max(0.0, op.options.cellClip)
    require(bias.dtype == (np.float32 if op.output.is_float else np.int32), f"its bias is of {bias.dtype}")
    if op.output.is_float:
        scratch = {name: Tensor.of("float32", size) for name, size in (("values", depth + units), ("cell", units))}
        yield FloatLstm(*common, np.concatenate(weights, 2).swapaxes(1, 2), bias, clip, scratch=scratch)
        return
    if not all(map(fits, weights)) or any(op[place].zero_point for place in (*INPUT_WEIGHTS, *RECURRENT_WEIGHTS)):
        raise Unsupported("with weights that are not symmetric about zero")
    hidden, cell_scale = op[HIDDEN], op[CELL].scale
    own = Matrix.of(weights[0].reshape(-1, depth), bias.ravel(), op[0].zero_point)
    recurrent = Matrix.of(weights[1].reshape(-1, units), 0 * bias.ravel(), hidden.zero_point)
    rescales = [_gate_rescales(op, op[0], INPUT_WEIGHTS), _gate_rescales(op, hidden, RECURRENT_WEIGHTS)]
    cell = min(int(clip / cell_scale), 32767) if clip else None, round(math.log2(cell_scale))
    require(-15 <= cell[1] <= 0, "its cell's scale is out of range")
    products = (SQUASHED_SCALE, SQUASHED_SCALE**2 / cell_scale, SQUASHED_SCALE**2 / hidden.scale)
    kept, added, shown = map(Rescale.of, products)
    scratch = {"cell": Tensor.of("int16", units), "sums": Tensor.of("int32", 2 * own.batch)}
    scratch |= {"values": Tensor.of("int16", own.depth), "hidden": Tensor.of("int16", recurrent.depth)}
    yield Int8Lstm(*common, (own, recurrent), rescales, *cell, kept, added, shown, hidden.zero_point, scratch=scratch)


def _gate_rescales(op: Operator, source: Operand, places: range) -> list[Rescale]:
    return [Rescale.of(source.scale * op[place].scale / GATE_SCALE) for place in places]


READERS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm}

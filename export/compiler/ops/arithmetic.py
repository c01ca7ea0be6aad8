"""Ops of two operands, which may broadcast."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from export.compiler.elementwise import Elementwise
from export.compiler.fixed_point import Rescale
from export.compiler.formulas import A, B, Formula, call, every_value
from export.compiler.graph import Node
from export.compiler.operators import NUMBERS, Operand, Operator, require

FLOATS = {
    "ADD": A + B,
    "SUB": A - B,
    "MUL": A * B,
    "DIV": call("divide", A, B),
    "SQUARED_DIFFERENCE": (A - B) * (A - B),
    "PRELU": call("by_sign", A, A, A * B),
}
EXTREMES = {"MAXIMUM": call("maximum", A, B), "MINIMUM": call("minimum", A, B)}  # they ignore scales


def _on_common_scale(op: Operator, headroom: int) -> tuple[Formula, Formula, float]:
    """Both inputs in steps of `scale` / 2**headroom, and that scale."""
    scale = 2 * max(op[0].scale, op[1].scale)

    def scaled(value: Formula, operand: Operand) -> Formula:
        centred, ratio = value - operand.zero_point, operand.scale / scale
        if ratio == 0.5 and headroom:
            return centred * 2 ** (headroom - 1)
        return (centred * 2**headroom).rescaled(Rescale.of(ratio))

    return scaled(A, op[0]), scaled(B, op[1]), scale


def _sum(op: Operator) -> Formula:
    headroom, sign = 20 if op.output.dtype == np.int8 else 15, 1 if op.name == "ADD" else -1
    a, b, scale = _on_common_scale(op, headroom)
    total = (a + b if sign > 0 else a - b).rescaled(Rescale.of(scale / (2**headroom * op.output.scale)))
    exact = op.output.stored(total, op.activation)
    worth_a_search = op.output.dtype == np.int8 and op.output.tensor.size >= 128
    return (worth_a_search and _as_plane(op, sign, exact)) or exact


def _as_plane(op: Operator, sign: int, exact: Formula) -> Formula | None:
    """Two products and a shift in place of three roundings, if that gives the same for all 65,536 pairs of inputs."""
    slopes = np.array([op[0].scale, sign * op[1].scale]) / op.output.scale
    bits = int(31 - np.log2(255 * np.abs(slopes).sum() + 132))
    if bits < 16:
        return None
    a, b = every_value(np.int8)[:, None], every_value(np.int8)
    wanted, (low, high) = exact.evaluate(a, b), op.output.limits(op.activation)
    for nudges in itertools.product((0, -1, 1), repeat=2):
        gain_a, gain_b = (np.rint(slopes * 2**bits).astype(int) + nudges).tolist()
        least = (wanted << bits) - a * gain_a - b * gain_b  # the least offset that reaches each answer
        if (wanted > low).any() and (wanted < high).any():
            offset = int(least[wanted > low].max())
            if offset < least[wanted < high].min() + 2**bits and abs(offset) + 128 * (gain_a + abs(gain_b)) < 2**31:
                return call("shift", A * gain_a + B * gain_b + offset, bits).clamped(low, high)
    return None


def _product(op: Operator) -> Formula:
    factor = op[0].scale * op[1].scale / op.output.scale
    product = (A - op[0].zero_point) * (B - op[1].zero_point)
    return op.output.stored(product.rescaled(Rescale.of(factor)), op.activation)


def _squared_difference(op: Operator) -> Formula:
    headroom = 7 if op.output.dtype == np.int8 else 0
    a, b, scale = _on_common_scale(op, headroom)
    return op.output.stored(((a - b) * (a - b)).rescaled(Rescale.of(scale**2 / 4**headroom / op.output.scale)))


def _prelu(op: Operator) -> Formula:
    x, (scale, slope_scale, output_scale) = A - op[0].zero_point, (one.scale for one in (*op.inputs, op.output))
    negative = (x * (B - op[1].zero_point)).rescaled(Rescale.of(scale * slope_scale / output_scale))
    return op.output.stored(call("by_sign", x, x.rescaled(Rescale.of(scale / output_scale)), negative))


INTEGERS: dict[str, Callable[[Operator], Formula]] = {
    "ADD": _sum,
    "SUB": _sum,
    "MUL": _product,
    "SQUARED_DIFFERENCE": _squared_difference,
    "PRELU": _prelu,
}


def _binary(op: Operator) -> Iterator[Node]:
    require(len(op.inputs) == 2, "it should have two inputs")
    op.number_type(0, 1, among=NUMBERS if op.name in INTEGERS | EXTREMES else ("float32",))
    if op.name in EXTREMES:
        yield Elementwise.of(op, EXTREMES[op.name])
    elif op.output.is_float:
        yield Elementwise.of(op, op.output.stored(FLOATS[op.name], op.activation))
    else:
        yield Elementwise.of(op, INTEGERS[op.name](op))


READERS = dict.fromkeys(FLOATS | EXTREMES, _binary)

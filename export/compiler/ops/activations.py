"""Activations, and other functions of one value. For int8, the intricate ones are worked out here, as tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from export.compiler import fixed_point
from export.compiler.elementwise import Elementwise
from export.compiler.fixed_point import ONE, Rescale, high_mul, round_shift, saturating_shift
from export.compiler.formulas import FLOAT_MAX, A, Formula, call, every_value, lookup
from export.compiler.graph import Node
from export.compiler.operators import Operator, require

FLOATS = {
    "RELU": A.clamped(0.0, FLOAT_MAX),
    "RELU6": A.clamped(0.0, 6.0),
    "ELU": call("by_sign", A, A, call("exp_float", A) - 1.0),
    "HARD_SWISH": call("divide", A * (A + 3.0).clamped(0.0, 6.0), 6.0),
    "LOGISTIC": call("divide", 1.0, call("exp_float", A * -1.0) + 1.0),
    "TANH": call("tanh_float", A),
    "ABS": call("by_sign", A, A, A * -1.0),
    "NEG": A * -1.0,
    "SQUARE": A * A,
    "SQRT": call("sqrt_float", A),
    "RSQRT": call("divide", 1.0, call("sqrt_float", A)),
    "EXP": call("exp_float", A),
    "LOG": call("log_float", A),
}


def _ratio(op: Operator, slope: float = 1.0) -> Rescale:
    return Rescale.of(op[0].scale * slope / op.output.scale)


def _relu(op: Operator) -> Formula:
    return op.output.stored((A - op[0].zero_point).rescaled(_ratio(op)), activation=1)


def _relu6(op: Operator) -> Formula:
    return A.clamped(*op[0].limits(activation=3))  # the reference ignores the output's scale


def _abs(op: Operator) -> Formula:
    x = A - op[0].zero_point
    return op.output.stored(call("by_sign", x, x, x * -1).rescaled(_ratio(op)))


def _leaky_relu(op: Operator) -> Formula:
    x, slope = A - op[0].zero_point, op.options.alpha
    if op.output.is_float:
        return call("by_sign", A, A, A * float(slope))
    negative = x.rescaled(_ratio(op, abs(slope))) * (-1 if slope < 0 else 1)
    return op.output.stored(call("by_sign", x, x.rescaled(_ratio(op)), negative))


def _squashed_int16(op: Operator) -> Formula:
    """The table has 3 * 4096 steps to a unit."""
    gain, power = op[0].scale * 3 * 4096, math.log2(op[0].scale) + 12
    require(gain < 2**16, "its input's scale is too coarse")
    function = "tanh_int16" if op.name == "TANH" else "sigmoid_int16"
    if abs(power - round(power)) < 1e-3 and 0 <= round(power) <= (op.name == "TANH"):
        return call(function, A * (3 << round(power)))
    shift = next((count for count in range(31) if gain * 2**count > 32767 / 2), 31)
    return call(function, call("shift", A * int(gain * 2**shift) + (1 << shift >> 1), shift))


def _squashed_int8(op: Operator, x: np.ndarray) -> np.ndarray:
    """The sigmoid or tanh, from e**-|x| with 27 fraction bits of x."""
    to_fixed = Rescale.of(op[0].scale * 2**27)
    radius = int(15 * 2.0 ** (27 - int(to_fixed.shift)))
    fixed = to_fixed.apply(x * (abs(x) < radius))
    if op.name == "TANH":
        doubled = fixed_point.two_over_one_plus(fixed_point.exp_of_negative(-abs(fixed), 26))
        values = np.sign(fixed) * round_shift(saturating_shift(doubled - 2**29, 2), 24)
    else:
        upper = saturating_shift(fixed_point.two_over_one_plus(fixed_point.exp_of_negative(-abs(fixed), 27)), 1)
        values = round_shift(np.select([fixed > 0, fixed < 0], [upper, ONE - upper], 2**30), 23) - 128
    return np.select([x <= -radius, x >= radius], [-128, 127], values)


def _hard_swish_int8(op: Operator, x: np.ndarray) -> np.ndarray:
    """In 16-bit arithmetic: x in the output's scale, times a gate from 0 to 1."""
    fine, fine_scale = x << 7, op[0].scale / 128
    to_output, to_gate = Rescale.of(fine_scale / op.output.scale), Rescale.of(fine_scale / (3 / 32768))
    output_gain, gate_gain = (min((one.multiplier + 2**15) >> 16, 2**15 - 1) for one in (to_output, to_gate))
    require(to_output.shift <= 0, "its output's scale is too fine")
    if to_gate.shift > 0:
        gate = saturating_shift(high_mul(saturating_shift(fine, to_gate.shift - 1, 15), gate_gain, 15), 1, 15)
    else:
        gate = round_shift(high_mul(fine, gate_gain, 15), -to_gate.shift)
    product = ((gate + 2**15) >> 1) * high_mul(fine, output_gain, 15)
    return round_shift(np.sign(product) * (abs(product) >> 15), -to_output.shift) + op.output.zero_point


def _rsqrt_int8(op: Operator, x: np.ndarray) -> np.ndarray:
    """Below zero, where the reference stops with an error, it is as at zero."""
    roots = Rescale(*np.array([fixed_point.inverse_root(one) for one in x.tolist()]).T)
    gain = Rescale.of(1 / (op[0].scale ** 0.5 * op.output.scale))
    values = gain._replace(shift=gain.shift - 20).apply(roots._replace(shift=roots.shift + 20).apply(1))
    return np.where(x > 0, values + op.output.zero_point, 127)


def _tabulated(function: Callable[[Operator, np.ndarray], np.ndarray]) -> Callable[[Operator], Formula]:
    def formula(op: Operator) -> Formula:
        table = function(op, every_value(np.int8) - op[0].zero_point)
        return lookup(table.clip(-128, 127).astype(np.int8), op[0].dtype)

    return formula


INTEGERS = {"RELU": _relu, "RELU6": _relu6, "ABS": _abs, "LEAKY_RELU": _leaky_relu}
FORMS: dict[str, dict[str, Callable[[Operator], Formula]]] = {
    "float32": dict.fromkeys(FLOATS, lambda op: FLOATS[op.name]) | {"LEAKY_RELU": _leaky_relu},
    "int16": INTEGERS | dict.fromkeys(["LOGISTIC", "TANH"], _squashed_int16),
    "int8": INTEGERS
    | dict.fromkeys(["LOGISTIC", "TANH"], _tabulated(_squashed_int8))
    | {"HARD_SWISH": _tabulated(_hard_swish_int8), "RSQRT": _tabulated(_rsqrt_int8)},
}


def _unary(op: Operator) -> Iterator[Node]:
    number = op.number_type(0, among=tuple(name for name, forms in FORMS.items() if op.name in forms))
    yield Elementwise.of(op, FORMS[number][op.name](op))


READERS = dict.fromkeys(FORMS["float32"], _unary)

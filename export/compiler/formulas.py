"""Arithmetic on single values, written once: NumPy evaluates a formula for constants and tables, and C for the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from export.compiler.fixed_point import Rescale, nearest

FLOAT_MAX = float(np.finfo(np.float32).max)


class Function(NamedTuple):
    numpy: Callable[..., Any] | None
    c: str | None = None  # by default, a call of the function that templates/shared has under this name


FUNCTIONS = {
    "add": Function(operator.add, "({0} + {1})"),
    "subtract": Function(operator.sub, "({0} - {1})"),
    "multiply": Function(operator.mul, "({0} * {1})"),
    "divide": Function(operator.truediv, "({0} / {1})"),
    "shift": Function(operator.rshift, "({0} >> {1})"),
    "maximum": Function(np.maximum, "({0} > {1} ? {0} : {1})"),
    "minimum": Function(np.minimum, "({0} < {1} ? {0} : {1})"),
    "by_sign": Function(lambda x, positive, negative: np.where(x >= 0, positive, negative), "({0} >= 0 ? {1} : {2})"),
    "to_float": Function(np.float32, "(float){0}"),
    "lookup": Function(lambda table, index: table[index].astype(np.int64), "{0}[{1}]"),
    "clamp": Function(np.clip),
    "clamp_float": Function(np.clip),
    "nearest": Function(nearest),
    "rescale": Function(lambda x, multiplier, shift: Rescale(multiplier, shift).apply(x)),
    "rescale_wide": Function(None),
    "sigmoid_int16": Function(None),
    "tanh_int16": Function(None),
    "exp_float": Function(np.exp),
    "log_float": Function(np.log),
    "sqrt_float": Function(np.sqrt),
    "tanh_float": Function(np.tanh),
}


@dataclass(frozen=True, eq=False)
class Formula:
    function: str  # in FUNCTIONS, or "input"
    arguments: tuple[Any, ...]  # formulas, numbers and tables

    def __add__(self, other: Any) -> Formula:
        if isinstance(other, int) and other <= 0:
            return call("subtract", self, -other) if other else self
        return call("add", self, other)

    def __sub__(self, other: Any) -> Formula:
        return self + -other if isinstance(other, int) else call("subtract", self, other)

    def __mul__(self, other: Any) -> Formula:
        return self if isinstance(other, int) and other == 1 else call("multiply", self, other)

    def rescaled(self, by: Rescale, function: str = "rescale") -> Formula:
        return self if by == Rescale.of(1) else call(function, self, int(by.multiplier), int(by.shift))

    def clamped(self, low: float, high: float) -> Formula:
        if isinstance(low, int):
            return call("clamp", self, low, high)
        return self if (low, high) == (-FLOAT_MAX, FLOAT_MAX) else call("clamp_float", self, low, high)

    @property
    def functions(self) -> set[str]:
        inner = (one.functions for one in self.arguments if isinstance(one, Formula))
        return {self.function}.union(*inner) - {"input"}

    @property
    def can_evaluate(self) -> bool:
        return all(FUNCTIONS[name].numpy for name in self.functions)

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        if self.function == "input":
            values = inputs[self.arguments[0]]
            return values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        function = FUNCTIONS[self.function].numpy
        assert function
        with np.errstate(all="ignore"):
            return function(*(one.evaluate(*inputs) if isinstance(one, Formula) else one for one in self.arguments))


def call(function: str, *arguments: Any) -> Formula:
    return Formula(function, arguments)


def lookup(table: np.ndarray, index_type: np.dtype) -> Formula:
    """The table has an entry for each of `every_value(index_type)`."""
    return call("lookup", table, A - int(np.iinfo(index_type).min))


def every_value(dtype: np.dtype | type) -> np.ndarray:
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1)


A, B = call("input", 0), call("input", 1)

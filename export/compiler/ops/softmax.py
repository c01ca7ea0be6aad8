"""Softmax over the last axis. The integer forms look their powers up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from export.compiler.fixed_point import Rescale, exp_of_negative, interpolation_table
from export.compiler.graph import Node, Tensor, Unsupported
from export.compiler.operators import Operator, require

MAX_INT8_CLASSES = 4095  # the sum of their powers has 12 integer bits


@dataclass(eq=False)
class Softmax(Node):
    rows: int
    classes: int

    def lead(self, tensor: Tensor) -> int | None:
        return 0 if tensor.dtype == self.output.dtype else None


@dataclass(eq=False)
class FloatSoftmax(Softmax):
    template = "softmax_float"
    beta: float


@dataclass(eq=False)
class Int8Softmax(Softmax):
    template = "softmax_int8"
    powers: np.ndarray  # by the distance from the row's maximum; beyond the table they don't count


@dataclass(eq=False)
class Int16Softmax(Softmax):
    template = "softmax_int16"
    rescale: Rescale  # to 65535 steps from -10 to 0

    @staticmethod
    def tables() -> tuple[np.ndarray, np.ndarray]:
        """Of e**x from -10 to 0, and of 1 / (1 + x) from 0 to 1."""
        powers = interpolation_table(lambda x: 32768 * np.exp(x), np.linspace(-10, 0, 513))
        reciprocals = interpolation_table(lambda x: 32768 / (1 + x), np.linspace(0, 1, 513))
        return powers.clip(0, 32767).astype(np.int16), reciprocals.clip(0, 32767).astype(np.int16)


def _powers(gain: float, output_bits: int) -> np.ndarray:
    to_fixed = Rescale.of(min(gain * 2**26, 2**31 - 1))
    distances = np.arange(min(255, int(31 * 2.0 ** (26 - int(to_fixed.shift)))) + 1)
    powers = exp_of_negative(to_fixed.apply(-distances), 26)
    return powers[powers >= 2 ** min(11, 29 - output_bits)].astype(np.int32)  # less adds nothing, and rounds to nothing


def _softmax(op: Operator) -> Iterator[Node]:
    source, output, beta = op[0], op.output, op.options.beta
    require(source.shape == output.shape and beta > 0, "its shapes differ, or its beta is not positive")
    common = [source.tensor], output.tensor, source.tensor.size // source.shape[-1], source.shape[-1]
    if (source.dtype, output.dtype) != (np.int8, np.int16):
        op.number_type(0)
    if source.is_float:
        yield FloatSoftmax(*common, beta)
    elif source.dtype == np.int16:
        yield Int16Softmax(*common, Rescale.of(source.scale * beta / (10 / 65535)))
    elif source.shape[-1] > MAX_INT8_CLASSES:
        raise Unsupported(f"on over {MAX_INT8_CLASSES} int8 values")
    else:
        yield Int8Softmax(*common, _powers(beta * source.scale, 8 * output.dtype.itemsize))


READERS = {"SOFTMAX": _softmax}

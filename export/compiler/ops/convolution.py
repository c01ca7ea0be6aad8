"""Convolutions. A depthwise one has a group for each channel, and a dense layer is 1 x 1 over a row of pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.compiler.fixed_point import Rescale
from export.compiler.graph import Node, Tensor, Unsupported
from export.compiler.loops import Loops
from export.compiler.operators import Operator, require
from export.compiler.ops.movement import Copy
from export.compiler.windows import Axis, axes

BIAS_TYPES = {"float32": ["float32"], "int8": ["int32"], "int16": ["int64", "int32"]}  # the first if there is none


@dataclass(eq=False)
class Convolution(Node):
    template = "convolution"
    batches: int
    y: Axis
    x: Axis
    groups: int
    weights: np.ndarray  # [filters, height, width, channels of a group]
    bias: np.ndarray  # in the type of the sums
    input_zero: int
    rescale: Rescale  # for each filter; not used for floats
    output_zero: int
    limits: tuple[float, float]

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def channels(self) -> int:
        return self.groups * self.weights.shape[-1]

    @property
    def is_padded(self) -> bool:
        return self.y.is_padded or self.x.is_padded

    @property
    def is_depthwise(self) -> bool:
        """With one filter for each channel."""
        return self.groups == self.filters == self.channels

    @property
    def is_int8(self) -> bool:
        return self.output.dtype == self.weights.dtype == np.int8

    @property
    def has_one_scale(self) -> bool:
        return all(np.ptp(part) == 0 for part in self.rescale)

    @property
    def shifts_right(self) -> bool:
        """Whether every filter's factor is under a half, as is usual."""
        return bool((self.rescale.normal().shift < 0).all())

    @property
    def lanes(self) -> int:
        """The filters that the plain kernel sums side by side."""
        count = self.filters if self.is_depthwise else self.filters // self.groups
        return max(lanes for lanes in range(1, 9) if count % lanes == 0)

    def sums_between(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest sum of each filter, for inputs between these bounds for each channel."""
        if self.is_padded:
            low, high = np.minimum(low, self.input_zero), np.maximum(high, self.input_zero)
        weights = self.weights.reshape(self.groups, self.filters // self.groups, -1, self.weights.shape[-1])
        gains, losses = (part.sum(2, np.int64) for part in (weights.clip(0, None), weights.clip(None, 0)))
        low, high = (one.reshape(self.groups, 1, -1) - self.input_zero for one in (low, high))
        least, most = ((gains * a + losses * b).sum(2).ravel() + self.bias for a, b in ((low, high), (high, low)))
        return least, most


def _convolution(op: Operator, batches: int, y: Axis, x: Axis, weights: np.ndarray, channels: int) -> Convolution:
    source, kernel, output, filters = op[0], op[1], op.output, len(weights)
    number = op.number_type(0)
    if kernel.dtype != ("float32" if source.is_float else "int8"):
        raise Unsupported(f"on {number} with {kernel.dtype} weights")
    groups, rest = divmod(channels, weights.shape[-1])
    require(not rest and filters % groups == 0, "its weights don't suit its input")
    require(output.tensor.size == batches * y.output * x.output * filters, "its weights don't suit its output")
    if op.optional(2):
        bias = op[2].constant("a bias").reshape(filters)
    else:
        narrow = getattr(op.options, "quantizedBiasType", None) == schema.TensorType.INT32
        bias = np.zeros(filters, BIAS_TYPES[number][-narrow])
    require(bias.dtype.name in BIAS_TYPES[number], f"its bias is of {bias.dtype}")
    factors = 1.0 if source.is_float else source.scale * kernel.scales / output.scale
    if kernel.zero_point and op.name == "FULLY_CONNECTED":  # the others ignore it
        weights = weights.astype(np.int16) - kernel.zero_point
    quantization = source.zero_point, Rescale.of(np.broadcast_to(factors, filters)), output.zero_point
    geometry = batches, y, x, groups
    return Convolution(
        [source.tensor], output.tensor, *geometry, weights, bias, *quantization, output.limits(op.activation)
    )


def _spatial(op: Operator) -> Iterator[Node]:
    weights = op[1].constant("weights")
    if op.name == "DEPTHWISE_CONV_2D":
        weights = weights.swapaxes(0, 3)
    _, height, width, _ = weights.shape
    yield _convolution(op, op[0].shape[0], *axes(op, height, width), weights, op[0].shape[3])


def _transposed(op: Operator) -> Iterator[Node]:
    """A plain convolution with the filter turned round, over the input spread out with zeros."""
    source, kernel, output = op[2], op[1], op.output
    (batches, *sizes, channels), weights = source.shape, kernel.constant("weights")[:, ::-1, ::-1]
    # The output's axes as the input of the convolution whose transpose this is.
    forward = axes(Operator(op.name, [output], [source], op.options), *weights.shape[1:3])
    y, x = (
        Axis((size - 1) * one.stride + 1, one.size, one.kernel, padding=one.kernel - 1 - one.padding)
        for size, one in zip(sizes, forward, strict=True)
    )
    shape = batches, y.size, x.size, channels
    spread = replace(source, tensor=Tensor(source.dtype, math.prod(shape)), shape=shape)
    loops = Loops.over(spread.positions[:, :: forward[0].stride, :: forward[1].stride], source.positions)
    yield Copy([source.tensor], spread.tensor, [loops], source.zero_point)
    yield _convolution(replace(op, operands=[spread, kernel, op.optional(3)]), batches, y, x, weights, channels)


def _dense(op: Operator) -> Iterator[Node]:
    if getattr(op.options, "weightsFormat", 0):
        raise Unsupported("with shuffled weights")
    weights = op[1].constant("weights")
    units, depth = weights.shape
    rows, rest = divmod(op[0].tensor.size, depth)
    require(not rest, "its weights don't suit its input")
    yield _convolution(op, 1, Axis(1, 1), Axis(rows, rows), weights.reshape(units, 1, 1, depth), depth)


READERS = {"CONV_2D": _spatial, "DEPTHWISE_CONV_2D": _spatial, "TRANSPOSE_CONV": _transposed, "FULLY_CONNECTED": _dense}

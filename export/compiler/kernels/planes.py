"""Depthwise convolutions, a channel at a time: its plane is copied with its padding, so the output can replace it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from export.compiler.graph import Tensor
from export.compiler.kernels import matrix
from export.compiler.kernels.patches import MAX_OFFSET
from export.compiler.ops.convolution import Convolution
from export.compiler.windows import Axis

MAX_TAPS = 128  # each becomes an instruction for each output of a group
FEW_OUTPUTS = 4  # in a plane; with fewer, preparing its filter costs more than the plain kernel does
GROUPS = {1: 6, 2: 4}  # by stride: the outputs whose sums and inputs fit in the registers; otherwise 2


def _along_columns(conv: Convolution) -> bool:
    """The plane's lines run along the longer side of the kernel, or else of the output."""
    y, x = conv.y, conv.x
    return (y.dilation == 1, y.kernel, y.output) > (x.dilation == 1, x.kernel, x.output)


def _axes(conv: Convolution) -> tuple[Axis, Axis]:
    return (conv.x, conv.y) if _along_columns(conv) else (conv.y, conv.x)


def _pitch(along: Axis) -> int:
    return along.extent + along.extent % 2


class Product(NamedTuple):
    """One multiplying instruction. A word of the plane has two values, and a pair has the taps `pair` and the next."""

    instruction: str
    output: int
    word: int
    pair: int


class PlaneFilter(NamedTuple):
    """All that the function which filters a plane depends on."""

    across: Axis
    along: Axis
    pitch: int
    output_strides: tuple[int, ...]
    output_zero: int
    limits: tuple[float, float]
    shifts_right: bool

    @property
    def group(self) -> int:
        """The outputs that are summed side by side; an even number, so that the next group starts on a word."""
        return GROUPS.get(self.along.stride, 2)

    @property
    def pairs(self) -> int:
        """For each line of the kernel."""
        return max(1, self.along.kernel - 1)

    def steps(self, outputs: int) -> Iterator[list[Product]]:
        """Along one line of the kernel. Each step needs at most two pairs, and a few neighbouring words."""
        taps = self.along.kernel
        for step in range(taps // 2 + 1):
            products = []
            for output in range(outputs):
                word, odd = divmod(output * self.along.stride + 2 * step, 2)
                tap = 2 * step - odd  # that meets the word's first value
                if tap < taps:
                    last = "smlabt" if taps > 1 else "smlabb"
                    instruction = "smlatb" if tap < 0 else "smlad" if tap < taps - 1 else last
                    products.append(Product(instruction, output, word, min(max(tap, 0), self.pairs - 1)))
            yield products


@dataclass(eq=False)
class PlanarDepthwise(Convolution):
    template = "planar_depthwise"

    @staticmethod
    def suits(conv: Convolution) -> bool:
        across, along = _axes(conv)
        near = 2 * across.span * _pitch(along) <= MAX_OFFSET and along.stride <= 4 and along.dilation == 1
        sums = conv.sums_between(np.full(conv.channels, -128), np.full(conv.channels, 127))
        doubles = conv.shifts_right or (np.abs(sums).max(0) << conv.rescale.shift.clip(0) < 2**30).all()
        worth_it = across.output * along.output >= FEW_OUTPUTS
        return conv.groups == conv.channels and worth_it and conv.weights[0].size <= MAX_TAPS and near and doubles

    def __post_init__(self) -> None:
        (across, along), order = _axes(self), -1 if _along_columns(self) else 1
        # The elements from one line to the next, and from one value of a line to the next.
        self.input_strides = (self.x.size * self.channels, self.channels)[::order]
        strides = (self.x.output * self.filters, self.filters)[::order]
        self.filter = PlaneFilter(
            across, along, _pitch(along), strides, self.output_zero, self.limits, self.shifts_right
        )
        self.taps = self.weights[..., 0].transpose(0, *(1, 2)[::order])
        self.folded_bias = matrix.folded_bias(self.weights, self.bias, self.input_zero)
        self.scratch["plane"] = Tensor.of("int16", across.extent * self.filter.pitch)

    def in_place(self, tensor: Tensor) -> bool:
        return self.filters == self.channels and self.output.size <= tensor.size

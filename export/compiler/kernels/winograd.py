"""3 x 3 convolutions in 16 products for 2 x 2 outputs, not 36 (Lavin and Gray, 2016).

It is exact: the filter's transform is taken twice as large along each axis, so that all stays whole, and the
result is divided by four. Transformed weights are 3.6 times as large, so they are made in RAM, some filters at a time.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from export.compiler.graph import Node, Tensor
from export.compiler.kernels import matrix
from export.compiler.kernels.matrix import BLOCK, Unrolling
from export.compiler.kernels.patches import TwoPatches
from export.compiler.ops.convolution import Convolution
from export.compiler.windows import Axis, first_pixels, still_needed

PLACES = 16  # of a 4 x 4 patch
MAX_CHANNELS = 256  # with more, the sums could overflow


@dataclass(eq=False)
class Winograd(Convolution):
    template = "winograd"
    pools: bool  # only the largest of each 2 x 2 outputs is kept
    at_once: int  # filters, for each pass over the input

    @staticmethod
    def suits(node: Node) -> bool:
        if not isinstance(node, TwoPatches) or node.pool not in ((1, 1), (2, 2)):
            return False
        tiles = all((one.kernel, one.stride, one.dilation, one.output % 2) == (3, 1, 1, 0) for one in (node.y, node.x))
        in_fours = node.channels % 4 == node.filters % BLOCK == 0
        return tiles and in_fours and node.channels <= MAX_CHANNELS and node.pixels >= 8

    def __post_init__(self) -> None:
        depth = PLACES * self.channels
        self.scratch = {"patches": Tensor.of("int16", 2 * depth), "filters": Tensor.of("int16", self.at_once * depth)}
        self.scratch["products"] = Tensor.of("int32", PLACES * 2 * BLOCK)
        if self.is_padded:
            self.scratch["edge"] = Tensor.of("int8", depth)

    @property
    def tile_axes(self) -> tuple[Axis, Axis]:
        y, x = (one._replace(output=one.output // 2, kernel=4, stride=2) for one in (self.y, self.x))
        return y, x

    @property
    def tiles(self) -> int:
        return self.batches * self.y.output * self.x.output // 4

    @property
    def taps(self) -> np.ndarray:
        """[filters, words of channels, 9, 4]"""
        return self.weights.reshape(self.filters, 9, -1, 4).swapaxes(1, 2)

    @property
    def folded_bias(self) -> np.ndarray:
        return matrix.folded_bias(self.weights, self.bias, self.input_zero)

    @property
    def unrolling(self) -> Unrolling:
        calls = PLACES * self.tiles * self.filters // (2 * BLOCK)
        return Unrolling.of(self.channels // 2, calls, 44 * self.byte_cost, least_head=1)

    @property
    def cost(self) -> float:
        """Its cycles as a share of the direct kernel's, by a count of both's instructions."""
        passes, products = -(-self.filters // self.at_once), self.filters * self.channels
        ours = 17 * products + 120 * self.filters + 65 * self.channels * passes + 35 * products / self.tiles
        return ours / (35 * products + 36 * self.filters + 60 * self.channels)

    def lead(self, tensor: Tensor) -> int | None:
        if self.at_once < self.filters:
            return None
        starts = np.arange(0, self.tiles, 2).clip(max=self.tiles - 2)
        needed = still_needed(first_pixels(self.batches, *self.tile_axes).ravel())[starts[1:]] * self.channels
        rows, columns = np.divmod(starts[:-1] + 1, self.x.output // 2)
        ends = starts[:-1] + 2 if self.pools else (2 * rows + 1) * self.x.output + 2 * columns + 2
        return int((ends * self.filters - needed).max(initial=0))

"""Convolutions and dense layers as products: the patch under a pixel is widened to 16 bits, then filtered."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from export.compiler.graph import Tensor
from export.compiler.kernels import matrix
from export.compiler.kernels.matrix import BLOCK, Matrix, Unrolling
from export.compiler.ops.convolution import Convolution
from export.compiler.windows import first_pixels, still_needed

MAX_OFFSET = 4095  # of a load or a store
MAX_DEPTH = 2**14 - 4  # the bytes of two such patches fit in a 16-bit immediate


@dataclass(eq=False)
class PatchConvolution(Convolution):
    template = "patch_convolution"
    together: ClassVar[int]  # patches at a time
    pool: tuple[int, int] = (1, 1)  # the window of a fused maximum pool

    def __post_init__(self) -> None:
        if self.is_padded or self.x.dilation > 1:
            self.scratch["edge"] = Tensor.of("int8", self.weights[0].size)

    @property
    def runs(self) -> np.ndarray:
        """The weights as [filters, runs, run], where a run lies in one piece in the input."""
        whole = self.x.kernel == self.x.size and self.y.dilation == 1 and "edge" not in self.scratch
        return self.weights.reshape(self.filters, 1 if whole else self.y.kernel, -1)

    @property
    def pool_size(self) -> int:
        """The pixels that make one of the output."""
        return self.pool[0] * self.pool[1]

    @property
    def pixels(self) -> int:
        return self.output.size // self.filters * self.pool_size

    @property
    def is_hot(self) -> bool:
        """Whether it is worth some flash to unroll the loops around its products."""
        return self.pixels * (self.weights[0].size + self.filters) >= 100 * self.byte_cost

    def pool_over(self, height: int, width: int) -> None:
        self.pool = height, width
        self.y, self.x = (one._replace(output=one.output // n * n) for one, n in ((self.y, height), (self.x, width)))
        self.scratch["pooled"] = Tensor.of("int8", self.pool_size * self.filters)

    def lead(self, tensor: Tensor) -> int:
        """A step's patches are copied before it writes, so only later steps' inputs must last."""
        firsts = first_pixels(self.batches, self.y, self.x)[:, :: self.pool[0], :: self.pool[1]].ravel()
        step = self.together if self.pool_size == 1 else 1
        starts = np.arange(0, len(firsts), step).clip(max=len(firsts) - step)
        needed = still_needed(firsts)[starts[1:]] * self.channels
        return int(((starts[:-1] + step) * self.filters - needed).max(initial=0))


@dataclass(eq=False)
class SinglePatch(PatchConvolution):
    """It takes any scales, limits and depth."""

    together = 1

    @staticmethod
    def suits(conv: Convolution) -> bool:
        return conv.groups == 1 and matrix.fits(conv.weights)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.matrix = Matrix.of(self.runs, self.bias, self.input_zero)
        self.scratch |= {"patch": Tensor.of("int16", self.matrix.depth), "sums": Tensor.of("int32", self.matrix.batch)}


class Block(NamedTuple):
    """The constants of four filters, in the order in which they are read."""

    even_bias: np.ndarray
    weights: np.ndarray
    odd_bias: np.ndarray
    factors: np.ndarray


@dataclass(eq=False)
class TwoPatches(PatchConvolution):
    """Each weight that is loaded serves two pixels, and the sums are requantized while still in registers."""

    together = 2

    @staticmethod
    def suits(conv: Convolution) -> bool:
        weights = conv.weights.reshape(conv.filters, -1)
        in_reach = conv.filters + BLOCK <= MAX_OFFSET and weights.shape[1] <= MAX_DEPTH and matrix.sums_fit(weights)
        usual = conv.limits == (-128, 127) and conv.shifts_right
        return SinglePatch.suits(conv) and conv.output.size > conv.filters and usual and in_reach

    def __post_init__(self) -> None:
        super().__post_init__()
        self.pairs = -(-self.weights[0].size // 2)
        self.scratch["patch"] = Tensor.of("int16", 4 * self.pairs)

    @property
    def unrolling(self) -> Unrolling:
        return Unrolling.of(self.pairs, self.pixels * self.filters // (2 * BLOCK), 48 * self.byte_cost, least_head=1)

    @property
    def blocks(self) -> list[Block]:
        weights = matrix.packed(matrix.padded(matrix.in_widened_order(self.runs), BLOCK, 2))
        bias = matrix.padded(matrix.folded_bias(self.weights, self.bias, self.input_zero), BLOCK).reshape(-1, BLOCK)
        factors = np.resize(self.rescale.doubled(), (len(bias), BLOCK, 2))
        return list(map(Block, bias[:, ::2], weights, bias[:, 1::2], factors))

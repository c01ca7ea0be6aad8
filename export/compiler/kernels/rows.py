"""A dense layer over a long row, which is widened a part at a time: all at once would take twice its RAM again."""

from __future__ import annotations

from dataclasses import dataclass

from export.compiler.graph import Tensor
from export.compiler.kernels.matrix import Matrix
from export.compiler.kernels.patches import SinglePatch
from export.compiler.ops.convolution import Convolution

PART = 512  # values at most; their sums always fit
BATCH = 128  # filters for each pass over the row


@dataclass(eq=False)
class LongRow(Convolution):
    template = "long_row"

    @staticmethod
    def suits(conv: Convolution) -> bool:
        whole = conv.weights[0].size == conv.inputs[0].size and not conv.is_padded
        return SinglePatch.suits(conv) and whole and conv.inputs[0].size > PART

    def __post_init__(self) -> None:
        weights = self.weights.reshape(self.filters, -1)
        self.matrix = Matrix.of(weights, self.bias, self.input_zero, -(-weights.shape[1] // PART), BATCH)
        self.scratch = {"values": Tensor.of("int16", self.matrix.chunk), "sums": Tensor.of("int32", self.matrix.batch)}

    def lead(self, tensor: Tensor) -> int | None:
        return 0 if self.filters <= BATCH else None

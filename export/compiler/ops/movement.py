"""Ops that only move values. Each is described by what NumPy's own op does to a tensor's positions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from export.compiler.graph import Node, Unsupported
from export.compiler.loops import Loops
from export.compiler.operators import Operand, Operator, require

ANY_TYPE = ("float32", "int8", "uint8", "int16", "int32")


@dataclass(eq=False)
class Copy(Node):
    template = "copy"
    pieces: list[Loops]  # for each input: the output's view, then its own
    background: float | None = None  # fills the output first

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        output = np.full(self.output.size, self.background or 0, self.output.dtype)
        for values, piece in zip(inputs, self.pieces, strict=True):
            output[piece.places(0)] = values[piece.places(1)]
        return output


@dataclass(eq=False, kw_only=True)
class Pad(Copy):
    shape: tuple[int, ...]  # of the output
    widths: np.ndarray  # before and after, for each axis


def _selection(source: Operand, chosen: np.ndarray, output: Operand) -> Copy:
    require(source.dtype == output.dtype, "it changes the type")
    return Copy([source.tensor], output.tensor, [Loops.over(output.positions.squeeze(), chosen.squeeze())])


def _strided_slice(op: Operator) -> np.ndarray:
    options, key = op.options, list[slice | int | None]()
    if options.ellipsisMask:
        raise Unsupported("with an ellipsis")
    for axis, (begin, end, step) in enumerate(
        zip(*(op[i].constant("bounds").tolist() for i in (1, 2, 3)), strict=True)
    ):
        start = None if options.beginMask >> axis & 1 else begin
        stop = None if options.endMask >> axis & 1 else end + begin * options.offset
        if options.newAxisMask >> axis & 1:
            key.append(None)
        else:
            key.append(start or 0 if options.shrinkAxisMask >> axis & 1 else slice(start, stop, step))
    return op[0].positions[(*key, ...)]


def _slice(op: Operator) -> np.ndarray:
    bounds = zip(op[1].constant("bounds").tolist(), op[2].constant("bounds").tolist(), strict=True)
    return op[0].positions[tuple(slice(begin, None if size == -1 else begin + size) for begin, size in bounds)]


VIEWS: dict[str, Callable[[Operator], np.ndarray]] = {
    "STRIDED_SLICE": _strided_slice,
    "SLICE": _slice,
    "TRANSPOSE": lambda op: op[0].positions.transpose(op[1].constant("an order")),
    "REVERSE_V2": lambda op: np.flip(op[0].positions, op[1].constant("axes").ravel().tolist()),
    "BROADCAST_TO": lambda op: np.broadcast_to(op[0].positions, op.output.shape),
}


def _view(op: Operator) -> Iterator[Node]:
    yield _selection(op[0], VIEWS[op.name](op), op.output)


def _tile(op: Operator) -> Iterator[Node]:
    """Each axis is cut in two: the copies, and the input's own."""
    op.number_type(0, among=ANY_TYPE)
    source, output = op[0], op.output
    cut = [size for whole, own in zip(output.shape, source.shape, strict=True) for size in (whole // own, own)]
    repeated = np.broadcast_to(np.expand_dims(source.positions, tuple(range(0, len(cut), 2))), cut)
    yield Copy([source.tensor], output.tensor, [Loops.over(output.positions.reshape(cut), repeated)])


def _phases(op: Operator, space: Operand, batches: Operand) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A dilated convolution takes every nth position as an image of its own. Gives its positions in both tensors."""
    steps, margins = op[1].constant("a block").tolist(), op[2].constant("margins")[:, 0].tolist()
    images = batches.positions.reshape(-1, space.shape[0], *batches.shape[1:])
    for image, phase in zip(images, np.ndindex(*steps), strict=True):
        skipped, firsts = np.divmod(np.subtract(phase, margins), steps)
        values = space.positions[(slice(None), *map(slice, firsts, [None] * len(steps), steps))]
        if values.size:
            yield values, image[(slice(None), *map(slice, -skipped, values.shape[1 : 1 + len(steps)] - skipped))]


def _space_to_batch(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    pieces = [Loops.over(to, source) for source, to in _phases(op, op[0], op.output)]
    yield Copy([op[0].tensor] * len(pieces), op.output.tensor, pieces, op.output.zero_point)


def _batch_to_space(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    pieces = [Loops.over(to, source) for to, source in _phases(op, op.output, op[0])]
    yield Copy([op[0].tensor] * len(pieces), op.output.tensor, pieces)


def _cut(whole: Operand, parts: list[Operand], axis: int) -> list[np.ndarray]:
    """The positions of the whole that each part has. Parts with an axis less have one each."""
    sizes = [one.shape[axis] if len(one.shape) == len(whole.shape) else 1 for one in parts]
    require(sum(sizes) == whole.shape[axis], "its parts don't add up")
    return np.split(whole.positions, np.cumsum(sizes)[:-1], axis)


def _split(op: Operator) -> Iterator[Node]:
    source = op[1] if op.name == "SPLIT" else op[0]
    axis = op.options.axis if op.name == "UNPACK" else op[0 if op.name == "SPLIT" else 2].constant("an axis").item()
    for chosen, output in zip(_cut(source, op.outputs, axis), op.outputs, strict=True):
        yield _selection(source, chosen, output)


def _join(op: Operator) -> Iterator[Node]:
    op.number_type(*range(len(op.inputs)), among=ANY_TYPE)
    scales = {(*one.scales.tolist(), one.zero_point) for one in (*op.inputs, op.output)}
    if op.activation or (len(scales) > 1 and op.name == "CONCATENATION"):
        raise Unsupported("with an activation or with differing scales")
    places = _cut(op.output, op.inputs, op.options.axis)
    pieces = [Loops.over(to.squeeze(), one.positions.squeeze()) for to, one in zip(places, op.inputs, strict=True)]
    yield Copy([one.tensor for one in op.inputs], op.output.tensor, pieces)


def _pad(op: Operator) -> Iterator[Node]:
    op.number_type(0, among=ANY_TYPE)
    source, output, widths = op[0], op.output, op[1].constant("widths")
    require(widths.min() >= 0 and tuple(source.shape + widths.sum(1)) == output.shape, "its widths don't add up")
    inside = output.positions[
        tuple(slice(start, start + size) for start, size in zip(widths[:, 0], source.shape, strict=True))
    ]
    value = op[2].constant("a value").astype(output.dtype).item() if op.optional(2) else output.zero_point
    yield Pad(
        [source.tensor], output.tensor, [Loops.over(inside, source.positions)], value, shape=output.shape, widths=widths
    )


READERS = (
    dict.fromkeys(VIEWS, _view)
    | dict.fromkeys(["SPLIT", "SPLIT_V", "UNPACK"], _split)
    | dict.fromkeys(["CONCATENATION", "PACK"], _join)
    | dict.fromkeys(["PAD", "PADV2"], _pad)
    | {"TILE": _tile, "SPACE_TO_BATCH_ND": _space_to_batch, "BATCH_TO_SPACE_ND": _batch_to_space}
)

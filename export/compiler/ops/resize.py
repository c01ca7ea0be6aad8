"""Resizing an image. Where each output pixel lies in the input is worked out here, as a table for each axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from export.compiler.fixed_point import nearest
from export.compiler.graph import Node
from export.compiler.operators import Operator, require

STEPS = 1024  # of a pixel, for integer values


class Sampling(NamedTuple):
    """For each output along an axis: the inputs on either side, and the second one's share."""

    size: int  # of the input
    before: np.ndarray
    after: np.ndarray
    share: np.ndarray


@dataclass(eq=False)
class Resize(Node):
    template = "resize"
    batches: int
    y: Sampling
    x: Sampling
    channels: int
    blends: bool  # or else takes the nearest pixel


def _sampling(op: Operator, size: int, count: int, blends: bool) -> Sampling:
    corners, centres = bool(op.options.alignCorners), bool(op.options.halfPixelCenters)
    span, parts = (size - 1, count - 1) if corners and count > 1 else (size, count)
    if blends and not op.output.is_float:
        step = (STEPS * span + parts // 2) // parts
        places = (np.arange(count) * step + centres * (step // 2 - STEPS // 2)) / STEPS
    else:
        places = (np.arange(count, dtype=np.float32) + centres / 2) * (np.float32(span) / parts) - blends * centres / 2
    before = (nearest(places) if corners and not blends else np.floor(places)).clip(0, size - 1)
    after, share = np.ceil(places).clip(0, size - 1), (places - before).clip(0, 1)
    share = share.astype(np.float32) if op.output.is_float else (share * STEPS).astype(np.int16)
    return Sampling(size, before.astype(np.int32), after.astype(np.int32), share)


def _resize(op: Operator) -> Iterator[Node]:
    op.number_type(0)
    (batches, height, width, channels), (_, rows, columns, _) = op[0].shape, op.output.shape
    require(op.output.shape[::3] == (batches, channels), "it changes the number of images or of channels")
    blends = op.name == "RESIZE_BILINEAR"
    y, x = _sampling(op, height, rows, blends), _sampling(op, width, columns, blends)
    yield Resize([op[0].tensor], op.output.tensor, batches, y, x, channels, blends)


READERS = {"RESIZE_BILINEAR": _resize, "RESIZE_NEAREST_NEIGHBOR": _resize}

"""A convolution pads as it reads, so a padded copy of its input is a waste."""

from __future__ import annotations

import numpy as np

from export.compiler.graph import Graph
from export.compiler.ops.convolution import Convolution
from export.compiler.ops.movement import Pad
from export.compiler.windows import Axis


def fold_pads(graph: Graph) -> None:
    for pad, conv in graph.links():
        if not (isinstance(pad, Pad) and isinstance(conv, Convolution) and pad.background == conv.input_zero):
            continue
        shape, widths = pad.shape, pad.widths
        if len(shape) == 3:  # of a series, which becomes an image one row high
            shape, widths = (shape[0], 1, *shape[1:]), np.insert(widths, 1, 0, 0)
        if shape == (conv.batches, conv.y.size, conv.x.size, conv.channels) and not widths[[0, 3]].any():
            conv.y, conv.x = _unpadded(conv.y, widths[1]), _unpadded(conv.x, widths[2])
            graph.merge(pad, conv)


def _unpadded(axis: Axis, widths: np.ndarray) -> Axis:
    return axis._replace(size=axis.size - int(widths.sum()), padding=axis.padding + int(widths[0]))

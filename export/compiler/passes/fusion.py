"""Two layers in one, so that what passes between them is never stored."""

from __future__ import annotations

import numpy as np

from export.compiler.graph import Graph
from export.compiler.kernels.patches import PatchConvolution
from export.compiler.ops.lstm import Lstm
from export.compiler.ops.movement import Copy
from export.compiler.ops.pooling import Pool

MAX_POOLED = 16  # pixels, whose outputs wait side by side


def fuse_last_steps(graph: Graph) -> None:
    """An LSTM of which only the last step is read."""
    for lstm, copy in graph.links():
        if isinstance(lstm, Lstm) and isinstance(copy, Copy) and len(copy.pieces) == 1 and lstm.batches == 1:
            last = np.arange(lstm.output.size - lstm.units, lstm.output.size)
            if copy.output.size == lstm.units and np.array_equal(copy.pieces[0].places(1), last):
                lstm.last_only = True
                graph.absorb(lstm, copy)


def fuse_pools(graph: Graph) -> None:
    """A convolution, and a maximum pool whose windows lie side by side."""
    for conv, pool in graph.links():
        if not (isinstance(conv, PatchConvolution) and isinstance(pool, Pool)) or pool.averages:
            continue
        made = conv.batches, conv.y.output, conv.x.output, conv.filters
        tiles = all(axis.kernel == axis.stride and not axis.is_padded for axis in (pool.y, pool.x))
        plain = made == (pool.batches, pool.y.size, pool.x.size, pool.channels) and pool.limits == (-128, 127)
        if tiles and plain and 1 < pool.y.kernel * pool.x.kernel <= MAX_POOLED:
            conv.pool_over(pool.y.kernel, pool.x.kernel)
            graph.absorb(conv, pool)

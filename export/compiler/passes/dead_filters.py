"""Remove int8 channels that never change, or that nothing reads. Weight decay leaves many."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

import numpy as np

from export.compiler.fixed_point import Rescale
from export.compiler.graph import Graph, Node
from export.compiler.ops.convolution import Convolution
from export.compiler.ops.pooling import Pool

WORD = 4  # the kernels like channels in fours

Bounds = tuple[np.ndarray, np.ndarray]  # the least and greatest value of each channel


class Chain(NamedTuple):
    """One layer makes channels, some treat each by itself, and one mixes them."""

    maker: Convolution
    between: list[Convolution | Pool]
    mixer: Convolution


def remove_dead_filters(graph: Graph) -> None:
    chains = list(_chains(graph))
    while sum(map(_prune, chains)):  # a layer with fewer filters may read fewer channels
        pass


def _is_int8(node: Node | None) -> TypeGuard[Convolution]:
    return isinstance(node, Convolution) and node.is_int8


def _keeps_channels_apart(node: Node | None) -> TypeGuard[Convolution | Pool]:
    return isinstance(node, Pool) or (_is_int8(node) and node.is_depthwise and node.groups > 1)


def _chains(graph: Graph) -> Iterator[Chain]:
    readers = graph.only_readers()
    for maker in graph.nodes:
        if not (_is_int8(maker) and maker.groups == 1):
            continue
        between: list[Convolution | Pool] = []
        node, count = readers.get(maker.output), maker.filters
        while _keeps_channels_apart(node) and node.channels == count:
            between.append(node)
            node = readers.get(node.output)
        if _is_int8(node) and node.groups == 1 and node.channels % count == 0:  # a multiple after flattening
            yield Chain(maker, between, node)


def _bounds(node: Convolution | Pool, bounds: Bounds) -> Bounds:
    if isinstance(node, Convolution):
        sums = node.sums_between(*bounds)
        wraps = np.abs(sums).max(0) << node.rescale.shift.clip(0) >= 2**31
        low, high = (node.rescale.apply(one) + node.output_zero for one in sums)
        bounds = np.where(wraps, -128, low), np.where(wraps, 127, high)
    return bounds[0].clip(*node.limits), bounds[1].clip(*node.limits)


def _prune(chain: Chain) -> int:
    """The number of channels removed."""
    maker, between, mixer = chain
    count, bounds = maker.filters, (np.full(maker.channels, -128), np.full(maker.channels, 127))
    for node in (maker, *between):
        bounds = _bounds(node, bounds)
    level = bounds[0] - mixer.input_zero
    weights = mixer.weights.reshape(mixer.filters, -1, count)
    constant = (bounds[0] == bounds[1]) & ((level == 0) | (not mixer.is_padded))
    live = weights.any((0, 1)) & ~constant
    live[np.flatnonzero(~live)[: -live.sum() % WORD if live.any() else WORD]] = True
    if live.all():
        return 0
    mixer.bias = (mixer.bias + weights[..., ~live].sum(1, np.int64) @ level[~live]).astype(np.int32)
    mixer.weights = weights[..., live].reshape(*mixer.weights.shape[:3], -1)
    for node in (maker, *between):
        _keep(node, live)
    return int((~live).sum())


def _keep(node: Convolution | Pool, channels: np.ndarray) -> None:
    count = int(channels.sum())
    node.output.size = node.output.size // len(channels) * count
    if isinstance(node, Pool):
        node.channels = count
    else:
        node.weights, node.bias = node.weights[channels], node.bias[channels]
        node.rescale = Rescale(*(part[channels] for part in node.rescale))
        node.groups = 1 if node.groups == 1 else count

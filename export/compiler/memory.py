"""Plan one arena for all tensors. A layer's output may overlap an input that it is the last to read."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from export.compiler.graph import Graph, Node, Tensor

ALIGNMENT = 4
BEAM = 48  # partial plans that are kept, for a graph of up to...
SMALL = 150  # ...this many tensors; a larger one gets fewer


class Plan(NamedTuple):
    size: int
    offsets: dict[Tensor, int]


class Clash(NamedTuple):
    """Of a tensor with one that is in use at the same time: its offset less the other's may not lie between these."""

    low: int
    high: int
    but_for_zero: bool = False

    def forbids(self, distance: int) -> bool:
        return self.low < distance < self.high and not (self.but_for_zero and distance == 0)

    def mirrored(self) -> Clash:
        return Clash(-self.high, -self.low, self.but_for_zero)


Clashes = dict[Tensor, dict[Tensor, Clash]]


def plan(graph: Graph) -> Plan:
    clashes = _clashes(graph)
    orders = list(clashes)[::-1], sorted(clashes, key=lambda one: -one.nbytes)
    return min((_search(order, clashes) for order in orders), key=lambda one: one.size)


def aligned(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT


def live_tensors(graph: Graph) -> list[list[Tensor]]:
    """Those in use while each node runs, but for its scratch; and last, the outputs."""
    last = {one: step for step, node in enumerate(graph.nodes) for one in (node.output, *node.inputs)}
    last |= dict.fromkeys(graph.outputs, len(graph.nodes))
    live = [graph.inputs]
    for step, made in enumerate([*([node.output] for node in graph.nodes), []]):
        live.append([one for one in live[-1] if last.get(one, -1) >= step] + made)
    return live[1:]


def least_bytes(node: Node, live: list[Tensor], later: list[Tensor]) -> int:
    """That any plan needs while a node with one input runs."""
    (source,), total = node.inputs, sum(one.nbytes for one in (*live, *node.scratch.values()))
    if source in later or (lead := node.lead(source)) is None:
        return total
    return total - min(source.nbytes, max(0, node.output.nbytes - lead))


def _clashes(graph: Graph) -> Clashes:
    """Its keys are all the arena's tensors, in the order of their first use."""
    clashes: Clashes = {}

    def start(tensors: list[Tensor]) -> None:
        for place, tensor in enumerate(tensors):
            if tensor not in clashes:
                clashes[tensor] = {one: Clash(-aligned(tensor.nbytes), aligned(one.nbytes)) for one in tensors[:place]}

    start(graph.inputs)
    for node, (live, later) in zip(graph.nodes, pairwise(live_tensors(graph)), strict=True):
        start([*live, *node.scratch.values()])
        for source in set(node.inputs).intersection(live).difference(later):
            clash, lead = clashes[node.output][source], node.lead(source)
            low = clash.low if lead is None else max(clash.low, -aligned(lead))
            clashes[node.output][source] = Clash(low, clash.high, node.in_place(source))
    for tensor, others in list(clashes.items()):
        for other, clash in others.items():
            clashes[other][tensor] = clash.mirrored()
    return clashes


class Partial(NamedTuple):
    size: int
    open: dict[Tensor, int]  # the offsets of placed tensors that clash with unplaced ones
    history: tuple  # (the last offset, the history before it)


def _search(order: list[Tensor], clashes: Clashes) -> Plan:
    """A beam search, which places the tensors in this order."""
    width = max(2, min(BEAM, BEAM * SMALL**2 // len(order) ** 2))
    turns = {tensor: turn for turn, tensor in enumerate(order)}
    closes = {tensor: max(map(turns.__getitem__, clashes[tensor]), default=0) for tensor in order}
    beam = [Partial(0, {}, ())]
    for turn, tensor in enumerate(order):
        best: dict[tuple[int, ...], Partial] = {}
        for partial in beam:
            for offset in _offsets(clashes[tensor], partial.open):
                size = max(partial.size, offset + aligned(tensor.nbytes))
                still = {one: at for one, at in (*partial.open.items(), (tensor, offset)) if closes[one] > turn}
                if (key := tuple(still.values())) not in best or size < best[key].size:
                    best[key] = Partial(size, still, (offset, partial.history))
        beam = heapq.nsmallest(width, best.values(), key=lambda one: (one.size, sum(one.open.values())))
    history, offsets = beam[0].history, {}
    for tensor in reversed(order):
        offsets[tensor], history = history
    return Plan(beam[0].size, offsets)


def _offsets(clashes: dict[Tensor, Clash], placed: dict[Tensor, int]) -> Iterator[int]:
    """Those worth trying: the bottom, beside a placed tensor, or leaving room below for an unplaced one."""
    near = [(placed[other], clash) for other, clash in clashes.items() if other in placed]
    tried = {0, *(clash.high for other, clash in clashes.items() if other not in placed)}
    tried |= {at + distance for at, clash in near for distance in (clash.low, 0, clash.high)}
    return (one for one in sorted(tried) if one >= 0 and not any(clash.forbids(one - at) for at, clash in near))

"""Plan one arena for all tensors. A layer's output may overlap an input that it is the last to read."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

from export.compiler.graph import Graph, Node, Tensor

ALIGNMENT = 4
BEAM, TRIES = 48, 12  # partial plans that are kept, and offsets that each tries
SMALL = 150  # tensors; with more, the beam narrows, until each tensor just takes the lowest gap


class Plan(NamedTuple):
    size: int
    offsets: dict[Tensor, int]


class Clash(NamedTuple):
    """Of a tensor with one that is in use at the same time: its offset less the other's may not lie between these."""

    low: int
    high: int
    but_for_zero: bool = False

    @property
    def ranges(self) -> list[tuple[int, int]]:
        return [(self.low, 0), (0, self.high)] if self.but_for_zero else [(self.low, self.high)]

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
    if not (width := min(BEAM, BEAM * SMALL**3 // len(order) ** 3)):
        return _first_fit(order, clashes)
    turns = {tensor: turn for turn, tensor in enumerate(order)}
    closes = {tensor: max(map(turns.__getitem__, clashes[tensor]), default=0) for tensor in order}
    beam = [Partial(0, {}, ())]
    for turn, tensor in enumerate(order):
        best: dict[tuple[int, ...], Partial] = {}
        for partial in beam:
            for offset in islice(_offsets(clashes[tensor], partial.open), TRIES):
                size = max(partial.size, offset + aligned(tensor.nbytes))
                still = {one: at for one, at in (*partial.open.items(), (tensor, offset)) if closes[one] > turn}
                if (key := tuple(still.values())) not in best or size < best[key].size:
                    best[key] = Partial(size, still, (offset, partial.history))
        beam = heapq.nsmallest(width, best.values(), key=lambda one: (one.size, sum(one.open.values())))
    history, offsets = beam[0].history, {}
    for tensor in reversed(order):
        offsets[tensor], history = history
    return Plan(beam[0].size, offsets)


def _first_fit(order: list[Tensor], clashes: Clashes) -> Plan:
    offsets: dict[Tensor, int] = {}
    for tensor in order:
        offsets[tensor] = next(_offsets(clashes[tensor], offsets))
    return Plan(max(at + aligned(one.nbytes) for one, at in offsets.items()), offsets)


def _offsets(clashes: dict[Tensor, Clash], placed: dict[Tensor, int]) -> Iterator[int]:
    """Those worth trying, ascending: the bottom, beside a placed tensor, or leaving room below for an unplaced one."""
    barred = sorted(
        (placed[one] + low, placed[one] + high)
        for one, clash in clashes.items()
        if one in placed
        for low, high in clash.ranges
    )
    room = (clash.high for one, clash in clashes.items() if one not in placed)
    passed, free_from = 0, 0
    for offset in sorted({0, *room, *chain.from_iterable(barred)}):
        while passed < len(barred) and barred[passed][0] < offset:
            passed, free_from = passed + 1, max(free_from, barred[passed][1])
        if offset >= free_from:
            yield offset

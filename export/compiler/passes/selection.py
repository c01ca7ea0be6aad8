"""Give each int8 convolution the fastest kernel that is exact for it."""

from __future__ import annotations

from collections import Counter
from dataclasses import fields

from export.compiler import memory
from export.compiler.graph import Graph, Node
from export.compiler.kernels.matrix import BLOCK
from export.compiler.kernels.patches import PatchConvolution, SinglePatch, TwoPatches
from export.compiler.kernels.planes import PlanarDepthwise
from export.compiler.kernels.rows import LongRow
from export.compiler.kernels.winograd import Winograd
from export.compiler.ops.convolution import Convolution

KERNELS = (TwoPatches, LongRow, SinglePatch, PlanarDepthwise)  # the first that suits; or else the plain kernel stays
SMALL_MODEL, MAX_BYTE_COST = 2**16, 48  # in a model with fewer bytes of weights, each byte of code matters more
MAX_GROWTH = 4 / 3  # of the arena, for Winograd's kernel...
MAX_COST = 0.85  # ...where it takes at most this share of a layer's cycles


def choose_kernels(graph: Graph) -> None:
    convolutions = [node for node in graph.nodes if isinstance(node, Convolution)]
    uses = Counter(node.weights.tobytes() for node in convolutions)
    byte_cost = min(MAX_BYTE_COST, (SMALL_MODEL / (1 + sum(map(len, uses)))) ** 2)
    faster: dict[Node, Node] = {}
    for node in filter(lambda one: one.is_int8, convolutions):
        node.byte_cost = byte_cost
        # The first kernel stores each filter with its bias and scale, so layers could not share their weights.
        kernels = KERNELS[1:] if uses[node.weights.tobytes()] > 1 else KERNELS
        faster[node] = next((kernel(**vars(node)) for kernel in kernels if kernel.suits(node)), node)
    graph.nodes = [faster.get(node, node) for node in graph.nodes]


def trade_memory_for_speed(graph: Graph) -> None:
    """Winograd's kernel gets some of the RAM that overlapping saved: never more than an interpreter's tensors take."""
    if not any(map(Winograd.suits, graph.nodes)):
        return
    live = memory.live_tensors(graph)
    limit = min(max(sum(one.nbytes for one in tensors) for tensors in live), MAX_GROWTH * memory.plan(graph).size)
    for step, node in enumerate(graph.nodes):
        if isinstance(node, PatchConvolution) and Winograd.suits(node):
            common = {one.name: getattr(node, one.name) for one in fields(Convolution)}
            for passes in range(1, node.filters // BLOCK + 1):
                at_once = BLOCK * -(-node.filters // (BLOCK * passes))
                faster = Winograd(**common, pools=node.pool_size > 1, at_once=at_once)
                if faster.cost <= MAX_COST and memory.least_bytes(faster, live[step], live[step + 1]) <= limit:
                    graph.nodes[step] = faster
                    break

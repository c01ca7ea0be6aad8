"""Give each int8 convolution the fastest kernel that is exact for it."""

from __future__ import annotations

from export.compiler.graph import Graph, Node
from export.compiler.kernels.patches import SinglePatch, TwoPatches
from export.compiler.kernels.planes import PlanarDepthwise
from export.compiler.ops.convolution import Convolution

KERNELS = (TwoPatches, SinglePatch, PlanarDepthwise)  # the first that suits; or else the plain kernel stays


def choose_kernels(graph: Graph) -> None:
    graph.nodes = list(map(_fastest, graph.nodes))


def _fastest(node: Node) -> Node:
    if isinstance(node, Convolution) and node.is_int8:
        for kernel in KERNELS:
            if kernel.suits(node):
                return kernel(**vars(node))
    return node

"""Any function of one 8-bit value is a table of 256 answers."""

from __future__ import annotations

import numpy as np

from export.compiler.elementwise import Elementwise
from export.compiler.formulas import every_value, lookup
from export.compiler.graph import Graph, Node, Tensor

WORTH_A_TABLE = 128  # values; for fewer, computing them costs little time and less flash


def _table_of(node: Node) -> tuple[Tensor, np.ndarray] | None:
    """The one 8-bit input that a node's answers depend on, and the answer for each of its values."""
    if not isinstance(node, Elementwise) or not node.formula.can_evaluate or node.output.dtype.itemsize > 1:
        return None
    varying = {one for one in node.inputs if one.data is None or one.size > 1}
    if len(varying) != 1 or (source := varying.pop()).dtype.itemsize > 1 or source.size != node.output.size:
        return None
    values = (every_value(source.dtype) if one is source else one.data for one in node.inputs)
    return source, node.formula.evaluate(*map(np.asarray, values)).astype(node.output.dtype)


def _set_table(node: Elementwise, source: Tensor, table: np.ndarray) -> None:
    node.inputs, node.formula, node.loops = [source], lookup(table, source.dtype), node.flat_loops(source.size)


def tabulate(graph: Graph) -> None:
    for node in graph.nodes:
        rescales = isinstance(node, Elementwise) and "rescale" in node.formula.functions
        if rescales and node.output.size >= WORTH_A_TABLE and (found := _table_of(node)):
            assert isinstance(node, Elementwise)
            _set_table(node, *found)


def fuse_tables(graph: Graph) -> None:
    for first, second in graph.links():
        if (inner := _table_of(first)) and (outer := _table_of(second)):
            assert isinstance(second, Elementwise)
            graph.merge(first, second)
            _set_table(second, inner[0], outer[1][inner[1].astype(int) - np.iinfo(first.output.dtype).min])


def drop_identities(graph: Graph) -> None:
    """Such as scaling pixels to 0..1, which changes the scale and no stored value."""
    same: dict[Tensor, Tensor] = {}
    for node in list(graph.nodes):
        node.inputs = [same.get(one, one) for one in node.inputs]
        if (found := _table_of(node)) and np.array_equal(found[1], every_value(found[0].dtype)):
            same[node.output] = found[0]
            graph.nodes.remove(node)
    graph.outputs = [same.get(one, one) for one in graph.outputs]

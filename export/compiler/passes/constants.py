"""Work that depends on no input is done when compiling."""

from __future__ import annotations

from export.compiler.graph import Node


def folded(node: Node) -> bool:
    """Make the node's output a constant, if it can be worked out now. Later ops may need it as one, for weights."""
    inputs = [one.data for one in node.inputs if one.data is not None]
    if len(inputs) < len(node.inputs) or (values := node.evaluate(*inputs)) is None:
        return False
    node.output.data = values.astype(node.output.dtype)
    return True

"""What the passes work on. A tensor is a flat buffer, and each node knows its own shapes, so reshaping is free."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from catalogue.runtime.errors import WorkError


class Unsupported(WorkError):
    """The file may be whole, but can't be compiled. The message is a clause that says why."""


@dataclass(eq=False)
class Tensor:
    dtype: np.dtype
    size: int
    data: np.ndarray | None = None  # of a constant

    @classmethod
    def of(cls, dtype: str, size: int) -> Tensor:
        return cls(np.dtype(dtype), size)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(eq=False)
class Node:
    """A layer, which becomes one C function."""

    template: ClassVar[str]
    inputs: list[Tensor]
    output: Tensor
    ops: list[str] = field(default_factory=list, kw_only=True)  # those of the file that it computes
    scratch: dict[str, Tensor] = field(default_factory=dict, kw_only=True)
    byte_cost: float = field(default=1.0, kw_only=True)  # the cycles that a byte more of code must save

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray | None:
        """The output for these inputs, if the compiler can work it out itself."""
        return None

    def lead(self, tensor: Tensor) -> int | None:
        """The output may overlap this input if it starts at least so many bytes before it."""
        return None

    def in_place(self, tensor: Tensor) -> bool:
        """Whether the output may start just where this input does."""
        return self.lead(tensor) == 0


class Layout(NamedTuple):
    """What the caller needs to know of an input or an output."""

    shape: tuple[int, ...]
    scale: float | None
    zero_point: int


@dataclass
class Graph:
    nodes: list[Node]  # in the order that they run
    inputs: list[Tensor]
    outputs: list[Tensor]
    layouts: list[Layout]  # of the inputs, then the outputs

    def only_readers(self) -> dict[Tensor, Node]:
        """For each tensor that one node reads, and the caller doesn't, that node."""
        readers = defaultdict(set)
        for node in self.nodes:
            for tensor in node.inputs:
                readers[tensor].add(node)
        return {one: nodes.pop() for one, nodes in readers.items() if len(nodes) == 1 and one not in self.outputs}

    def links(self) -> Iterator[tuple[Node, Node]]:
        """Each node whose output only one other reads, with that one. The caller may merge the first into it."""
        readers = self.only_readers()
        return ((node, readers[node.output]) for node in list(self.nodes) if node.output in readers)

    def merge(self, first: Node, into: Node) -> None:
        """Drop a node whose work its only reader has taken over."""
        into.inputs, into.ops = first.inputs, first.ops + into.ops
        self.nodes.remove(first)

    def absorb(self, node: Node, reader: Node) -> None:
        """Drop the only reader of a node that has taken over its work."""
        node.output, node.ops = reader.output, node.ops + reader.ops
        self.nodes.remove(reader)

"""A folder in the TU format -> many small graphs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..adjacency import normalised_adjacency
from ..arrays import check_size
from ..errors import InputError, reading
from ..samples import Graphs, Samples, unlabelled
from ..scaling import Scaling
from . import Encoder, TimedStep

MAX_DEGREE = 8  # higher degrees share one feature


@dataclass
class Collection:
    """The nodes of all graphs, sorted by graph."""

    graph: np.ndarray
    edges: np.ndarray
    weights: np.ndarray
    types: np.ndarray  # [nodes, columns of labels]
    attributes: np.ndarray


def find(folder: Path, part: str) -> Path | None:
    files = (path for path in sorted(folder.glob("*")) if not path.name.startswith("."))
    return next((path for path in files if path.name.lower().endswith(f"_{part}.txt")), None)


def read_part(folder: Path, part: str, rows: int | None = None, whole: bool = True) -> np.ndarray:
    """The [rows, columns] numbers in one of the folder's files."""
    path = find(folder, part)
    if path is None:
        raise InputError(f"{folder} has no NAME_{part}.txt, which the TU format needs.")
    with reading(path, "Correct that row: it must hold numbers with commas between."):
        check_size(path, 4 * path.stat().st_size)
        lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        if not lines:
            raise InputError(f"{path} is empty. Copy it again.")
        values = np.loadtxt(lines, np.int64 if whole else np.float64, delimiter=",", comments=None, ndmin=2)
    if rows not in (None, len(values)):
        raise InputError(f"{path} has {len(values)} rows where {rows} are needed. Is a file cut off?")
    return values


def read(folder: Path) -> Collection:
    graph = np.unique(read_part(folder, "graph_indicator")[:, 0], return_inverse=True)[1]
    count = len(graph)
    edges = read_part(folder, "a") - 1
    bad = ((edges < 0) | (edges >= count)).any(1) | (edges.shape[1] != 2)
    bad = bad if bad.any() else graph[edges[:, 0]] != graph[edges[:, 1]]
    if bad.any():
        raise InputError(
            f"{find(folder, 'a')}, row {bad.argmax() + 1}: an edge must join two nodes (1 to {count}) "
            "of one graph. Correct or remove it."
        )
    types = read_part(folder, "node_labels", count) if find(folder, "node_labels") else np.zeros((count, 1), int)
    attributes = np.zeros((count, 0))
    if find(folder, "node_attributes"):
        attributes = read_part(folder, "node_attributes", count, whole=False)
    order = np.argsort(graph, kind="stable")
    adjacency = normalised_adjacency(np.argsort(order)[edges], count)
    return Collection(graph[order], *adjacency, types[order], attributes[order])


def normalising(sample: Samples) -> TimedStep:
    graph = next(sample.calls())

    def normalise() -> Samples:
        normalised_adjacency(graph["edges"], len(graph["features"]))
        return sample

    return "normalise the adjacency", normalise


@dataclass
class GraphEncoder(Encoder):
    format = "graphs"
    nested = {"scaling": Scaling}

    types: list[list[int]]  # the known values in each column of node labels
    scaling: Scaling  # of the attributes

    def encode(self, graphs: Collection, labels: np.ndarray) -> Graphs:
        """Features are a node's labels, its degree (which Â hides) and its attributes."""
        if graphs.attributes.shape[1] != len(self.scaling.mean):
            raise InputError(f"The model needs {len(self.scaling.mean)} node attributes, unlike these graphs'.")
        if graphs.types.shape[1] < len(self.types):
            raise InputError(f"The model needs {len(self.types)} columns of node labels; these graphs have fewer.")
        degree = np.bincount(graphs.edges[:, 1]) - 1
        features = [
            *(column[:, None] == np.array(known) for column, known in zip(graphs.types.T, self.types)),
            np.minimum(degree, MAX_DEGREE)[:, None] == np.arange(MAX_DEGREE + 1),
            self.scaling.apply(graphs.attributes),
        ]
        nodes = np.searchsorted(graphs.graph, np.arange(len(labels) + 1))
        edges = np.searchsorted(graphs.edges[:, 1], nodes)
        return Graphs(
            features=np.hstack(features).astype(np.float32),
            edges=(graphs.edges - nodes[graphs.graph[graphs.edges[:, 1:]]]).astype(np.int32),
            weights=graphs.weights,
            spans=np.stack([nodes[:-1], nodes[1:], edges[:-1], edges[1:]], 1),
            labels=labels,
        )

    def load(self, path: Path, sheet: str | None = None) -> tuple[Graphs, list[str]]:
        graphs = read(path)
        count = graphs.graph[-1] + 1
        return self.encode(graphs, unlabelled(count)), [f"{path} graph {index + 1}" for index in range(count)]

    def timed_step(self, sample: Samples) -> TimedStep:
        return normalising(sample)


ENCODER = GraphEncoder

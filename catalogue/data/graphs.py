"""Graphs: a label for each node of one graph, or for each of many graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from catalogue.data.kind import Inputs, Kind, Sparse
from catalogue.data.scaling import fit_scaling
from catalogue.runtime.samples import Encoder, Samples, unlabelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SPARSE = 0.1  # the share of non-zero features below which they are kept sparse


def is_sparse(features: np.ndarray) -> bool:
    return bool(np.count_nonzero(features) < SPARSE * features.size)


def fit_features(train: np.ndarray) -> Encoder:
    """Dense features are standardised. Sparse ones are only scaled, so that their zeros stay zeros."""
    if not is_sparse(train):
        return {**fit_scaling(train), "unit_rows": False}
    largest = np.nan_to_num(np.abs(train)).max(0)
    scale = np.where(largest > 0, largest, 1)
    return {
        "mean": [0.0] * len(scale),
        "scale": scale.tolist(),
        "unit_rows": bool(np.isin(train, (0, 1)).all()),
    }


def _draw(axes: Axes, edges: np.ndarray, nodes: np.ndarray) -> None:
    """The nodes on a circle, with the edges among them."""
    angles = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
    ends = np.searchsorted(nodes, edges[np.isin(edges, nodes).all(1)]).T
    axes.plot(np.cos(angles)[ends], np.sin(angles)[ends], color="0.6", linewidth=0.6)
    axes.scatter(np.cos(angles), np.sin(angles), s=8, zorder=3)


class NodeLabels(Kind):
    name = "nodes"
    usual = ("logistic", "mlp", "gcn")
    stacks = False
    full_batch = True

    def __init__(self) -> None:
        self._inputs: WeakKeyDictionary[Samples, Inputs] = WeakKeyDictionary()

    def batch(self, samples: Samples, indices: np.ndarray) -> tuple[Inputs, np.ndarray]:
        """The whole graph, with labels for the chosen nodes only."""
        if samples not in self._inputs:
            inputs: Inputs = next(samples.calls())
            if is_sparse(features := inputs["features"]):
                inputs["features"] = Sparse(np.argwhere(features), features[features != 0], np.array(features.shape))
            self._inputs[samples] = inputs
        labels = unlabelled(len(samples))
        labels[indices] = samples.labels[indices]
        return self._inputs[samples], labels

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        edges = sample.arrays["edges"]
        _draw(axes, edges, np.unique(edges[edges[:, 1] == sample.arrays["rows"][0], 0])[:40])


class GraphLabels(Kind):
    name = "graphs"
    usual = ("gcn",)
    stacks = False

    def batch(self, samples: Samples, indices: np.ndarray) -> tuple[Inputs, np.ndarray]:
        """The graphs side by side as one, with the graph that each node belongs to."""
        graphs = list(samples.take(indices).calls())
        sizes = [len(graph["features"]) for graph in graphs]
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        inputs = {
            "features": np.concatenate([graph["features"] for graph in graphs]),
            "edges": np.concatenate([graph["edges"] + start for graph, start in zip(graphs, starts, strict=False)]),
            "weights": np.concatenate([graph["weights"] for graph in graphs]),
            "graph_ids": np.repeat(np.arange(len(graphs), dtype=np.int32), sizes),
            "graph_sizes": np.array(sizes, np.float32),
        }
        return inputs, samples.labels[indices]

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        graph = next(sample.calls())
        _draw(axes, graph["edges"], np.arange(min(len(graph["features"]), 60)))


NODES, GRAPHS = NodeLabels(), GraphLabels()

"""Many small graphs, with a label for each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from catalogue.kinds import Inputs, Kind
from catalogue.runtime.samples import Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw(axes: Axes, edges: np.ndarray, nodes: np.ndarray) -> None:
    """The nodes on a circle, with the edges among them."""
    angles = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
    ends = np.searchsorted(nodes, edges[np.isin(edges, nodes).all(1)]).T
    axes.plot(np.cos(angles)[ends], np.sin(angles)[ends], color="0.6", linewidth=0.6)
    axes.scatter(np.cos(angles), np.sin(angles), s=8, zorder=3)


class GraphLabels(Kind):
    name = "graphs"
    usual = ("gcn",)
    stacks = False

    def batch(self, samples: Samples, indices: np.ndarray) -> Inputs:
        """The graphs side by side as one, with the graph that each node belongs to."""
        graphs = list(samples.take(indices).calls())
        sizes = [len(graph["features"]) for graph in graphs]
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        return {
            "features": np.concatenate([graph["features"] for graph in graphs]),
            "edges": np.concatenate([graph["edges"] + start for graph, start in zip(graphs, starts, strict=False)]),
            "weights": np.concatenate([graph["weights"] for graph in graphs]),
            "graph_ids": np.repeat(np.arange(len(graphs), dtype=np.int32), sizes),
            "graph_sizes": np.array(sizes, np.float32),
        }

    def preview(self, axes: Axes, sample: Samples) -> None:
        graph = next(sample.calls())
        draw(axes, graph["edges"], np.arange(min(len(graph["features"]), 60)))


KIND = GraphLabels()

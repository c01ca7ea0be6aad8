"""One graph, with a label for each node."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from catalogue.kinds import Inputs, Kind, Sparse
from catalogue.kinds.graphs import draw
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.samples import Rows, Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SPARSE = 0.1  # the share of non-zero features below which they are kept sparse


def is_sparse(features: np.ndarray) -> bool:
    return bool(np.count_nonzero(features) < SPARSE * features.size)


class NodeLabels(Kind):
    name = "nodes"
    usual = ("logistic", "mlp", "gcn")
    stacks = False
    full_batch = True
    simpler = "tables"
    hint = " For a graph, name the folder with nodes.csv and edges.csv."

    def __init__(self) -> None:
        self._inputs: WeakKeyDictionary[Samples, Inputs] = WeakKeyDictionary()

    def batch(self, samples: Samples, indices: np.ndarray) -> Inputs:
        if samples not in self._inputs:
            inputs: Inputs = next(samples.calls())
            if is_sparse(features := inputs["features"]):
                inputs["features"] = Sparse(np.argwhere(features), features[features != 0], np.array(features.shape))
            self._inputs[samples] = inputs
        return self._inputs[samples]

    def simplified(self, samples: Samples, encoder: Any) -> tuple[Samples, Encoder]:
        return Rows(x=samples.values, labels=samples.labels), replace(encoder, edges=False)

    def preview(self, axes: Axes, sample: Samples) -> None:
        edges = sample.arrays["edges"]
        draw(axes, edges, np.unique(edges[edges[:, 1] == sample.arrays["rows"][0], 0])[:40])


KIND = NodeLabels()

"""Inputs that come from no one's data, for self-tests and for timing files that came without any."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .adjacency import normalised_adjacency
from .model import Model
from .samples import Graphs, Inputs, Nodes, Rows, Samples, unlabelled


def made_up(model: Model, pixels: bool, count: int = 4, shape: Sequence[int] = ()) -> Samples:
    """Seeded noise in the shapes that the model takes. `shape` is that of an encoded sample, for its adapter."""
    random = np.random.default_rng(0)

    def rows(shape: Sequence[int]) -> Rows:
        shape = (count, *shape)
        x = random.integers(0, 256, shape, np.uint8) if pixels else random.standard_normal(shape, np.float32)
        return Rows(x=x, labels=unlabelled(count))

    if model.adapter.feed:
        return rows(shape)
    if len(model.inputs) > 1 and model.inputs.keys() != {"features", "edges", "weights"}:
        noise = {name: random.random((count, *one["shape"]), np.float32) for name, one in model.inputs.items()}
        return Inputs(**noise, labels=unlabelled(count))
    if "edges" not in model.inputs:
        own = model.inputs["x"]["shape"].tolist()
        return rows(own[1:] if own[:1] == [1] else own)
    features = random.random((count, model.inputs["features"]["shape"][1]), np.float32)
    edges, weights = normalised_adjacency(random.integers(0, count, (count, 2)), count)
    graph = {"features": features, "edges": edges, "weights": weights}
    if model.output["shape_signature"][0] == -1:
        return Nodes(**graph, rows=np.arange(count), labels=unlabelled(count))
    return Graphs(**graph, spans=np.array([[0, count, 0, len(edges)]]), labels=unlabelled(1))

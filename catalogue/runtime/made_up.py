"""Inputs that come from no one's data, for self-tests and for timing files that came without any."""

from __future__ import annotations

import numpy as np

from .adjacency import normalised_adjacency
from .model import Model
from .samples import Graphs, Nodes, Rows, Samples, unlabelled


def made_up(model: Model, pixels: bool, count: int = 4) -> Samples:
    """Seeded noise in the shapes that the model takes."""
    random = np.random.default_rng(0)
    if "edges" not in model.inputs:
        shape = (count, *next(iter(model.inputs.values()))["shape"][1:])
        x = random.integers(0, 256, shape, np.uint8) if pixels else random.standard_normal(shape, np.float32)
        return Rows(x=x, labels=unlabelled(count))
    features = random.random((count, model.inputs["features"]["shape"][1]), np.float32)
    edges, weights = normalised_adjacency(random.integers(0, count, (count, 2)), count)
    graph = {"features": features, "edges": edges, "weights": weights}
    if model.output["shape_signature"][0] == -1:
        return Nodes(**graph, rows=np.arange(count), labels=unlabelled(count))
    return Graphs(**graph, spans=np.array([[0, count, 0, len(edges)]]), labels=unlabelled(1))

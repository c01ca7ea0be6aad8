"""The normalised adjacency matrix of a graph, as an edge list."""

from __future__ import annotations

import numpy as np


def normalised_adjacency(
    edges: np.ndarray, nodes: int | None = None, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Â = D^-1/2 (A + I) D^-1/2, as int32 (source, target) pairs and their float32 weights.

    `edges` is an [edges, 2] list when `nodes` is given, and otherwise a dense [nodes, nodes] matrix.
    The graph is undirected: an edge that is repeated, or listed both ways, counts once with its largest
    weight. Every node gets one loop of weight 1, whether or not it had one.

    >>> normalised_adjacency(np.array([[0, 1]]), nodes=3)[1]
    array([0.5, 0.5, 0.5, 0.5, 1. ], dtype=float32)
    """
    edges = np.asarray(edges)
    if nodes is None:
        if edges.ndim != 2 or edges.shape[0] != edges.shape[1]:
            raise ValueError("An adjacency matrix is square. For an edge list, give `nodes` too.")
        nodes, weights, edges = len(edges), edges[edges != 0], np.argwhere(edges != 0)
    source, target = edges.reshape(-1, 2).astype(np.int64).T
    weights = np.ones(len(source)) if weights is None else np.asarray(weights, np.float64)
    if len(source) and (edges.min() < 0 or edges.max() >= nodes or not (weights >= 0).all()):
        raise ValueError(f"Edges must join nodes 0 to {nodes - 1}, with weights of 0 or more.")

    real = (source != target) & (weights > 0)
    source, target, weights = source[real], target[real], weights[real]
    keys = np.concatenate([target * nodes + source, source * nodes + target, np.arange(nodes) * (nodes + 1)])
    keys, entry = np.unique(keys, return_inverse=True)
    merged = np.zeros(len(keys))
    np.maximum.at(merged, entry, np.concatenate([weights, weights, np.ones(nodes)]))
    target, source = np.divmod(keys, nodes)
    scale = np.bincount(target, merged, nodes) ** -0.5
    return np.stack([source, target], 1).astype(np.int32), (merged * scale[source] * scale[target]).astype(np.float32)

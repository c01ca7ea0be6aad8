"""Our own Keras layers. They use `keras.ops` alone; importing them imports Keras."""

from catalogue.layers.attention import Positions, SelfAttention
from catalogue.layers.embedding import PiecewiseLinearEmbedding
from catalogue.layers.graph import GCNLayer, GraphReadout, GridGraph, SwapAxes
from catalogue.layers.statistics import WindowStatistics
from catalogue.runtime.adjacency import normalised_adjacency

__all__ = [
    "GCNLayer",
    "GraphReadout",
    "GridGraph",
    "PiecewiseLinearEmbedding",
    "Positions",
    "SelfAttention",
    "SwapAxes",
    "WindowStatistics",
    "normalised_adjacency",
]

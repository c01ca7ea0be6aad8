"""Layers for graphs given as edge lists."""

from __future__ import annotations

from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.runtime.adjacency import normalised_adjacency

ops = keras.ops
serializable = keras.saving.register_keras_serializable("catalogue")


def _multiply(sources: Any, targets: Any, weights: Any, x: Any, rows: Any) -> Any:
    """A sparse matrix times `x`, by gather and segment sum: both are deterministic on a GPU, and built in."""
    weights = ops.reshape(ops.cast(weights, x.dtype), (-1, *[1] * (len(x.shape) - 1)))
    return ops.segment_sum(ops.take(x, sources, axis=0) * weights, targets, num_segments=rows)


@serializable
class GCNLayer(keras.Layer):
    """A graph convolution: `activation(Â X W + b)`.

    It is called on `[features, edges, weights]`: X of shape [nodes, ..., inputs], dense or (with two axes)
    sparse, and Â from `normalised_adjacency` as [edges, 2] and [edges]. It gives [nodes, ..., units].
    `dropout` applies to X, and `l2` adds `l2 / 2 * sum(W ** 2)` to the loss.

    >>> edges, weights = normalised_adjacency(np.array([[0, 1], [1, 2]]), nodes=3)
    >>> tuple(GCNLayer(4)([np.ones((3, 5), "float32"), edges, weights]).shape)
    (3, 4)
    """

    def __init__(
        self, units: int, activation: str | None = None, dropout: float = 0.0, l2: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.dropout, self.l2 = units, dropout, l2
        self.activation = keras.activations.get(activation)
        self.seeds = keras.random.SeedGenerator() if dropout else None

    def build(self, shapes: Any) -> None:
        penalty = keras.regularizers.L2(self.l2 / 2) if self.l2 else None
        self.kernel = self.add_weight((shapes[0][-1], self.units), "glorot_uniform", regularizer=penalty, name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, inputs: Any, training: bool = False) -> Any:
        x, edges, weights = inputs
        nodes = ops.shape(x)[0]

        def drop(values: Any) -> Any:
            return keras.random.dropout(values, self.dropout, seed=self.seeds) if training and self.dropout else values

        def spread(values: Any) -> Any:
            return _multiply(edges[:, 0], edges[:, 1], weights, values, nodes)

        if hasattr(x, "indices"):  # sparse; TensorFlow calls the non-zeros `values`, and JAX `data`
            places, values = x.indices, x.values if hasattr(x, "values") else x.data
            if training and self.dropout:  # leaving the dropped ones out saves most of the work
                kept = ops.nonzero(keras.random.uniform(ops.shape(values), seed=self.seeds) >= self.dropout)[0]
                places, values = ops.take(places, kept, axis=0), ops.take(values, kept) / (1 - self.dropout)
            x = spread(_multiply(places[:, 1], places[:, 0], values, ops.convert_to_tensor(self.kernel), nodes))
        elif x.shape[-1] < self.units:  # send the narrower side along the edges
            x = ops.matmul(spread(drop(x)), self.kernel)
        else:
            x = spread(ops.matmul(drop(x), self.kernel))
        return self.activation(x + self.bias)

    def compute_output_shape(self, shapes: Any) -> tuple[int | None, ...]:
        return (*shapes[0][:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {
            **super().get_config(),
            "units": self.units,
            "activation": activation,
            "dropout": self.dropout,
            "l2": self.l2,
        }


@serializable
class GraphReadout(keras.Layer):
    """`[features, graph_ids, graph_sizes]` -> each graph's mean features, and the log of its summed ones."""

    def call(self, inputs: Any) -> Any:
        x, graph_ids, sizes = inputs
        sums = ops.segment_sum(ops.cast(x, "float32"), graph_ids, num_segments=ops.shape(sizes)[0])
        means = sums / ops.expand_dims(ops.cast(sizes, "float32"), 1)
        return ops.cast(ops.concatenate([means, ops.log(1 + ops.relu(sums))], axis=1), x.dtype)

    def compute_output_shape(self, shapes: Any) -> tuple[int | None, ...]:
        return (shapes[2][0], 2 * shapes[0][1])


@serializable
class SwapAxes(keras.Layer):
    """[a, b, features] -> [b, a, features]"""

    def call(self, x: Any) -> Any:
        return ops.transpose(x, (1, 0, 2))


@serializable
class GridGraph(keras.Layer):
    """[images, rows, columns, features] -> the inputs of a `GCNLayer`, each cell joined to its four neighbours."""

    def call(self, x: Any) -> Any:
        _, rows, columns, features = x.shape
        cells = np.arange(rows * columns).reshape(rows, columns)
        pairs = [np.stack([grid[:-1].ravel(), grid[1:].ravel()], 1) for grid in (cells, cells.T)]
        edges, weights = normalised_adjacency(np.concatenate(pairs), cells.size)
        nodes = ops.transpose(ops.reshape(x, (-1, cells.size, features)), (1, 0, 2))
        return [nodes, ops.convert_to_tensor(edges), ops.convert_to_tensor(weights)]

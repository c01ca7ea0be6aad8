"""A Keras model with its adapter built in, so that its files take encoded samples and give our outputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.runtime.adapter import Adapter, Feed, Readout
from export.compression.graph import functional, successors

layers = keras.layers


def wrapped(model: keras.Model, adapter: Adapter, shape: tuple[int, ...]) -> keras.Model:
    """`shape` is that of an encoded sample."""
    feed = adapter.feed or Feed.identity(shape[-1])
    matrix, offsets = np.zeros((shape[-1], len(feed.offsets))), np.array(feed.offsets)
    matrix[feed.sources, feed.targets] = feed.gains
    in_place = not feed.channels_first and feed.shape in ([], [*shape[:-1], len(offsets)])
    head = _linear_head(model, len(shape)) if in_place else []
    matrix, offsets = _folded(head, matrix, offsets, len(shape))

    inputs = keras.Input(shape, name="x")
    x = _linear(inputs, matrix, offsets)
    if not in_place:
        x = keras.ops.reshape(keras.ops.moveaxis(x, -1, 1) if feed.channels_first else x, (-1, *feed.shape))
    if head:
        rest = {one: layers.Activation(getattr(one, "activation", "linear")) for one in head}
        skipped = {one: lambda x, activation=activation, **_: activation(x) for one, activation in rest.items()}
        outputs = functional(model)._run_through_graph(x, lambda layer: skipped.get(layer, layer))
    else:
        outputs = model(x)
    return keras.Model(inputs, _read(keras.tree.flatten(outputs)[adapter.output], adapter.readout))


def _linear_head(model: Any, rank: int) -> list[Any]:
    """The first layers, as far as they are a linear map of the last axis.

    Folded into the feed, they spare int8 a tensor in the data's own units, where an income would erase a 0/1 column.
    """
    graph = functional(model)
    if not hasattr(graph, "_nodes_by_depth"):  # a subclass of Model
        return []
    after, head = successors(graph), []
    layer = after.get(graph.inputs[0]._keras_history.operation)
    while type(layer) in (layers.Rescaling, layers.Dropout, layers.GaussianNoise) or _is_norm(layer, rank):
        head.append(layer)
        layer = after.get(layer)
    return [*head, layer] if rank == 1 and type(layer) is layers.Dense else head


def _is_norm(layer: Any, rank: int) -> bool:
    if type(layer) not in (layers.Normalization, layers.BatchNormalization):
        return False
    return set(np.ravel(layer.axis or -1)) <= {-1, rank}


def _folded(head: list[Any], matrix: np.ndarray, offsets: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The map followed by those layers, found from what they make of zeros and of each channel alone."""
    points = np.vstack([offsets, matrix + offsets])
    for layer in head:
        if type(layer) is layers.Dense:
            points = points @ np.asarray(layer.kernel) + (np.asarray(layer.bias) if layer.use_bias else 0)
        else:
            x = points.reshape(len(points), *[1] * (rank - 1), -1).astype(np.float32)
            points = np.asarray(layer(x), float).reshape(len(points), -1)
    return (points[1:] - points[0], points[0]) if head else (matrix, offsets)


def _linear(x: Any, matrix: np.ndarray, offsets: np.ndarray) -> Any:
    if np.array_equal(matrix != 0, np.eye(len(matrix))):
        return _scaled(x, matrix.diagonal(), offsets)
    layer = layers.Conv2D(len(offsets), 1) if len(x.shape) == 4 else layers.Dense(len(offsets))
    x = layer(x)
    layer.set_weights([matrix.reshape(layer.kernel.shape), offsets])
    return x


def _scaled(x: Any, gains: np.ndarray, offsets: np.ndarray) -> Any:
    """With no op that changes nothing, and with single numbers where they serve: the converter folds those away."""

    def constant(values: np.ndarray) -> Any:
        return float(values[0]) if np.allclose(values, values[0], 1e-6, 0) else values.astype(np.float32)

    x = x if np.allclose(gains, 1, 1e-6, 0) else keras.ops.multiply(x, constant(gains))
    return x if np.abs(offsets).max() < 1e-7 else keras.ops.add(x, constant(offsets))


def _read(x: Any, readout: Readout) -> Any:
    x = x if len(x.shape) == 2 else keras.ops.reshape(x, (-1, int(np.prod(x.shape[1:]))))
    gains, offsets = np.broadcast_arrays(readout.gains, readout.offsets)
    x = _linear(x, gains[None], offsets) if len(gains) > x.shape[1] else _scaled(x, gains, offsets)
    return layers.Softmax()(x) if readout.softmax else layers.Identity()(x)

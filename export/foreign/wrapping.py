"""A Keras model with its adapter built in, as far as int8 can bear that."""

from __future__ import annotations

from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.runtime.adapter import Adapter, Feed, Readout

RAW = 10  # a mean above this tells of values in the data's own units
FAR = 2.0**40  # a step over which float32 gives any gain exactly


def outer_feed(model: keras.Model, feed: Feed, shape: tuple[int, ...]) -> Feed | None:
    """For columns and readings: the feed and the model's own normalisation, to be done in float before the file.

    In int8, an income would erase a 0/1 column, and one large gain would coarsen all others.
    None where a dense layer takes raw values: then it is better to fold the feed into that layer.
    """
    scalers, dense = _head(model, feed, shape)
    zero, far = _through(scalers, np.outer([0, FAR], np.ones(len(feed.offsets))), len(shape))
    outer = feed.scaled((far - zero) / FAR, zero)
    is_raw = np.abs(outer.offsets).max() > RAW and not any(_is_norm(one, len(shape)) for one in scalers)
    return None if dense and is_raw else outer


def wrapped(model: keras.Model, adapter: Adapter, shape: tuple[int, ...], fed: bool = False) -> keras.Model:
    """It gives our outputs. It takes encoded samples of this shape, or if they are `fed`, what `outer_feed` makes."""
    feed = adapter.feed or Feed.identity(shape[-1])
    head, dense = _head(model, feed, shape)
    for own in (model, *getattr(getattr(model, "_functional", model), "operations", [])):
        own.name = f"own_{own.name}"  # Keras would give the layers that we add the same default names
    x = inputs = keras.Input(feed.shape if fed else shape, name="x")
    if not fed:
        head, matrix = head + dense, np.zeros((shape[-1], len(feed.offsets)))
        matrix[feed.sources, feed.targets] = feed.gains
        zero, *units = _through(head, np.vstack([0 * matrix[:1], matrix]) + feed.offsets, len(shape))
        x = _linear(x, np.array(units) - zero, zero)
        if _rearranges(feed, shape):
            x = keras.ops.reshape(keras.ops.moveaxis(x, -1, 1) if feed.channels_first else x, (-1, *feed.shape))
    if head:
        rest = {one: keras.layers.Activation(getattr(one, "activation", "linear")) for one in head}
        skipped = {one: lambda x, activation=activation, **_: activation(x) for one, activation in rest.items()}
        outputs = getattr(model, "_functional", model)._run_through_graph(x, lambda layer: skipped.get(layer, layer))
    else:
        outputs = model(x)
    return keras.Model(inputs, _read(keras.tree.flatten(outputs)[adapter.output], adapter.readout))


def _rearranges(feed: Feed, shape: tuple[int, ...]) -> bool:
    return feed.channels_first or feed.shape not in ([], [*shape[:-1], len(feed.offsets)])


def _head(model: Any, feed: Feed, shape: tuple[int, ...]) -> tuple[list[Any], list[Any]]:
    """The first layers, as far as they only scale the feed's channels; and a dense layer after them, if any."""
    from export.compression.graph import functional, successors  # it imports Keras

    graph = functional(model)
    if _rearranges(feed, shape) or not hasattr(graph, "_nodes_by_depth"):  # a subclass of Model has no graph
        return [], []
    after, scalers = successors(graph), []
    layer = after.get(graph.inputs[0]._keras_history.operation)
    while type(layer) in (keras.layers.Rescaling, keras.layers.Dropout, keras.layers.GaussianNoise) or _is_norm(
        layer, len(shape)
    ):
        scalers.append(layer)
        layer = after.get(layer)
    return scalers, [layer] if len(shape) == 1 and type(layer) is keras.layers.Dense else []


def _is_norm(layer: Any, rank: int) -> bool:
    if type(layer) not in (keras.layers.Normalization, keras.layers.BatchNormalization):
        return False
    return set(np.ravel(layer.axis or -1)) <= {-1, rank}


def _through(head: list[Any], points: np.ndarray, rank: int) -> np.ndarray:
    """What those layers make of [points, channels], but for a dense layer's activation."""
    for layer in head:
        if type(layer) is keras.layers.Dense:
            points = points @ np.asarray(layer.kernel) + (np.asarray(layer.bias) if layer.use_bias else 0)
        else:
            x = points.reshape(len(points), *[1] * (rank - 1), -1).astype(np.float32)
            points = np.asarray(layer(x), float).reshape(len(points), -1)
    return points


def _linear(x: Any, matrix: np.ndarray, offsets: np.ndarray) -> Any:
    if np.array_equal(matrix != 0, np.eye(len(matrix))):
        return _scaled(x, matrix.diagonal(), offsets)
    layer = keras.layers.Conv2D(len(offsets), 1) if len(x.shape) == 4 else keras.layers.Dense(len(offsets))
    x = layer(x)
    layer.set_weights([matrix.reshape(layer.kernel.shape), offsets])
    return x


def _scaled(x: Any, gains: np.ndarray, offsets: np.ndarray) -> Any:
    """With no op that changes nothing, and with single numbers where they serve: the converter folds those away."""

    def constant(values: np.ndarray) -> Any:
        return float(values[0]) if np.allclose(values, values[0], 1e-4, 0) else values.astype(np.float32)

    x = x if np.allclose(gains, 1, 1e-6, 0) else keras.ops.multiply(x, constant(gains))
    return x if np.abs(offsets).max() < 1e-7 else keras.ops.add(x, constant(offsets))


def _read(x: Any, readout: Readout) -> Any:
    x = x if len(x.shape) == 2 else keras.ops.reshape(x, (-1, int(np.prod(x.shape[1:]))))
    gains, offsets = np.broadcast_arrays(readout.gains, readout.offsets)
    x = _linear(x, gains[None], offsets) if len(gains) > x.shape[1] else _scaled(x, gains, offsets)
    return keras.layers.Softmax()(x) if readout.softmax else keras.layers.Identity()(x)

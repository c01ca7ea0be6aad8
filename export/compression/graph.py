"""Reading and rewriting the graph of a Keras 3 model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from catalogue.backend import keras

layers = keras.layers
LINEAR = (layers.Dense, layers.Conv1D, layers.Conv2D, layers.DepthwiseConv2D)
RELUS = {None: "relu", 6: "relu6"}  # by their largest value


def functional(model: keras.Model) -> keras.Model:
    return model._functional if isinstance(model, keras.Sequential) else model


def rewrite(model: keras.Model, changes: Mapping[Any, Callable[..., Any]], first: Any = None) -> keras.Model:
    """The same graph with some layers replaced, and optionally one more after the input. The rest are shared."""
    x = keras.Input(model.inputs[0].shape[1:], name="x")
    return keras.Model(x, model._run_through_graph(first(x) if first else x, lambda layer: changes.get(layer, layer)))


def watch(model: keras.Model, x: np.ndarray, see: Callable[[Any, Any], None]) -> None:
    """Run a batch, and call `see(layer, output)` for every layer."""

    def operation(layer: Any) -> Any:
        def call(*inputs: Any, **options: Any) -> Any:
            see(layer, output := layer(*inputs, **options))
            return output

        return call

    model._run_through_graph(keras.ops.convert_to_tensor(x), operation)


def successors(model: keras.Model) -> dict[Any, Any]:
    """For each layer whose output goes to one other layer alone, that layer. Layers used twice are left out."""
    readers, calls = defaultdict(list), defaultdict(list)
    for nodes in model._nodes_by_depth.values():
        for node in nodes:
            calls[node.operation].append(node)
            for tensor in node.input_tensors:
                readers[tensor._keras_history.operation].append(node.operation)
    return {
        layer: reader
        for layer, (reader, *others) in readers.items()
        if not others and len(calls[layer]) == len(calls[reader]) == 1
    }


def is_constrained(layer: Any) -> bool:
    """Folding, pruning or clustering could break a constraint, so such a layer stays as it is, and learns under it."""
    return any(weight.constraint is not None for weight in layer.weights)


def is_linear(layer: Any) -> bool:
    channels_last = getattr(layer, "data_format", "channels_last") == "channels_last"
    return type(layer) in LINEAR and channels_last and not is_constrained(layer)


def relu_name(layer: Any) -> str | None:
    """The name of the activation, if this layer is one that runtimes fuse into the op before it."""
    if type(layer) is layers.ReLU and not (layer.negative_slope or layer.threshold):
        return RELUS.get(layer.max_value)
    if type(layer) is layers.Activation and layer.activation.__name__ in RELUS.values():
        return layer.activation.__name__
    return None


def fuse(model: keras.Model) -> keras.Model:
    """The model as a runtime sees it: batch norm and ReLU are part of the linear layer before them."""
    after, changes = successors(model), {}
    for layer in filter(is_linear, model.layers):
        if layer.activation is not keras.activations.linear:
            continue
        kernel, *rest = layer.get_weights()
        shape = layer.output.shape
        bias = rest[0] if rest else np.zeros(shape[-1], np.float32)
        following: Any = after.get(layer)
        folds = type(following) is layers.BatchNormalization and not is_constrained(following)
        if folds and following.axis in (-1, len(shape) - 1):
            kernel, bias = _fold(kernel, bias, following)
            changes[following], following = _same, after.get(following)
        while type(following) is layers.MaxPooling2D:  # it gives the same before ReLU as after
            following = after.get(following)
        if activation := relu_name(following):
            changes[following] = _same
        changes[layer] = fused = type(layer).from_config(
            layer.get_config() | {"use_bias": True, "activation": activation, "trainable": True}
        )
        fused.build(layer.input.shape)
        fused.set_weights([kernel, bias])
    return rewrite(model, changes)


def _fold(kernel: np.ndarray, bias: np.ndarray, norm: Any) -> tuple[np.ndarray, np.ndarray]:
    gain = (norm.gamma.numpy() if norm.scale else 1) / np.sqrt(norm.moving_variance.numpy() + norm.epsilon)
    bias = (bias - norm.moving_mean.numpy()) * gain + (norm.beta.numpy() if norm.center else 0)
    return (kernel.reshape(-1, len(gain)) * gain).reshape(kernel.shape), bias  # a depthwise kernel's too


def _same(x: Any, **_: Any) -> Any:
    return x

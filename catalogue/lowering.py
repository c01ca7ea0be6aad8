"""A Keras model -> a SavedModel of ops that the converter turns into built-in ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from catalogue.backend import keras, tf
from catalogue.training.kernels import overridden


def is_plain_lstm(layer: Any) -> bool:
    """Whether the converter's fused op computes this layer, given no mask."""
    return (
        type(layer) is keras.layers.LSTM
        and layer.activation is keras.activations.tanh
        and layer.recurrent_activation is keras.activations.sigmoid
        and layer.use_bias
        and not (layer.go_backwards or layer.return_state or layer.stateful)
        and not isinstance(layer.input, list | tuple)
    )


def is_masked(layer: Any) -> bool:
    """Whether a layer of a functional model gets a mask, with its input or as an argument."""
    inputs = keras.tree.flatten(layer.input)
    return any(one.dtype == "bool" or getattr(one, "_keras_mask", None) is not None for one in inputs)


def dropout_cells(model: keras.Model) -> list[Any]:
    """The model's recurrent cells that have dropout."""
    from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell

    cells = (layer for layer in model._flatten_layers() if isinstance(layer, DropoutRNNCell))
    return [cell for cell in cells if cell.dropout or cell.recurrent_dropout]


def _fused_lstm(
    layer: Any, weights: list[Any], sequences: Any, initial_state: Any = None, mask: Any = None, training: bool = False
) -> Any:
    """An LSTM's `call` in the form that the converter fuses. Keras's own becomes a loop, which crashes it in int8."""
    if mask is not None or initial_state is not None or sequences.shape[0] != 1:
        return type(layer).call(layer, sequences, initial_state, mask, training)

    def lstm(inputs: Any, h: Any, c: Any, kernel: Any, recurrent_kernel: Any, bias: Any) -> Any:
        # The converter goes by the attributes and replaces this body, so only its shapes matter.
        gates = tf.einsum("bti,ig->btg", inputs, kernel) + (h @ recurrent_kernel + bias)[:, None]
        outputs = gates[..., : h.shape[1]] + c[:, None]
        return outputs[:, -1], outputs, outputs[:, -1], outputs[:, -1], tf.constant(0.0)

    attributes = {"api_implements": f"lstm_{layer.name}", "api_preferred_device": "CPU"}
    fused = tf.function(lstm, experimental_attributes=attributes | {"time_major": False, "go_backwards": False})
    state = tf.zeros((1, layer.units))
    return fused(sequences, state, state, *map(tf.constant, weights))[1 if layer.return_sequences else 0]


def _backward_loop(layer: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
    """Unrolled, Keras zeroes a backward layer's outputs by the mask in forward order. So reverse both beforehand."""
    sequences, mask = tf.nest.map_structure(lambda x: x if x is None else tf.reverse(x, [1]), (sequences, mask))
    with overridden(layer, go_backwards=False):
        return type(layer).inner_loop(layer, sequences, initial_state, mask, training)


def _graph_layers(model: keras.Model) -> Iterator[Any]:
    """Its layers, and those of the functional and sequential models among them."""
    for layer in model.layers:
        yield from _graph_layers(layer) if isinstance(layer, keras.Model) and hasattr(layer, "inputs") else [layer]


def lower(model: keras.Model) -> keras.Model:
    """Fuse the model's plain LSTMs and unroll its other recurrent layers. After this it is fit only for `save`."""
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.RNN) and not layer.unroll:
            layer.unroll = True
            if layer.go_backwards and layer.zero_output_for_mask:
                layer.inner_loop = partial(_backward_loop, layer)
    for cell in dropout_cells(model):  # or its seed would be a variable of the file
        cell.dropout = cell.recurrent_dropout = 0.0
    for layer in filter(is_plain_lstm, _graph_layers(model)):
        layer.call = partial(_fused_lstm, layer, layer.get_weights())
    return model


def missing_ops(error: Exception) -> list[str]:
    """The TensorFlow ops for which, by its error, the converter found no built-in op."""
    return sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))


def save(model: Any, folder: Path, output_name: str) -> None:
    """The signature takes one sample as `x`, or one graph of any size, and has one output."""
    if len(model.inputs) == 1:
        specs = {"x": tf.TensorSpec((1, *model.inputs[0].shape[1:]), name="x")}
    else:
        graph = {name: model.input[name] for name in ("features", "edges", "weights")}
        specs = {name: tf.TensorSpec(one.shape, one.dtype, name) for name, one in graph.items()}

    def serve(**inputs: Any) -> dict[str, Any]:
        if len(model.inputs) > len(inputs):  # a model that reads out batches of graphs gets a batch of one
            nodes = tf.shape(inputs["features"])[:1]
            inputs |= {"graph_ids": tf.zeros(nodes, tf.int32), "graph_sizes": tf.cast(nodes, tf.float32)}
        return {output_name: model(inputs.get("x", inputs), training=False)}

    function = tf.function(serve, autograph=False).get_concrete_function(**specs)
    module = tf.Module()
    module.used = list(function.variables)
    draft = folder.with_suffix(".draft")
    try:
        tf.saved_model.save(module, str(draft), signatures=function)
    except tf.errors.OpError as error:  # TensorFlow's own form of a failed write
        cause = error.message.rpartition("; ")[2].partition(" [")[0]
        raise OSError(f"Can't write the converter's files: {cause}") from error
    draft.rename(folder)

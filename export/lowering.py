"""A Keras model -> a SavedModel of ops that the converter turns into built-in ones."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from catalogue.backend import keras, tf


class FusedLSTM(keras.Layer):
    """An LSTM in the form that the converter fuses. Keras's own becomes a loop, which crashes it in int8."""

    def __init__(self, lstm: keras.layers.LSTM) -> None:
        super().__init__(name=lstm.name)
        self.lstm, self.values = lstm, lstm.get_weights()
        self.built = True

    @staticmethod
    def fits(layer: Any) -> bool:
        return (
            type(layer) is keras.layers.LSTM
            and layer.activation is keras.activations.tanh
            and layer.recurrent_activation is keras.activations.sigmoid
            and layer.use_bias
            and not (layer.go_backwards or layer.return_state or layer.stateful)
            and not isinstance(layer.input, list | tuple)
        )

    def call(self, x: Any) -> Any:
        def lstm(inputs: Any, h: Any, c: Any, kernel: Any, recurrent_kernel: Any, bias: Any) -> Any:
            # The converter goes by the attributes and replaces this body, so only its shapes matter.
            gates = tf.einsum("bti,ig->btg", inputs, kernel) + (h @ recurrent_kernel + bias)[:, None]
            outputs = gates[..., : h.shape[1]] + c[:, None]
            return outputs[:, -1], outputs, outputs[:, -1], outputs[:, -1], tf.constant(0.0)

        attributes = {"api_implements": f"lstm_{self.name}", "api_preferred_device": "CPU"}
        fused = tf.function(lstm, experimental_attributes=attributes | {"time_major": False, "go_backwards": False})
        state = tf.zeros((1, self.lstm.units))
        outputs = fused(x, state, state, *map(tf.constant, self.values))
        return outputs[1 if self.lstm.return_sequences else 0]

    def compute_output_spec(self, x: Any) -> Any:
        return self.lstm.compute_output_spec(x)


def lower(model: keras.Model) -> keras.Model:
    """A twin with the same weights, with LSTMs fused and other recurrent layers unrolled."""

    def call(layer: Any, *inputs: Any, **options: Any) -> Any:
        return layer(*inputs) if isinstance(layer, FusedLSTM) else layer(*inputs, **options)

    def fuse(layer: Any) -> Any:
        return FusedLSTM(layer) if FusedLSTM.fits(layer) else layer

    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.RNN):
            layer.unroll = True
    if not any(map(FusedLSTM.fits, model.layers)):
        return model
    options = {} if isinstance(model, keras.Sequential) else {"call_function": call}
    return keras.models.clone_model(model, clone_function=fuse, **options)


def save(model: Any, folder: Path) -> None:
    """The signature takes one sample as `x`, or one graph of any size, and gives `probabilities`."""
    if len(model.inputs) == 1:
        specs = {"x": tf.TensorSpec((1, *model.inputs[0].shape[1:]), name="x")}
    else:
        graph = {name: model.input[name] for name in ("features", "edges", "weights")}
        specs = {name: tf.TensorSpec(one.shape, one.dtype, name) for name, one in graph.items()}

    def serve(**inputs: Any) -> dict[str, Any]:
        if len(model.inputs) > len(inputs):  # a model that reads out batches of graphs gets a batch of one
            nodes = tf.shape(inputs["features"])[:1]
            inputs |= {"graph_ids": tf.zeros(nodes, tf.int32), "graph_sizes": tf.cast(nodes, tf.float32)}
        return {"probabilities": model(inputs.get("x", inputs), training=False)}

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

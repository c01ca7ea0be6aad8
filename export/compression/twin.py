"""Keras 2 twins of a model's layers, since tensorflow-model-optimization takes nothing else.

The twins stand in the model's own graph, so the layers that have none, such as a user's, work and learn as before.
"""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf
import tf_keras

from catalogue.lowering import is_plain_lstm
from export.compression.graph import is_constrained, is_linear

# The options that mean the same in both versions. Activations are passed as functions.
OPTIONS = (
    *("name", "units", "filters", "kernel_size", "strides", "padding", "dilation_rate", "groups"),
    *("depth_multiplier", "use_bias", "return_sequences", "dropout", "recurrent_dropout", "zero_output_for_mask"),
)


def has_twin(layer: Any) -> bool:
    return is_linear(layer) or (is_plain_lstm(layer) and not is_constrained(layer))


def twin_of(layer: Any) -> tf_keras.Sequential:
    """A Keras 2 model of this one layer, with a copy of its weights."""
    config = {name: value for name, value in layer.get_config().items() if name in OPTIONS}
    if is_linear(layer):
        config["activation"] = layer.activation
    twin = holding(getattr(tf_keras.layers, type(layer).__name__)(**config), layer.input.shape)
    twin.set_weights(layer.get_weights())
    return twin


def holding(layer: tf_keras.layers.Layer, shape: tuple[int | None, ...]) -> tf_keras.Sequential:
    return tf_keras.Sequential([tf_keras.Input(shape[1:]), layer])


class Keras2Layer(keras.Layer):
    """Lets a Keras 2 model run and learn inside a Keras 3 one, in place of `layer`."""

    def __init__(self, layer: keras.Layer, twin: tf_keras.Sequential) -> None:
        super().__init__()
        self.run, self.shape = twin.layers[-1].__call__, twin.output_shape
        self.shared = [keras.Variable(weight, name="twin") for weight in twin.trainable_weights]
        self.recurrent = isinstance(layer, keras.layers.RNN)
        self.supports_masking, self.compute_mask = layer.supports_masking, layer.compute_mask
        self.built = True

    def call(self, x: Any, training: bool = False, mask: Any = None) -> Any:
        options = {"mask": mask} if self.recurrent and mask is not None else {}
        # Both versions keep a mask on the tensor itself. Copies have none, so Keras 3 alone passes masks on.
        return tf.identity(self.run(tf.identity(x), training=bool(training), **options))

    def compute_output_shape(self, _: Any) -> tuple[int | None, ...]:
        return self.shape

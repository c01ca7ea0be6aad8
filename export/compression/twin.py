"""Keras 2 twins of a model's layers, since tensorflow-model-optimization takes nothing else.

The twins stand in the model's own graph, so the layers that have none, such as a user's, work and learn as before.
"""

from __future__ import annotations

from typing import Any

import keras
import tf_keras

from export.compression.graph import is_linear
from export.lowering import FusedLSTM

# The options that mean the same in both versions. Activations are passed as functions.
OPTIONS = (
    *("name", "units", "filters", "kernel_size", "strides", "padding", "dilation_rate", "groups"),
    *("depth_multiplier", "use_bias", "return_sequences", "dropout", "recurrent_dropout"),
)


def has_twin(layer: Any) -> bool:
    return is_linear(layer) or FusedLSTM.fits(layer)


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


class Guest(keras.Layer):
    """Lets a Keras 2 model run and learn inside a Keras 3 one."""

    def __init__(self, twin: tf_keras.Sequential) -> None:
        super().__init__()
        self.run, self.shape = twin.layers[-1].__call__, twin.output_shape
        self.shared = [keras.Variable(weight, name="twin") for weight in twin.trainable_weights]
        self.built = True

    def call(self, x: Any, training: bool = False) -> Any:
        return self.run(x, training=bool(training))

    def compute_output_shape(self, _: Any) -> tuple[int | None, ...]:
        return self.shape

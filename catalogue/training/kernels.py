"""The same arithmetic as some Keras layers, on TensorFlow's fused CPU kernels. Used for training only."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf


class _Fused(keras.Layer):
    """Computes with the weights of `layer`."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(name=layer.name)
        self.layer = layer
        self.built = True

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.layer.compute_output_shape(input_shape)


class _BatchNorm(_Fused):
    def call(self, x: Any) -> Any:
        norm, channels = self.layer, x.shape[-1]
        extra = -channels % 8  # oneDNN is five times slower on channels that don't fill its vectors

        def padded(values: Any) -> Any:
            return tf.pad(values, [(0, 0)] * (len(values.shape) - 1) + [(0, extra)]) if extra else values

        results = tf.compat.v1.nn.fused_batch_norm(
            *map(padded, (x, norm.gamma.value, norm.beta.value)), epsilon=norm.epsilon
        )
        y, mean, variance = (tf.split(one, [channels, extra], -1)[0] if extra else one for one in results)
        count = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
        variance *= (count - 1) / count  # Keras tracks the biased variance
        for average, value in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
            average.assign(average.value * norm.momentum + value * (1 - norm.momentum))
        return y


class _Conv(_Fused):
    def call(self, x: Any) -> Any:
        conv = self.layer
        return conv.activation(tf.nn.bias_add(conv.convolution_op(x, conv.kernel), conv.bias.value))


def _faster(layer: Any) -> Any:
    if type(layer) is keras.layers.BatchNormalization:
        plain = layer.trainable and layer.center and layer.scale and layer.axis == -1
        return _BatchNorm(layer) if plain and len(layer.input.shape) == 4 else layer
    if type(layer) is keras.layers.Conv2D and layer.use_bias and layer.data_format == "channels_last":
        return layer if layer.activity_regularizer else _Conv(layer)
    return layer


def with_fused_kernels(model: keras.Model) -> keras.Model:
    """A twin that shares the model's weights."""

    def call(layer: Any, *inputs: Any, **options: Any) -> Any:
        return layer(*inputs) if isinstance(layer, _Fused) else layer(*inputs, **options)

    if all(_faster(layer) is layer for layer in model.layers):
        return model
    if isinstance(model, keras.Sequential):
        return keras.models.clone_model(model, clone_function=_faster)
    return keras.models.clone_model(model, clone_function=_faster, call_function=call)

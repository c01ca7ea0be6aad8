"""The same arithmetic as some Keras layers, on TensorFlow's fused CPU kernels. Used for training only.

Only a layer's `call` is replaced, so Keras still decides its `training` flag, its mask and its regularisers.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from catalogue.backend import keras, tf


@contextmanager
def overridden(layer: keras.Layer, **attributes: Any) -> Iterator[None]:
    """Replace some of a layer's attributes or methods inside the block, unseen by Keras's tracking."""
    own = vars(layer)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(before)


def _batch_norm(norm: Any, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
    if not (training and norm.trainable) or mask is not None or len(inputs.shape) != 4:
        return type(norm).call(norm, inputs, training, mask)
    channels = inputs.shape[-1]
    extra = -channels % 8  # oneDNN is five times slower on channels that don't fill its vectors

    def padded(values: Any) -> Any:
        return tf.pad(values, [(0, 0)] * (len(values.shape) - 1) + [(0, extra)]) if extra else values

    results = tf.compat.v1.nn.fused_batch_norm(
        *map(padded, (inputs, norm.gamma.value, norm.beta.value)), epsilon=norm.epsilon
    )
    y, mean, variance = (tf.split(one, [channels, extra], -1)[0] if extra else one for one in results)
    count = tf.cast(tf.size(inputs) // channels, tf.float32)
    variance *= (count - 1) / count  # Keras tracks the biased variance
    for average, value in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
        average.assign(average.value * norm.momentum + value * (1 - norm.momentum))
    return y


def _conv(conv: Any, inputs: Any) -> Any:
    return conv.activation(tf.nn.bias_add(conv.convolution_op(inputs, conv.kernel), conv.bias.value))


def _fused_call(layer: Any) -> Any:
    if layer.compute_dtype != "float32":
        return None
    if type(layer) is keras.layers.BatchNormalization:
        plain = layer.center and layer.scale and layer.axis in (-1, 3) and not (layer.renorm or layer.synchronized)
        return _batch_norm if plain else None
    if type(layer) is keras.layers.Conv2D and layer.use_bias and layer.data_format == "channels_last":
        return _conv
    return None


@contextmanager
def fused_kernels(model: keras.Model) -> Iterator[None]:
    """Inside the block, the model's layers, nested ones too, use the fused kernels."""
    with ExitStack() as stack:
        for layer in model._flatten_layers():
            if call := _fused_call(layer):
                stack.enter_context(overridden(layer, call=partial(call, layer)))
        yield

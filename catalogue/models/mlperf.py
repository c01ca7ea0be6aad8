"""Two reference models of MLPerf Tiny (Banbury et al., 2021)."""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.models.blocks import activate, conv, drop, normalise, scaled
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

LARGEST_MAP = 48  # the first layer strides further over images with a longer side


@register(takes=("images", "recordings"), tuned=Tuning(epochs=6, batch_size=64, lr=0.01, augment=1))
def ds_cnn(task: Task, width: float = 1.0, dropout: float = 0.2) -> keras.Model:
    """Depthwise separable convolutions, made for keyword spotting (Zhang et al., 2017)."""
    inputs, x = task.inputs()
    if len(task.shape) == 2:  # time by channel, like a spectrogram
        x = keras.layers.Reshape((*task.shape, 1), name="map")(x)
    strides = tuple(2 * max(1, side // LARGEST_MAP) for side in x.shape[1:3])
    kernel = (max(10, strides[0]), max(4, strides[1]))
    x = activate(conv(x, scaled(64, width), kernel, strides, "stem"), "stem")
    for number in range(1, 5):
        x = keras.layers.DepthwiseConv2D(3, padding="same", use_bias=False, name=f"depthwise{number}")(x)
        x = activate(x, f"depthwise{number}")
        x = activate(conv(x, scaled(64, width), 1, 1, f"pointwise{number}"), f"pointwise{number}")
    x = keras.layers.GlobalAveragePooling2D(name="average")(x)
    return keras.Model(inputs, task.head(drop(x, dropout, "average")))


@register(tuned=Tuning(epochs=6, batch_size=64, lr=0.01, augment=1))
def resnet8(task: Task, width: float = 1.0, dropout: float = 0.0) -> keras.Model:
    """Three residual blocks (He et al., 2016), made for CIFAR-10."""
    inputs, x = task.inputs()
    stride = -(-max(task.shape[:2]) // LARGEST_MAP)
    x = activate(conv(x, scaled(16, width), max(3, stride), stride, "stem"), "stem")
    for number, (channels, stride) in enumerate([(16, 1), (32, 2), (64, 2)], 1):
        name, filters = f"block{number}", scaled(channels, width)
        y = activate(conv(x, filters, 3, stride, f"{name}_conv1"), f"{name}_conv1")
        y = normalise(conv(y, filters, 3, 1, f"{name}_conv2"), f"{name}_conv2")
        if stride > 1:
            x = conv(x, filters, 1, stride, f"{name}_shortcut", use_bias=True)
        x = activate(keras.layers.Add(name=f"{name}_sum")([x, y]), name, batch_norm=False)
    x = keras.layers.GlobalAveragePooling2D(name="average")(x)
    return keras.Model(inputs, task.head(drop(x, dropout, "average")))

"""Networks for recordings."""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.models.blocks import MOMENTUM, activate, conv, dense_stack, drop, scaled
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

SHORT = 16  # steps; no need to pool below this


@register(takes=["recordings"], tuned=Tuning(epochs=15, min_steps=1500, batch_size=64, lr=0.01, augment=1))
def cnn1d(task: Task, width: float = 1.0, dropout: float = 0.1) -> keras.Model:
    """Convolutions along time, then each filter's mean and peak."""
    layers = keras.layers
    inputs, x = task.inputs()
    # As a map one row high: runtimes have only 2-D kernels, and would reshape around every layer.
    x = layers.Reshape((1, *task.shape), name="row")(x)
    for number, (filters, kernel) in enumerate([(24, 9), (32, 7), (48, 5)], 1):
        stride = 1 if x.shape[2] < 2 * SHORT else max(2, x.shape[2] // 128)
        x = conv(x, scaled(filters, width), (1, max(kernel, stride)), (1, stride), f"conv{number}")
        x = activate(x, f"conv{number}")
    pools = [
        layers.AveragePooling2D(x.shape[1:3], name="mean"),
        layers.MaxPooling2D(x.shape[1:3], name="peak"),
    ]
    x = layers.Flatten(name="flatten")(layers.Concatenate(name="pooled")([pool(x) for pool in pools]))
    return keras.Model(inputs, task.head(drop(x, dropout, "pooled")))


@register(takes=["recordings"], tuned=Tuning(epochs=20, min_steps=1500, batch_size=64, lr=0.005, augment=1))
def stats_mlp(task: Task, width: float = 1.0, bands: int = 12, dropout: float = 0.2) -> keras.Model:
    """Window statistics and a spectrum, computed in the graph, before a small dense net."""
    from catalogue.layers import WindowStatistics

    inputs, x = task.inputs()
    x = WindowStatistics(bands, name="statistics")(x)
    # A large epsilon, or features that hardly vary would be magnified, and their int8 rounding with them.
    x = keras.layers.BatchNormalization(momentum=MOMENTUM, epsilon=0.02, name="statistics_norm")(x)
    x = dense_stack(x, [scaled(64, width), scaled(32, width)], dropout, False)
    return keras.Model(inputs, task.head(x))

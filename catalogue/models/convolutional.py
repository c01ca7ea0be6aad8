"""The textbook convolutional networks, after LeCun et al. (1998)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catalogue.backend import keras
from catalogue.models.blocks import activate, conv, dense_stack, drop, flatten, normalise, weights, widened
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning


def convolutions(x: Any, widths: Sequence[int], padding: str, pool_each: bool, batch_norm: bool, **options: Any) -> Any:
    for number, width in enumerate(widths, 1):
        name = f"conv{number}"
        x = conv(x, width, 3, 1, name, padding, use_bias=not batch_norm, **options)
        x = normalise(x, name) if batch_norm else x
        if (pool_each or number == len(widths)) and min(x.shape[1:3]) >= 2:
            x = keras.layers.MaxPooling2D(name=f"{name}_pool")(x)  # the same result as after ReLU, for less work
        x = activate(x, name, batch_norm=False)
    return x


@register(tuned=Tuning(epochs=3, batch_size=96, lr=0.008, warmup=0.08, augment=0.5, muon=True, skip_below=0.25))
def cnn(
    task: Task,
    widths: tuple[int, ...] = (32, 64),
    width: float = 1.0,
    hidden: int = 128,
    dropout: float = 0.5,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
    conv_initializer: str = "glorot_uniform",
) -> keras.Model:
    """Two pooled convolutions, then a dense layer."""
    inputs, x = task.inputs()
    x = convolutions(x, widened(widths, width), "same", True, batch_norm, **weights(conv_initializer, l2))
    x = dense_stack(flatten(x), widened([hidden], width), dropout, batch_norm, **weights(initializer, l2))
    return keras.Model(inputs, task.head(x, **weights(initializer, l2)))


@register(tuned=Tuning(epochs=4, lr=0.004))
def cnn_large(
    task: Task,
    widths: tuple[int, ...] = (32, 64),
    width: float = 1.0,
    hidden: int = 128,
    dropout: float = 0.5,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
    conv_initializer: str = "glorot_uniform",
) -> keras.Model:
    """Two convolutions with one pool, then a large dense layer."""
    inputs, x = task.inputs()
    x = convolutions(x, widened(widths, width), "valid", False, batch_norm, **weights(conv_initializer, l2))
    x = dense_stack(flatten(x), widened([hidden], width), dropout, batch_norm, **weights(initializer, l2))
    return keras.Model(inputs, task.head(x, **weights(initializer, l2)))


@register(
    tuned=Tuning(
        epochs=3,
        min_steps=1500,
        batch_size=48,
        lr=0.07,
        weight_decay=0.005,
        warmup=0.04,
        label_smoothing=0,
        muon=True,
        skip_below=0.4,
    )
)
def cnn_gap(
    task: Task,
    widths: tuple[int, ...] = (32, 64),
    width: float = 1.0,
    dropout: float = 0.0,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
    conv_initializer: str = "glorot_uniform",
) -> keras.Model:
    """Two pooled convolutions, then global average pooling."""
    inputs, x = task.inputs()
    x = convolutions(x, widened(widths, width), "same", True, batch_norm, **weights(conv_initializer, l2))
    x = drop(keras.layers.GlobalAveragePooling2D(name="average")(x), dropout, "average")
    return keras.Model(inputs, task.head(x, **weights(initializer, l2)))

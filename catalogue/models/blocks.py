"""Pieces that several families share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catalogue.backend import keras

MOMENTUM = 0.9  # Keras's 0.99 leaves a short run with useless statistics


def weights(initializer: str, l2: float) -> dict[str, Any]:
    """Keyword arguments for a layer with a kernel."""
    return {
        "kernel_initializer": initializer,
        "kernel_regularizer": keras.regularizers.L2(l2) if l2 else None,
    }


def scaled(channels: int, width: float) -> int:
    """A channel count times `width`, in steps of 4, which vector kernels like."""
    if width <= 0:
        raise ValueError("width must be above 0")
    return max(4, 4 * round(channels * width / 4))


def widened(widths: Sequence[int], width: float) -> list[int]:
    """Layer sizes that the user may have spelt out, times `width`."""
    return list(widths) if width == 1 else [scaled(units, width) for units in widths]


def normalise(x: Any, name: str) -> Any:
    return keras.layers.BatchNormalization(momentum=MOMENTUM, name=f"{name}_norm")(x)


def activate(x: Any, name: str, batch_norm: bool = True) -> Any:
    return keras.layers.ReLU(name=f"{name}_relu")(normalise(x, name) if batch_norm else x)


def drop(x: Any, rate: float, name: str) -> Any:
    if not 0 <= rate < 1:
        raise ValueError("dropout must be from 0 to below 1")
    return keras.layers.Dropout(rate, name=f"{name}_dropout")(x) if rate else x


def flatten(x: Any) -> Any:
    return keras.layers.Flatten(name="flatten")(x) if len(x.shape) > 2 else x


def dense_stack(x: Any, widths: Sequence[int], dropout: float, batch_norm: bool, **options: Any) -> Any:
    for number, width in enumerate(widths, 1):
        name = f"dense{number}"
        x = keras.layers.Dense(width, use_bias=not batch_norm, name=name, **options)(x)
        x = drop(activate(x, name, batch_norm), dropout, name)
    return x


def conv(x: Any, filters: int, kernel: Any, stride: Any, name: str, padding: str = "same", **options: Any) -> Any:
    """A convolution for batch norm to follow. It pads after all where the map is smaller than the kernel."""
    if padding == "valid" and min(x.shape[1:3]) < kernel:
        padding = "same"
    return keras.layers.Conv2D(filters, kernel, stride, padding, name=name, **{"use_bias": False, **options})(x)


def as_sequence(x: Any) -> Any:
    """An image as a sequence of rows; a recording as it is."""
    return keras.layers.Reshape((x.shape[1], x.shape[2] * x.shape[3]), name="rows")(x) if len(x.shape) == 4 else x

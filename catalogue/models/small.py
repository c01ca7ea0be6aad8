"""Our own family, from a search for the most accuracy in a byte, a microsecond or a second of training.

Strided, unpadded convolutions keep the maps small, and that is what time and memory go on.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catalogue.backend import keras
from catalogue.models.blocks import activate, conv, dense_stack, drop, flatten, scaled
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

LARGEST_SIDE = 40  # larger images are first halved by extra convolutions
SMALLEST_SIDE = 20  # smaller ones are not strided by the first
LONG = Tuning(epochs=30, min_steps=1500, lr=0.02, weight_decay=0.06, betas=(0.9, 0.97), muon=True, skip_below=0.1)


class Stage(NamedTuple):
    channels: int
    kernel: int = 3
    stride: int = 1
    pool: bool = False
    padding: str = "valid"


def features(x: Any, stages: Sequence[Stage], width: float) -> Any:
    first, extra = stages[0], 0
    while min(x.shape[1:3]) > LARGEST_SIDE:
        extra += 1
        x = activate(conv(x, scaled(8, width), 3, 2, f"halve{extra}"), f"halve{extra}")
    if min(x.shape[1:3]) < SMALLEST_SIDE:
        stages = [first._replace(kernel=3, stride=1, padding="same"), *stages[1:]]
    for number, stage in enumerate(stages, 1):
        name = f"conv{number}"
        x = conv(x, scaled(stage.channels, width), stage.kernel, stage.stride, name, stage.padding)
        if stage.pool and min(x.shape[1:3]) >= 2:
            x = keras.layers.MaxPooling2D(name=f"{name}_pool")(activate(x, name))
        else:
            x = activate(x, name)
    return x


@register(tuned=replace(LONG, augment=0.5))
def cnn_nano(task: Task, width: float = 1.0, dropout: float = 0.0) -> keras.Model:
    """Four narrow convolutions: the smallest and fastest file."""
    inputs, x = task.inputs()
    x = features(x, [Stage(8, 4, 2), Stage(12, stride=2), Stage(12), Stage(16)], width)
    return keras.Model(inputs, task.head(drop(flatten(x), dropout, "features")))


@register(tuned=replace(LONG, augment=0.75))
def cnn_tiny(task: Task, width: float = 1.0, dropout: float = 0.0) -> keras.Model:
    """Four convolutions and an average: the most accuracy for its bytes."""
    inputs, x = task.inputs()
    x = features(x, [Stage(16, 5, 2, padding="same"), Stage(16), Stage(20, pool=True), Stage(24)], width)
    x = flatten(keras.layers.AveragePooling2D(x.shape[1:3], name="average")(x))
    return keras.Model(inputs, task.head(drop(x, dropout, "features")))


@register(tuned=Tuning(epochs=1, min_steps=400, lr=0.025, weight_decay=0.02))
def cnn_quick(task: Task, width: float = 1.0, dropout: float = 0.0) -> keras.Model:
    """Two convolutions and a dense layer: the quickest to train."""
    inputs, x = task.inputs()
    x = features(x, [Stage(16, 5, 2, pool=True), Stage(32)], width)
    return keras.Model(inputs, task.head(dense_stack(flatten(x), [scaled(128, width)], dropout, True)))

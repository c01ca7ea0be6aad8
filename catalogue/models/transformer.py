"""A small transformer encoder (Vaswani et al., 2017) over patches (Dosovitskiy et al., 2021)."""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.models.blocks import conv, drop, normalise, scaled
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

TOKENS = 16


@register(takes=("images", "recordings"), tuned=Tuning(epochs=12, min_steps=1200, lr=0.006, clipnorm=1, augment=0.5))
def transformer(task: Task, width: float = 1.0, depth: int = 2, heads: int = 4, dropout: float = 0.0) -> keras.Model:
    """Self-attention over 16 patches of an image or a recording.

    It has batch norm in place of layer norm, which costs a dozen ops and much precision in int8.
    """
    from catalogue.layers import Positions, SelfAttention

    layers, units = keras.layers, scaled(32, width)
    inputs, x = task.inputs()
    if len(task.shape) == 3:
        patch = tuple(-(-side // 4) for side in task.shape[:2])
    else:
        x, patch = layers.Reshape((1, *task.shape), name="row")(x), (1, -(-task.shape[0] // TOKENS))
    x = conv(x, units, patch, patch, "patches")
    x = Positions(name="positions")(layers.Reshape((x.shape[1] * x.shape[2], units), name="tokens")(x))
    for number in range(1, depth + 1):
        name = f"block{number}"
        y = SelfAttention(heads, name=f"{name}_attention")(normalise(x, f"{name}_attention"))
        x = layers.Add(name=f"{name}_sum1")([x, drop(y, dropout, f"{name}_attention")])
        y = layers.Dense(2 * units, "relu", name=f"{name}_expand")(normalise(x, f"{name}_expand"))
        y = layers.Dense(units, name=f"{name}_reduce")(y)
        x = layers.Add(name=f"{name}_sum2")([x, drop(y, dropout, f"{name}_reduce")])
    return keras.Model(inputs, task.head(normalise(layers.GlobalAveragePooling1D(name="average")(x), "average")))

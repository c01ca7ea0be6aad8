"""Long short-term memory (Hochreiter and Schmidhuber, 1997)."""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.models.blocks import as_sequence, drop, normalise, weights, widened
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

TUNED = {
    "images": Tuning(
        epochs=5, min_steps=1000, batch_size=96, lr=0.02, weight_decay=0.1, warmup=0.1, clipnorm=1, skip_below=0.3
    ),
    "recordings": Tuning(epochs=10, lr=0.01, clipnorm=1, augment=1),
}


@register(takes=tuple(TUNED), tuned=TUNED)
def lstm(
    task: Task,
    widths: tuple[int, ...] = (64,),
    width: float = 1.0,
    dropout: float = 0.0,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
) -> keras.Model:
    """An LSTM of 64 units over a recording's steps or an image's rows."""
    inputs, x = task.inputs()
    x = as_sequence(x)
    for number, units in enumerate(widened(widths, width), 1):
        name = f"lstm{number}"
        x = keras.layers.LSTM(units, return_sequences=number < len(widths), name=name, **weights(initializer, l2))(x)
        x = drop(normalise(x, name) if batch_norm else x, dropout, name)
    return keras.Model(inputs, task.head(x, **weights(initializer, l2)))

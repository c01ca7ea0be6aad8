"""Fully connected networks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from catalogue.backend import keras
from catalogue.models.blocks import dense_stack, flatten, weights, widened
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

FLAT = ("images", "tables", "recordings")


def tuned(images: Tuning, table_lr: float | None = None) -> dict[str, Tuning]:
    rows = Tuning(epochs=10, min_steps=600, lr=images.lr)
    return {"images": images, "tables": replace(rows, lr=table_lr or rows.lr), "recordings": replace(rows, augment=1)}


def dense(
    task: Task, widths: Sequence[int], dropout: float, batch_norm: bool, l2: float, initializer: str
) -> keras.Model:
    inputs, x = task.inputs()
    x = dense_stack(flatten(x), widths, dropout, batch_norm, **weights(initializer, l2))
    return keras.Model(inputs, task.head(x, **weights(initializer, l2)))


# With few inputs and no hidden layer, each weight has far to go.
@register(takes=FLAT, tuned=tuned(Tuning(epochs=6, lr=0.01, label_smoothing=0), table_lr=0.08))
def logistic(task: Task, l2: float = 0.0, initializer: str = "glorot_uniform") -> keras.Model:
    """Logistic regression: the baseline that every network must beat."""
    return dense(task, (), 0.0, False, l2, initializer)


@register(takes=FLAT, tuned=tuned(Tuning(epochs=5, lr=0.007, warmup=0.08, skip_below=0.15)))
def mlp(
    task: Task,
    widths: tuple[int, ...] = (128,),
    width: float = 1.0,
    dropout: float = 0.0,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
) -> keras.Model:
    """One hidden layer of 128 units."""
    return dense(task, widened(widths, width), dropout, batch_norm, l2, initializer)


@register(takes=FLAT, tuned=tuned(Tuning(epochs=5, batch_size=192, lr=0.005, warmup=0.08, skip_below=0.2)))
def mlp_deep(
    task: Task,
    widths: tuple[int, ...] = (256, 128, 64),
    width: float = 1.0,
    dropout: float = 0.0,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
) -> keras.Model:
    """Hidden layers of 256, 128 and 64 units."""
    return dense(task, widened(widths, width), dropout, batch_norm, l2, initializer)


@register(takes=FLAT, tuned=tuned(Tuning(epochs=6, batch_size=192, lr=0.003, warmup=0.08, augment=0.5, skip_below=0.2)))
def fnn(
    task: Task,
    widths: tuple[int, ...] = (512, 256),
    width: float = 1.0,
    dropout: float = 0.0,
    batch_norm: bool = False,
    l2: float = 0.0,
    initializer: str = "glorot_uniform",
) -> keras.Model:
    """Hidden layers of 512 and 256 units."""
    return dense(task, widened(widths, width), dropout, batch_norm, l2, initializer)

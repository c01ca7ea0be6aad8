"""Networks for tables.

Gorishniy, Rubachev and Babenko, "On Embeddings for Numerical Features in Tabular Deep Learning", 2022.
"""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.models.blocks import drop, widened
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

# Shared among the features, so that a wide table gets a coarser embedding instead of a huge one.
CURVES, BINS = 128, 2048
FEW_FEATURES = 32
TUNING = Tuning(
    epochs=80,
    min_steps=400,
    max_steps=6000,
    batch_size=512,
    lr=0.02,
    weight_decay=0.35,
    warmup=0.05,
    muon=True,
    skip_below=0,
)


@register(takes=["tables"], tuned={"tables": TUNING, "regress": TUNING})
def embedded_mlp(
    task: Task,
    widths: tuple[int, ...] = (128, 96, 64),
    width: float = 1.0,
    bins: int = 96,
    dropout: float = 0.05,
    sparsity: float = 0.15,
) -> keras.Model:
    """Learned curves of each column, then three hidden layers: a rival to boosted trees."""
    from catalogue.layers import PiecewiseLinearEmbedding

    layers, features = keras.layers, task.shape[0]
    units = max(1, round(width * min(8, CURVES / features)))
    bins = min(bins, max(4, BINS // features))
    sparsity *= min(1, FEW_FEATURES / features)  # in a wide table, many weak features may all count
    inputs, x = task.inputs()
    # In float16, the bins far from 0 would be only a few steps wide.
    x = PiecewiseLinearEmbedding(units, bins, sparsity, dtype="float32", name="embedding")(x)
    # Dense layers as 1 x 1 convolutions, which get Muon's updates, and an int8 scale for each unit.
    x = layers.Reshape((1, 1, -1), name="pixel")(drop(x, dropout, "embedding"))
    for number, filters in enumerate(widened(widths, width), 1):
        x = layers.Conv2D(filters, 1, activation="relu", name=f"dense{number}")(x)
    return keras.Model(inputs, task.head(layers.Flatten(name="flatten")(x)))

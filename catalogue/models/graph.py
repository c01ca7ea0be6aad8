"""Graph convolutional networks (Kipf and Welling, 2017)."""

from __future__ import annotations

from catalogue.backend import keras
from catalogue.kinds import KINDS
from catalogue.models.blocks import dense_stack, drop, flatten, scaled
from catalogue.registry import register
from catalogue.task import Task
from catalogue.training.recipes import Tuning

PATCHES_A_SIDE = 7
TUNED = {
    "images": Tuning(epochs=3, lr=0.01),
    "nodes": Tuning(
        epochs=200,
        min_steps=0,
        lr=0.02,
        weight_decay=0,
        betas=(0.9, 0.999),
        warmup=0.02,
        label_smoothing=0,
        patience=50,
    ),
    "graphs": Tuning(epochs=30, batch_size=64, lr=0.01),
}


@register(takes=tuple(TUNED), tuned=TUNED)
def gcn(task: Task, width: float = 1.0, depth: int = 2, dropout: float = 0.8, l2: float = 2e-3) -> keras.Model:
    """Graph convolutions over one graph's nodes, over whole graphs, or over an image's patches.

    `dropout` and `l2` apply to node labels, where few labels meet many features.
    """
    if depth < 1 or not 0 <= dropout < 1:
        raise ValueError("depth must be 1 or more, and dropout from 0 to below 1")
    if len(task.shape) == 3:
        return _over_patches(task, scaled(32, width), depth)
    if KINDS[task.kind].full_batch:
        return _for_nodes(task, scaled(32, width), depth, dropout, l2)
    return _for_graphs(task, scaled(32, width), depth)


def _graph_inputs(task: Task, sparse: bool = False) -> dict[str, keras.KerasTensor]:
    """Nodes and edges lie along the batch axis, so their counts are free."""
    return {
        "features": keras.Input(task.shape, sparse=sparse, name="features"),
        "edges": keras.Input((2,), dtype="int32", name="edges"),
        "weights": keras.Input((), name="weights"),
    }


def _for_nodes(task: Task, units: int, depth: int, dropout: float, l2: float) -> keras.Model:
    from catalogue.layers import GCNLayer

    inputs = _graph_inputs(task, sparse=True)
    x, *graph = inputs.values()
    # Dropping one of a handful of features would leave too little to learn from.
    rates = [dropout if task.shape[0] > units else 0.0, *[dropout] * (depth - 1)]
    for number, rate in enumerate(rates[:-1], 1):
        x = GCNLayer(units, "relu", dropout=rate, l2=l2, name=f"gcn{number}")([x, *graph])
    x = GCNLayer(task.classes, dropout=rates[-1], name="logits")([x, *graph])
    return keras.Model(inputs, task.activate(x))


def _for_graphs(task: Task, units: int, depth: int) -> keras.Model:
    from catalogue.layers import GCNLayer, GraphReadout

    inputs = _graph_inputs(task)
    x, *graph = inputs.values()
    inputs["graph_ids"] = keras.Input((), dtype="int32", name="graph_ids")
    inputs["graph_sizes"] = keras.Input((), name="graph_sizes")
    x = keras.layers.Dense(units, "relu", name="embed")(x)
    for number in range(1, depth + 1):
        x = keras.layers.Add(name=f"skip{number}")([x, GCNLayer(units, "relu", name=f"gcn{number}")([x, *graph])])
    x = GraphReadout(name="readout")([x, inputs["graph_ids"], inputs["graph_sizes"]])
    return keras.Model(inputs, task.head(dense_stack(x, [units], 0.0, False)))


def _over_patches(task: Task, units: int, depth: int) -> keras.Model:
    from catalogue.layers import GCNLayer, GridGraph, SwapAxes

    inputs, x = task.inputs()
    patch = tuple(-(-side // PATCHES_A_SIDE) for side in task.shape[:2])
    x = keras.layers.Conv2D(units, patch, patch, "same", activation="relu", name="patches")(x)
    x, *graph = GridGraph(name="grid")(x)
    for number in range(1, depth + 1):
        x = keras.layers.Add(name=f"skip{number}")([x, GCNLayer(units, "relu", name=f"gcn{number}")([x, *graph])])
    return keras.Model(inputs, task.head(drop(flatten(SwapAxes(name="images_first")(x)), 0.1, "nodes")))

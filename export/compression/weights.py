"""Pruning and clustering. Each changes the weights of a Keras 3 model in place."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow_model_optimization as tfmot

from catalogue.training.batch_norm import Statistics
from catalogue.training.recipes import Plan, Tuning
from export.compression import graph
from export.compression.sparse import BLOCK
from export.compression.tuning import Tuner
from export.compression.twin import Keras2Layer, has_twin, twin_of

SMALL = 2048  # weights; a smaller kernel costs more in accuracy than it saves in bytes
RAMP = 0.5  # the share of the steps over which sparsity rises
MASK_UPDATES = 40
AUGMENT = 0.4  # at least, unless the user chose: training goes on long enough to overfit


def bulky(model: keras.Model) -> list[Any]:
    """The layers worth compressing. A depthwise kernel has too few weights for each channel to spare any."""
    sizes = {
        layer: max(math.prod(weight.shape) for weight in layer.weights)
        for layer in filter(has_twin, model.layers)
        if not isinstance(layer, keras.layers.DepthwiseConv2D)
    }
    return [layer for layer, size in sizes.items() if size >= min(SMALL, max(sizes.values()) / 4)]


def gentle_plan(model: keras.Model, tuner: Tuner, step: float) -> Plan:
    """Adam moves every weight by about its rate. With no batch norm to absorb that, the layers share one `step`.

    It is relative to the usual size of a weight.
    """
    sizes = [np.sqrt(np.mean(layer.get_weights()[0] ** 2)) for layer in filter(has_twin, model.layers)]
    return tuner.plan(0.4, 1500, lr=float(step * np.median(sizes) / len(sizes)), weight_decay=0)


def prune(model: keras.Model, fraction: float, blocks: bool, tuner: Tuner) -> None:
    """With `blocks`, dense layers lose whole runs of inputs, which the file can then leave out."""
    plan, sparsity = tuner.plan(2, 5000), tfmot.sparsity.keras
    may_augment = tuner.dataset.objective.adapt(Tuning(augment=1)).augment
    if may_augment and tuner.run.training.settings.augment is None:
        plan = replace(plan, augment=max(plan.augment, AUGMENT))
    gap = max(1, round(RAMP * plan.epochs * plan.steps_an_epoch / MASK_UPDATES))
    updates = max(1, int(RAMP * plan.epochs * plan.steps_an_epoch / gap))
    schedule = sparsity.PolynomialDecay(0, fraction, begin_step=0, end_step=gap * updates, frequency=gap)

    def wrap(layer: Any, twin: Any) -> Any:
        blocked = blocks and isinstance(layer, keras.layers.Dense) and layer.kernel.shape[0] % BLOCK == 0
        wrapped = sparsity.prune_low_magnitude(twin, schedule, block_size=(BLOCK if blocked else 1, 1))
        wrapped.layers[-1].pruning_step.assign(0)  # from here on, the wrapper counts its own steps
        return wrapped

    def strip(twin: Any) -> Any:
        twin.layers[-1].pruning_obj.weight_mask_op()  # the last step moved the masked weights off zero
        return sparsity.strip_pruning(twin)

    _tune("Pruning", model, wrap, strip, plan, tuner)


def cluster(model: keras.Model, count: int, keep_zeros: bool, tuner: Tuner) -> None:
    clustering = tfmot.clustering.keras

    def wrap(layer: Any, twin: Any) -> Any:
        if min(np.count_nonzero(kernel) for kernel in layer.get_weights() if kernel.ndim > 1) <= 2 * count:
            return twin  # too few to choose centres among
        start = clustering.CentroidInitialization.KMEANS_PLUS_PLUS
        return clustering.cluster_weights(twin, count, start, preserve_sparsity=keep_zeros)

    _tune("Clustering", model, wrap, clustering.strip_clustering, gentle_plan(model, tuner, 0.02), tuner)


def _tune(title: str, model: keras.Model, wrap: Any, strip: Any, plan: Plan, tuner: Tuner) -> None:
    twins = {layer: twin_of(layer) for layer in bulky(model)}
    tuner.check_parity(graph.rewrite(model, {layer: Keras2Layer(layer, twin) for layer, twin in twins.items()}), model)
    twins = {layer: wrap(layer, twin) for layer, twin in twins.items()}
    tuner.fit(title, graph.rewrite(model, {layer: Keras2Layer(layer, twin) for layer, twin in twins.items()}), plan)
    for layer, twin in twins.items():
        layer.set_weights(strip(twin).get_weights())
    Statistics(model, tuner.dataset, plan).measure(tuner.dataset.splits["train"])

"""Batch norm's statistics, measured on training samples with the weights as they are now ("precise batch norm").

A moving average starts at 0 and 1 and trails the weights. After a short run, it can leave a good model at chance.
"""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.training.kernels import overridden
from catalogue.training.pipeline import as_tensors
from catalogue.training.recipes import Plan
from catalogue.training.steps import batch_spec, inference_batches, inference_size

SAMPLES = 2048
GOOD_MOMENTUM = (0.8, 0.9)  # a lower one is noisy, and a higher one trails too far
SETTLING_STEPS = 150


def _settles(norm: Any, plan: Plan) -> bool:
    """Whether the moving average ends right by itself, because the weights come to rest for longer than it recalls."""
    decays = plan.recipe == "tuned" and not plan.patience and plan.epochs * plan.steps_an_epoch >= SETTLING_STEPS
    return decays and GOOD_MOMENTUM[0] <= norm.momentum <= GOOD_MOMENTUM[1]


class Statistics:
    """Measures the statistics of a model that is trained under `plan`, unless its moving averages will do."""

    def __init__(self, model: keras.Model, dataset: Dataset, plan: Plan) -> None:
        self.model, self.dataset = model, dataset
        norms = [one for one in model._flatten_layers() if isinstance(one, keras.layers.BatchNormalization)]
        norms = [norm for norm in norms if norm.built and norm.trainable]
        norms = [] if all(_settles(norm, plan) for norm in norms) else norms
        # For each channel: the number of batches, and the sums of their means and of their mean squares.
        self._sums = {norm: tf.Variable(np.zeros((3, *norm.moving_mean.shape))) for norm in norms}
        self._add_batch = tf.function(self._forward, [batch_spec(dataset)], autograph=False)

    def measure(self, indices: np.ndarray) -> None:
        """Set the statistics from these samples. A layer that is called with `training=False` keeps its own."""
        if not self._sums:
            return
        indices = np.random.default_rng(0).permutation(indices)[:SAMPLES]
        batches = -(-len(indices) // inference_size(self.model, self.dataset))
        for inputs in inference_batches(self.dataset, indices, -(-len(indices) // batches)):  # of even size
            self._add_batch(inputs)
        for norm, sums in self._sums.items():
            count, means, squares = sums.numpy()
            sums.assign(tf.zeros_like(sums))
            if count.all():
                norm.moving_mean.assign(means / count)
                norm.moving_variance.assign(np.maximum(squares / count - (means / count) ** 2, 0))

    def _forward(self, inputs: Any) -> None:
        with ExitStack() as stack, keras.StatelessScope():  # seeds and other state stay as training left them
            for norm in self._sums:
                stack.enter_context(overridden(norm, _moments=partial(self._moments, norm), renorm=False))
            self.model(as_tensors(inputs), training=True)

    def _moments(self, norm: Any, inputs: Any, mask: Any) -> Any:
        moments = type(norm)._moments(norm, inputs, mask)
        mean, variance = (tf.cast(tf.reshape(one, [-1]), tf.float64) for one in moments)
        self._sums[norm].assign_add(tf.stack([tf.ones_like(mean), mean, variance + mean**2]))
        return moments

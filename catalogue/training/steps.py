"""The compiled parts of training: steps of gradient descent, and inference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.training.hardware import Hardware
from catalogue.training.kernels import fused_kernels
from catalogue.training.optimizer import AdamW
from catalogue.training.pipeline import as_tensors, spec_of
from catalogue.training.recipes import Plan
from catalogue.training.sampling import LOSS

INFERENCE_VALUES = 2**22  # a batch's, in the widest layer
MAX_STEPS = 64  # in one call of Stepper.run


class Stepper:
    """Trains a model on batches."""

    def __init__(self, model: keras.Model, dataset: Dataset, plan: Plan, hardware: Hardware) -> None:
        from keras.src.random.seed_generator import global_seed_generator

        self.model, self.fused = model, not (hardware.gpu or hardware.mixed)
        self.strategy, self.plan, self.objective = hardware.strategy, plan, dataset.objective
        # In a full batch, the model also answers for samples that must not train it.
        self.counted = (
            np.isin(range(len(dataset.samples)), dataset.splits["train"]) if dataset.kind.full_batch else None
        )
        with self.strategy.scope():
            self.optimizer = AdamW(model.trainable_weights, plan, hardware.mixed)
            seeds = global_seed_generator().state  # for layers that draw random numbers without a generator
        self.variables = [*model.variables, *self.optimizer.variables, seeds]  # all that a step changes
        self._one = tf.function(self._step, autograph=False)
        self._many = tf.function(self._loop, autograph=False, reduce_retracing=True)

    def run(self, batches: Any, rates: list[float]) -> np.ndarray:
        """One step for each learning rate; gives `sampling.FIGURES` for each step and each row of the output."""
        if self.strategy.num_replicas_in_sync > 1:  # devices can't be joined inside a compiled loop
            with self.strategy.scope():
                return np.array([self._one(batches, tf.constant(rate, tf.float32)) for rate in rates])
        padded = np.zeros(MAX_STEPS, np.float32)  # one shape, so one trace
        padded[: len(rates)] = rates
        return self._many(batches, padded, np.array(len(rates), np.int32)).numpy()

    def _loop(self, batches: Any, rates: Any, count: Any) -> Any:
        def body(step: Any, figures: Any) -> Any:
            return step + 1, figures.write(step, self._step(batches, rates[step]))

        start = (0, tf.TensorArray(tf.float32, count))
        return tf.while_loop(lambda step, _: step < count, body, start, parallel_iterations=1)[1].stack()

    def _step(self, batches: Any, rate: Any) -> Any:
        with fused_kernels(self.model) if self.fused else nullcontext():
            gradients, figures = self.strategy.run(self._gradients, next(batches))
        if self.strategy.num_replicas_in_sync > 1:
            gradients = [None if one is None else self.strategy.reduce("MEAN", one, None) for one in gradients]
            figures = tf.concat(self.strategy.experimental_local_results(figures), 0)
        self.optimizer.apply(gradients, rate)
        return figures

    def _gradients(self, inputs: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            figures: Any = self.objective.losses(self.model(as_tensors(inputs), training=True), targets, self.plan)
            count = tf.cast(tf.shape(targets)[0], tf.float32)
            if self.counted is not None:
                figures, count = [one * self.counted.astype(np.float32) for one in figures], self.plan.batch_size
            loss = tf.reduce_sum(figures[LOSS]) / count
            total = sum((tf.reduce_sum(tf.cast(penalty, tf.float32)) for penalty in self.model.losses), loss)
            total = total * self.optimizer.loss_scale if self.optimizer.scaled else total
        gradients = tape.gradient(total, self.optimizer.weights)
        gradients = [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in gradients]
        return gradients, tf.stack(figures, 1)


def batch_spec(dataset: Dataset) -> Any:
    return spec_of(dataset.kind.batch(dataset.samples, dataset.splits["train"][:2]))


def inference_size(model: keras.Model, dataset: Dataset) -> int:
    """The samples in a batch that needs no gradients."""
    called = [layer for layer in model._flatten_layers() if layer._inbound_nodes]  # in nested models too
    shapes = [output.shape[1:] for layer in called for output in keras.tree.flatten(layer.output)]
    widest = max(math.prod(size or 1 for size in shape) for shape in [dataset.samples.shape, *shapes])
    return int(np.clip(INFERENCE_VALUES // widest, 16, 1024))


def inference_batches(dataset: Dataset, indices: np.ndarray, size: int) -> Iterator[Any]:
    size = len(indices) if dataset.kind.full_batch else size
    for start in range(0, len(indices), size):
        yield dataset.kind.batch(dataset.samples, indices[start : start + size])


class Predictor:
    """Gives a model's outputs for samples of a data set."""

    def __init__(self, model: keras.Model, dataset: Dataset) -> None:
        self.dataset, self._batch_size = dataset, inference_size(model, dataset)
        self._call = tf.function(
            lambda inputs: model(as_tensors(inputs), training=False), [batch_spec(dataset)], autograph=False
        )

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        batches = inference_batches(self.dataset, indices, self._batch_size)
        outputs = np.concatenate([self._call(inputs).numpy() for inputs in batches])
        return outputs[indices] if self.dataset.kind.full_batch else outputs

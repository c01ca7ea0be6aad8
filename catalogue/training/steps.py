"""The compiled parts of training: steps of gradient descent, and inference."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.data.dataset import Dataset
from catalogue.training.hardware import Hardware
from catalogue.training.optimizer import AdamW
from catalogue.training.pipeline import as_tensors, spec_of
from catalogue.training.recipes import Plan

INFERENCE_VALUES = 2**22  # a batch's, in the widest layer
MAX_STEPS = 64  # in one call of Stepper.run


def _logarithm(probabilities: Any) -> Any:
    """From the logits where it can, which is exact and spares the softmax."""
    if probabilities.op.type == "Softmax":
        return tf.nn.log_softmax(probabilities.op.inputs[0])
    return tf.math.log(tf.maximum(probabilities, 1e-7))


class Stepper:
    """Trains a model on batches."""

    def __init__(self, model: keras.Model, dataset: Dataset, plan: Plan, hardware: Hardware) -> None:
        from catalogue.training.kernels import with_fused_kernels

        self.strategy, self.smoothing = hardware.strategy, plan.label_smoothing
        self.class_weights = dataset.class_weights
        with self.strategy.scope():
            self.optimizer = AdamW(model.trainable_weights, plan, hardware.mixed)
            self.model = model if hardware.gpu or hardware.mixed else with_fused_kernels(model)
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
        gradients, figures = self.strategy.run(self._gradients, next(batches))
        if self.strategy.num_replicas_in_sync > 1:
            gradients = [self.strategy.reduce("MEAN", gradient, None) for gradient in gradients]
            figures = tf.concat(self.strategy.experimental_local_results(figures), 0)
        self.optimizer.apply(gradients, rate)
        return figures

    def _gradients(self, inputs: Any, labels: Any) -> Any:
        classes = len(self.class_weights)
        truth = tf.one_hot(labels, classes)  # all zeros for label -1, a node outside the training set
        weights = tf.linalg.matvec(truth, self.class_weights)
        with tf.GradientTape() as tape:
            logs = _logarithm(self.model(as_tensors(inputs), training=True))
            targets = truth * (1 - self.smoothing) + self.smoothing / classes
            losses = -weights * tf.reduce_sum(targets * logs, 1)
            loss = tf.reduce_sum(losses) / tf.reduce_sum(truth)
            total = sum((tf.cast(penalty, tf.float32) for penalty in self.model.losses), loss)
            total = total * self.optimizer.loss_scale if self.optimizer.scaled else total
        gradients = tape.gradient(total, self.optimizer.weights, unconnected_gradients="zero")
        hits = tf.cast(tf.argmax(logs, 1, tf.int32) == labels, tf.float32)
        shortfalls = weights * tf.reduce_sum(truth * (targets - tf.exp(logs)), 1)
        return [tf.convert_to_tensor(gradient) for gradient in gradients], tf.stack([losses, hits, shortfalls], 1)


class Predictor:
    """Gives a model's probabilities for samples of a data set."""

    def __init__(self, model: keras.Model, dataset: Dataset) -> None:
        shapes = [output.shape[1:] for layer in model.layers for output in keras.tree.flatten(layer.output)]
        widest = max(math.prod(size or 1 for size in shape) for shape in [dataset.samples.shape, *shapes])
        self.dataset, self._batch_size = dataset, int(np.clip(INFERENCE_VALUES // widest, 16, 1024))
        example = dataset.kind.batch(dataset.samples, dataset.splits["train"][:2])[0]
        self._call = tf.function(
            lambda inputs: model(as_tensors(inputs), training=False), [spec_of(example)], autograph=False
        )

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        kind, samples = self.dataset.kind, self.dataset.samples
        size = len(indices) if kind.full_batch else self._batch_size
        parts = (indices[start : start + size] for start in range(0, len(indices), size))
        outputs = np.concatenate([self._call(kind.batch(samples, part)[0]).numpy() for part in parts])
        return outputs[indices] if kind.full_batch else outputs

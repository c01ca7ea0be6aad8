"""The `tf.data` pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from catalogue.backend import tf
from catalogue.data.dataset import Dataset
from catalogue.kinds import Inputs, Sparse
from catalogue.training.recipes import Plan
from catalogue.training.sampling import Epoch

CLEAN_SHARE = 0.1  # the last steps see samples as they will come in use
BATCHES_AT_ONCE = 2**21  # values; gathering many batches in one go keeps Python out of the way


def spec_of(batch: Any) -> Any:
    """Tensor specs for batches like this one, of any length."""
    return tf.nest.map_structure(lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), batch)


def as_tensors(inputs: Inputs) -> Any:
    """A batch in the form that the model takes."""
    if inputs.keys() == {"x"}:
        return tf.cast(inputs["x"], tf.float32)
    return {
        name: tf.SparseTensor(value.indices, value.values, tf.ensure_shape(value.size, [2]))
        if isinstance(value, Sparse)
        else value
        for name, value in inputs.items()
    }


def training_batches(dataset: Dataset, plan: Plan, epochs: Callable[[], Iterable[Epoch]]) -> tf.data.Dataset:
    """(inputs, targets) for every step of the epochs. Each iterator asks for those anew."""
    kind, train, size = dataset.kind, dataset.splits["train"], plan.batch_size
    samples = dataset.samples
    targets = dataset.objective.targets(samples.labels)
    if kind.full_batch:  # every step is the same; the other samples get a stand-in, so that no held-out label is near
        shown = np.where(np.isin(range(len(samples)), train), range(len(samples)), train[0])
        return tf.data.Dataset.from_tensors((kind.batch(samples, train), targets[shown])).repeat()
    group = max(1, BATCHES_AT_ONCE // (size * int(np.prod(dataset.samples.shape)))) if kind.stacks else 1
    group = min(group, 64)

    def generate() -> Iterator[Any]:
        for number, order, random in epochs():
            for step in range(0, len(order), group):
                inputs = kind.batch(samples, indices := order[step : step + group].ravel())
                if plan.augment and number + step / len(order) < (1 - CLEAN_SHARE) * plan.epochs:
                    inputs = kind.augment(inputs, plan.augment, random)
                yield inputs, targets[indices]

    example = kind.batch(samples, train[:2]), targets
    batches = tf.data.Dataset.from_generator(generate, output_signature=spec_of(example))
    if kind.stacks:
        batches = batches.rebatch(size, drop_remainder=True)
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return batches.prefetch(2 * group).with_options(options)

"""What a network must beat to be worth shipping."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from catalogue.data.dataset import Dataset

Predictions = dict[str, np.ndarray]  # for "val" and "test"
MAX_TRAINING_ROWS = 200_000


def baseline(dataset: Dataset) -> Predictions:
    outputs = {part: dataset.objective.baseline(len(dataset.splits[part])) for part in ("val", "test")}
    return {part: dataset.decoder.predict(one) for part, one in outputs.items()}


def trees(dataset: Dataset) -> Predictions | None:
    """Those of the objective's tree ensemble, if the kind of data suits one."""

    def features(indices: np.ndarray) -> np.ndarray | None:
        return dataset.kind.tree_features(dataset.samples.take(indices))

    train = np.random.default_rng(0).permutation(dataset.splits["train"])[:MAX_TRAINING_ROWS]
    if features(train[:1]) is None:
        return None
    ensemble = dataset.objective.ensemble(np.asarray(features(train)), dataset.samples.labels[train])
    return {part: ensemble.predict(features(dataset.splits[part])) for part in ("val", "test")}


def yardsticks(folds: Sequence[Dataset]) -> dict[str, list[Predictions]]:
    """Each yardstick's predictions on each fold."""
    objective = folds[0].objective
    methods = {objective.baseline_name: baseline, objective.ensemble_name: trees}
    return {name: made for name, one in methods.items() if (made := [found for fold in folds if (found := one(fold))])}

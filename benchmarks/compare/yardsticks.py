"""What a network must beat to be worth shipping."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from catalogue.data.dataset import Dataset

MAX_TRAINING_ROWS = 50_000
ROWS_A_TREE = 15_000  # with more, the forest takes longer than the networks
FFT_BINS = 32


def window_features(x: np.ndarray) -> np.ndarray:
    """Each channel's statistics and its lowest FFT bins."""
    centred = x - x.mean(1, keepdims=True)
    spectrum = np.abs(np.fft.rfft(centred, axis=1))[:, 1 : FFT_BINS + 1]
    statistics = [
        x.mean(1),
        x.std(1),
        *np.percentile(x, [0, 25, 50, 75, 100], axis=1),
        np.abs(np.diff(x, axis=1)).mean(1),
    ]
    return np.hstack([*statistics, spectrum.reshape(len(x), -1)])


def forest(dataset: Dataset) -> dict[str, np.ndarray]:
    """A random forest's classes for the validation and test samples."""
    from sklearn.ensemble import RandomForestClassifier

    def features(indices: np.ndarray) -> np.ndarray:
        x = dataset.samples.arrays["x"][indices]
        return window_features(x) if x.ndim == 3 else x

    train = np.random.default_rng(0).permutation(dataset.splits["train"])[:MAX_TRAINING_ROWS]
    trees = RandomForestClassifier(
        200,
        max_samples=min(len(train), ROWS_A_TREE),
        random_state=0,
        n_jobs=-1,
        class_weight="balanced" if dataset.unbalanced else None,
    )
    trees.fit(features(train), dataset.samples.labels[train])
    return {part: trees.predict(features(dataset.splits[part])) for part in ("val", "test")}


def majority(dataset: Dataset) -> dict[str, np.ndarray]:
    return {part: np.full(len(dataset.splits[part]), dataset.train_counts.argmax()) for part in ("val", "test")}


def yardsticks(folds: Sequence[Dataset]) -> dict[str, list[Any]]:
    """Each yardstick's predictions on each fold."""
    found = {"majority class": [majority(fold) for fold in folds]}
    if folds[0].kind.name in ("tables", "recordings"):
        found["random forest"] = [forest(fold) for fold in folds]
    return found

"""Scores from probabilities and labels; here because boards have no scikit-learn."""

from __future__ import annotations

import numpy as np


def predicted(probabilities: np.ndarray) -> np.ndarray:
    """Class indices. A single output is the probability of the second class."""
    return probabilities.argmax(1) if probabilities.shape[1] > 1 else (probabilities[:, 0] > 0.5).astype(int)


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(predicted(probabilities) == labels))


def balanced_accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean of each class's accuracy."""
    counts = np.bincount(labels)
    hits = np.bincount(labels, predicted(probabilities) == labels)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))

"""Scores from probabilities and labels; here because boards have no scikit-learn."""

from __future__ import annotations

import numpy as np

UNBALANCED = 3  # the ratio of the largest class to the smallest from which classes are weighted
STRAYS = 2  # a class of no more training samples is likely a typing error, and is not weighted up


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


def class_weights(counts: np.ndarray) -> np.ndarray:
    """Each class's weight, from its training samples: all alike, unless rare classes would be drowned out."""
    weights, real = np.ones(len(counts), np.float32), counts > STRAYS
    if real.any() and counts[real].max() >= UNBALANCED * counts[real].min():
        weights[real] = counts[real].mean() / counts[real]
    return weights

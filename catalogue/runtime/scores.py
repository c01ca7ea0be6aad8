"""Scores from probabilities and labels; here because boards have no scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .errors import listed

UNBALANCED = 3  # the ratio of the largest class to the smallest from which classes are weighted
STRAYS = 2  # a class of no more training samples is likely a typing error, and is not weighted up


def predicted(probabilities: np.ndarray) -> np.ndarray:
    """Class indices. A single output is the probability, or else the logit, of the second class."""
    if probabilities.shape[1] > 1:
        return probabilities.argmax(1)
    is_logit = probabilities.min() < 0 or probabilities.max() > 1
    return (probabilities[:, 0] > (0 if is_logit else 0.5)).astype(int)


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(predicted(probabilities) == labels))


def balanced_accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean of each class's accuracy."""
    counts = np.bincount(labels)
    hits = np.bincount(labels, predicted(probabilities) == labels)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))


def untested(classes: Sequence[str], labels: np.ndarray) -> list[str]:
    """The classes that none of these labels has."""
    return [classes[label] for label in np.setdiff1d(np.arange(len(classes)), labels)]


def coverage(classes: Sequence[str], missing: Sequence[str]) -> list[str]:
    """A note on the classes that test figures leave out, if there are any."""
    if not missing:
        return []
    covered = f"{len(classes) - len(missing)} of {len(classes)} classes"
    return [f"Test figures cover {covered}: there are no test samples of {listed(missing)}."]


def class_weights(counts: np.ndarray) -> np.ndarray:
    """Each class's weight, from its training samples: all alike, unless rare classes would be drowned out."""
    weights, real = np.ones(len(counts), np.float32), counts > STRAYS
    if real.any() and counts[real].max() >= UNBALANCED * counts[real].min():
        weights[real] = counts[real].mean() / counts[real]
    return weights

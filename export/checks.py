"""Every file is run and compared with the Keras model. Validation data decides; test data only reports."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.run import Run
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import Model, predict
from catalogue.runtime.scores import accuracy, balanced_accuracy, class_weights
from export import micro
from export.anatomy import describe
from export.request import Request

PARITY = 1e-3  # the largest difference in a float32 probability
FREE_SAMPLES = 2
THERE_AND_BACK = (0, -1, 0)  # samples A, B, A
CLASS_TOLERANCE = 0.1  # what any one class may lose beyond the overall tolerance


@dataclass
class Artifact:
    path: Path
    figures: dict[str, Any]
    predictions: dict[str, np.ndarray]  # class indices for "val" and "test"


def check(path: Path, precision: str, run: Run, request: Request) -> Artifact:
    """Score a file, or raise a `WorkError` with the reason to reject it."""
    val, test, reference = run.samples("val"), run.samples("test"), run.probabilities("val")
    outputs, on_test, memory = (_run_in_micro if request.target == "micro" else _run_in_litert)(path, run)
    difference = float(np.abs(outputs - reference).max())
    if not difference <= (PARITY if precision == "float32" else np.inf):
        raise WorkError(f"its probabilities differ from the Keras model's by up to {difference:.3g}.")
    if loss := lost_accuracy(outputs, reference, val.labels, run.classes, request.tolerance / 100):
        raise WorkError(loss)
    figures = {
        "precision": precision,
        **describe(path),
        **memory,
        "val_accuracy": accuracy(outputs, val.labels),
        "test_accuracy": accuracy(on_test, test.labels),
        "test_balanced_accuracy": balanced_accuracy(on_test, test.labels),
        "max_difference": difference,
    }
    return Artifact(path, figures, {"val": outputs.argmax(1), "test": on_test.argmax(1)})


def _run_in_litert(path: Path, run: Run) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    model, samples = Model(path), run.samples("calibration")
    _check_stateless(*(model.predict(samples.take(np.array([index]))) for index in THERE_AND_BACK))
    return predict(path, run.samples("val")), predict(path, run.samples("test")), {}


def _run_in_micro(path: Path, run: Run) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    repeated = run.samples("calibration").take(np.array(THERE_AND_BACK))
    outcome = micro.run(path, repeated, run.samples("val"), run.samples("test"))
    answers, on_val, on_test = outcome.probabilities
    _check_stateless(*answers)
    return on_val, on_test, outcome.arena


def _check_stateless(first: np.ndarray, _: np.ndarray, again: np.ndarray) -> None:
    if not np.array_equal(first, again, equal_nan=True):
        raise WorkError("its answer depends on earlier calls.")


def lost_accuracy(
    outputs: np.ndarray, reference: np.ndarray, labels: np.ndarray, classes: list[str], tolerance: float
) -> str | None:
    """What `outputs` lose beside `reference`, overall or in one class, if that is too much."""
    lost = (reference.argmax(1) == labels).astype(int) - (outputs.argmax(1) == labels)
    if lost.sum() > max(tolerance * len(lost), FREE_SAMPLES):
        return f"it loses {100 * lost.mean():.2f} points of validation accuracy ({lost.sum()} of {len(lost)} samples)."
    by_class, counts = np.bincount(labels, lost), np.bincount(labels)
    excess = by_class - np.maximum((tolerance + CLASS_TOLERANCE) * counts, FREE_SAMPLES)
    if excess[worst := excess.argmax()] > 0:
        return f"it loses {by_class[worst]:.0f} of the {counts[worst]} validation samples of class {classes[worst]!r}."
    return None


def within_noise(reference_hits: np.ndarray, hits: np.ndarray, run: Run) -> bool:
    """Whether the paired loss on validation data is at most one standard error. Rare classes count as in training."""
    lost = (reference_hits.astype(int) - hits) * class_weights(run.train_counts)[run.labels("val")]
    return bool(lost.sum() <= np.linalg.norm(lost))


def recommend(artifacts: list[Artifact], run: Run) -> str:
    """The smallest file that is within noise of float32, or else the best."""
    labels = run.labels("val")
    reference = run.probabilities("val").argmax(1) == labels

    close = [one for one in artifacts if within_noise(reference, one.predictions["val"] == labels, run)]
    close = close or [max(artifacts, key=lambda one: one.figures["val_accuracy"])]
    return min(close, key=lambda one: one.figures["bytes"]).figures["precision"]

"""Every file is run and compared with the Keras model. Validation data decides; test data only reports."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.run import Run
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import Model, predict
from catalogue.runtime.scores import accuracy, balanced_accuracy
from export.request import Request

PARITY = 1e-3  # the largest difference in a float32 probability
FREE_SAMPLES = 2
CLASS_TOLERANCE = 0.1  # what any one class may lose beyond the overall tolerance


@dataclass
class Artifact:
    path: Path
    figures: dict[str, Any]
    predictions: dict[str, np.ndarray]  # class indices for "val" and "test"


def check(path: Path, precision: str, run: Run, request: Request) -> Artifact:
    """Score a file, or raise a `WorkError` with the reason to reject it."""
    val, test, reference = run.samples("val"), run.samples("test"), run.probabilities("val")
    _check_stateless(path, run)
    outputs = predict(path, val)
    difference = float(np.abs(outputs - reference).max())
    if not difference <= (PARITY if precision == "float32" else np.inf):
        raise WorkError(f"its probabilities differ from the Keras model's by up to {difference:.3g}.")
    if loss := lost_accuracy(outputs, reference, val.labels, run.classes, request.tolerance / 100):
        raise WorkError(loss)
    on_test = predict(path, test)
    figures = {
        "precision": precision,
        "bytes": path.stat().st_size,
        "val_accuracy": accuracy(outputs, val.labels),
        "test_accuracy": accuracy(on_test, test.labels),
        "test_balanced_accuracy": balanced_accuracy(on_test, test.labels),
        "max_difference": difference,
    }
    return Artifact(path, figures, {"val": outputs.argmax(1), "test": on_test.argmax(1)})


def _check_stateless(path: Path, run: Run) -> None:
    model, samples = Model(path), run.samples("calibration")
    first, _, again = (model.predict(samples.take(np.array([index]))) for index in (0, -1, 0))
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


def recommend(artifacts: list[Artifact], run: Run) -> str:
    """The smallest file whose paired loss beside float32 is within one standard error, or else the best."""
    labels = run.samples("val").labels
    reference = run.probabilities("val").argmax(1) == labels

    def within_noise(artifact: Artifact) -> bool:
        lost = reference.astype(int) - (artifact.predictions["val"] == labels)
        return bool(lost.sum() <= np.sqrt(np.count_nonzero(lost)))

    close = [one for one in artifacts if within_noise(one)] or [
        max(artifacts, key=lambda one: one.figures["val_accuracy"])
    ]
    return min(close, key=lambda one: one.figures["bytes"]).figures["precision"]

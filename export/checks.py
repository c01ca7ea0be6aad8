"""Every file is run and compared with the Keras model. Validation data decides; test data only reports."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from catalogue.run import Run
from catalogue.runtime.errors import WorkError
from catalogue.runtime.records import checksum
from catalogue.statistics import Estimate
from export.manifest import Artifact
from export.request import Request
from export.tflite.anatomy import describe

PARITY = 1e-3  # the largest difference in a float32 output
CLOSE, FAR = 0.01, 0.25  # without data: a difference that is no loss, and one that is too large
THERE_AND_BACK = (0, -1, 0)  # samples A, B, A


class Checked(NamedTuple):
    artifact: Artifact
    outputs: dict[str, np.ndarray]  # for "val" and "test"


def check(path: Path, precision: str, run: Run, request: Request) -> Checked:
    """Score a file, or raise a `WorkError` with the reason to reject it."""
    val, test, reference = run.samples("val"), run.samples("test"), run.outputs("val")
    repeated = [run.samples("calibration").take(np.array([index])) for index in THERE_AND_BACK]
    (first, _, again, on_val, on_test), memory = request.runtime.run(path, *repeated, val, test, adapter=run.adapter)
    if not np.array_equal(first, again, equal_nan=True):
        raise WorkError("its answer depends on earlier calls.")
    difference = float(np.abs(on_val - reference).max())
    limit = PARITY if precision == "float32" else np.inf if run.has_data or run.only_precision else FAR
    if not difference <= limit * _magnitude(run):
        original = "LiteRT's" if run.only_precision else "the Keras model's"
        raise WorkError(f"its {run.decoder.output_name} differ from {original} by up to {difference:.3g}.")
    if run.has_data and (loss := run.objective.excess_loss(on_val, reference, val.labels, request.tolerance / 100)):
        raise WorkError(loss)
    decoder = run.decoder.calibrated(on_val, val.labels, run.val_groups)
    artifact = Artifact(
        precision=precision,
        file=path.name,
        sha256=checksum(path),
        max_difference=difference,
        decoder=None if decoder == run.decoder else decoder,
        **describe(path).as_json(),
        **memory.as_json(),
        **decoder.scores(on_val, val.labels, "val_") | decoder.scores(on_test, test.labels, "test_"),
    )
    return Checked(artifact, {"val": on_val, "test": on_test})


def _magnitude(run: Run) -> float:
    """Of its outputs. Only those of a model without data can be in any unit."""
    return 1.0 if run.has_data else max(1.0, float(np.abs(run.outputs("val")).max()))


def within_noise(reference: np.ndarray, outputs: np.ndarray, run: Run) -> bool:
    """Whether these outputs for the validation samples are as good as the reference's, but for a standard error."""
    labels, objective = run.labels("val"), run.objective
    better, ours = (objective.merits(run.decoder.predict(one), labels) for one in (reference, outputs))
    return objective.as_good(better, Estimate.of(better - ours, objective.weights(labels), run.val_groups))


def recommend(files: list[Checked], run: Run, preferred: str | None = None) -> str:
    """The precision of the preferred or smallest file that is within noise of float32, or else of the best."""
    artifacts = [one.artifact for one in files]
    if run.has_data:
        close = [one.artifact for one in files if within_noise(run.outputs("val"), one.outputs["val"], run)]
    else:
        close = [one for one in artifacts if one.max_difference <= CLOSE * _magnitude(run)]
    close = close or [max(artifacts, key=lambda one: (one.measure.sign * (one.val_score or 0), -one.max_difference))]
    return min(close, key=lambda one: (one.precision != preferred, one.bytes)).precision

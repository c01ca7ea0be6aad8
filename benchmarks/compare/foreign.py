"""A user's own models as candidates. They are not trained, so each is exported once and scored on every fold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.compare.candidates import Candidate
from benchmarks.compare.experiment import CandidateResult, Experiment
from catalogue.data import loading
from catalogue.data.dataset import Dataset
from catalogue.files import set_aside
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.notes import collected, say
from catalogue.runtime.records import TooNew
from catalogue.runtime.samples import Samples
from export import bundle, export
from export.foreign.importing import digest, import_model
from export.foreign.options import ModelOptions, is_keras
from export.manifest import Manifest
from export.targets import TARGETS


@dataclass
class ForeignResult(CandidateResult):
    exported: Path = Path()
    by_fold: list[dict[str, np.ndarray]] = field(default_factory=list)

    def bundle(self, index: int = 0) -> Path:
        return self.exported

    def predictions(self) -> list[dict[str, np.ndarray]]:
        return self.by_fold


def prepare(name: str, stated: ModelOptions, experiment: Experiment, builders: Sequence[Path | str]) -> ForeignResult:
    """The model's run and bundle, under `trials/`. It is yet to be measured."""
    path, result = Path(name), ForeignResult(Candidate(name), [], [], None, {})
    folder = experiment.out / "trials" / re.sub(r"\W", "_", f"{path.name}_{digest(name)[:10]}")
    _set_aside_if_damaged(folder)
    try:
        run = import_model(path, experiment.folds[0], folder, stated, builders)
        say(*(run.record.origin.notes if run.record.origin else []))
        precisions = experiment.precisions if is_keras(path) else ()
        made = export(run, builders=builders, target=experiment.device.target, precision=precisions)
        if not made["bundle"]:
            raise WorkError(f"No file was accepted: {made['rejected'][0]['reason']}")
        result.folders, result.exported = [folder], Path(made["bundle"])
        result.by_fold = _predictions(run, result.exported, experiment)
    except WorkError as error:
        result.failure = str(error)
    return result


def _set_aside_if_damaged(folder: Path) -> None:
    try:
        for made in folder.glob("bundle*/"):
            Run.open(folder), bundle.reopen(made), bundle.predictions(made)
    except TooNew:
        raise
    except InputError:
        set_aside(folder, "is damaged")


def _predictions(run: Run, folder: Path, experiment: Experiment) -> list[dict[str, np.ndarray]]:
    """As `bundle.predictions` gives them, for each fold, and in the form of the data's own labels."""
    first, *others = experiment.folds
    on_first = bundle.predictions(folder)
    found = [dict(on_first) for _ in experiment.folds]
    if others:
        samples = _encoded(run, first)
        for artifact in Manifest.open(folder).artifacts:
            parts = [samples.take(fold.splits["val"]) for fold in others]
            ran = TARGETS[experiment.device.target].run(folder / artifact.file, *parts, adapter=run.adapter)
            for stored, outputs in zip(found[1:], ran.outputs, strict=True):
                stored[f"{artifact.precision}/val"] = run.decoder.predict(outputs)
    return [{key: first.objective.translated(one, run.decoder.names) for key, one in fold.items()} for fold in found]


def _encoded(run: Run, dataset: Dataset) -> Samples:
    """All samples as the run takes them. Photos may have to be decoded in another way."""
    raw, encoder = dataset.raw, run.record.data.encoder
    assert raw
    if not (raw.kind.pixels and raw.source):
        return raw.encode(encoder)
    with collected():
        return loading.read(raw.source, encoder).encode(encoder)

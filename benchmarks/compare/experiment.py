"""The conditions that all candidates share, and running candidates under them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import Candidate
from benchmarks.compare.emulation import emulate
from benchmarks.compare.executors import Executor
from benchmarks.compare.trial import Trial
from benchmarks.devices import Device, Job
from benchmarks.records import Costs
from catalogue.data import storage
from catalogue.data.dataset import Dataset
from catalogue.data.options import VAL_FOLDS
from catalogue.data.splits import given_parts
from catalogue.files import atomic
from catalogue.messages import note, progress
from catalogue.run import Run
from catalogue.runtime.errors import WorkError
from catalogue.training.recipes import Settings
from export import bundle
from export.manifest import Artifact, Manifest
from export.request import PRECISIONS
from export.targets import TARGETS
from export.tflite.anatomy import describe

FEW_SAMPLES = 100  # a validation set below this is too noisy to choose on
FEW_GROUPED_SAMPLES = 2000  # samples of one person or recording tell much the same
TIMED_SAMPLES = 64


def folds_of(dataset: Dataset) -> list[Dataset]:
    """For small data, every fold of the training part in turn validates. The test part never changes."""
    raw = dataset.raw
    if raw is None or len(given_parts(raw, raw.options)["val"]):
        return [dataset]
    named = raw.options.recording or (raw.grouped and raw.identity.lasting)  # by a column, or as files
    if len(dataset.splits["val"]) >= (FEW_GROUPED_SAMPLES if raw.options.grouped or named else FEW_SAMPLES):
        return [dataset]
    folds = {dataset.fingerprint: dataset}
    for number in sorted(set(range(1, VAL_FOLDS + 1)) - {raw.options.val_fold}):
        fold = Dataset.of(raw, number)
        folds.setdefault(fold.fingerprint, fold)
    return list(folds.values())


@dataclass
class CandidateResult:
    """A candidate's trials, and the costs of the first one's files."""

    candidate: Candidate
    trials: list[Trial]
    folders: list[Path]
    failure: str | None
    files: dict[str, Costs]  # by precision
    left_out: dict[str, str] = field(default_factory=dict)  # precisions that have no costs, and why

    def bundle(self, index: int = 0) -> Path:
        return self.folders[index] / self.trials[index].bundle_name

    def predictions(self) -> list[dict[str, np.ndarray]]:
        """Those of each trial's files."""
        return [bundle.predictions(self.bundle(index)) for index in range(len(self.trials))]


@dataclass
class Experiment:
    folds: list[Dataset]
    seeds: int
    settings: dict[str, Any]
    precisions: tuple[str, ...]
    builders: dict[str, str]
    device: Device
    budget: Budget
    executor: Executor
    out: Path
    scratch: Path

    @property
    def rounds(self) -> list[tuple[int, int]]:
        """The (seed, fold) of each of a candidate's trials. The first is the one to ship."""
        count = max(self.seeds, len(self.folds))
        return [(Settings.seed + index % self.seeds, index % len(self.folds)) for index in range(count)]

    def _precisions(self, candidate: Candidate) -> tuple[str, ...]:
        if not self.device.clock_hz:
            return self.precisions
        asked = self.precisions or [one for one in PRECISIONS if not TARGETS[self.device.target].refusal([], one)]
        return tuple(one for one in asked if one not in candidate.left_out)

    def _trials(self, candidate: Candidate, probe: bool) -> list[Trial]:
        trials = []
        for index, (seed, fold) in enumerate(self.rounds[:1] if probe else self.rounds):
            settings = {**self.settings, **candidate.settings, "seed": seed}
            export: dict[str, Any] = {"target": self.device.target, "precision": self._precisions(candidate)}
            if probe:
                settings = {"seed": seed, "epochs": 1}
            if probe or index:  # only a file that may ship is rejected; in the others a loss counts in the mean
                export["tolerance"] = 100
            data = self.folds[fold].fingerprint
            trials.append(Trial(candidate.model, candidate.options, settings, export, data, self.builders, probe))
        return trials

    def run(
        self, candidates: Sequence[Candidate], probe: bool = False, ready: Sequence[CandidateResult] = ()
    ) -> list[CandidateResult]:
        """Finish every trial first and measure after, so that no training disturbs a timing.

        Those that are `ready` need no training, and are measured along with the rest.
        """
        trials = [self._trials(candidate, probe) for candidate in candidates]
        failures = self._execute([trial for group in reversed(trials) for trial in group], probe)
        results = [
            CandidateResult(
                candidate,
                group,
                [self.out / "trials" / trial.name for trial in group],
                next((failures[trial.name] for trial in group if trial.name in failures), None),
                {},
                dict(candidate.left_out),
            )
            for candidate, group in zip(candidates, trials, strict=True)
        ]
        results += ready
        self._measure([result for result in results if not result.failure])
        return results

    def _execute(self, trials: list[Trial], probe: bool) -> dict[str, str]:
        folder, unique = self.out / "trials", {trial.name: trial for trial in trials}
        folder.mkdir(exist_ok=True)
        pending = [trial for trial in unique.values() if not trial.is_finished(folder)]
        for fold in self.folds:
            if (
                any(trial.data == fold.fingerprint for trial in pending)
                and not (self.scratch / fold.fingerprint).exists()
            ):
                with atomic(self.scratch / fold.fingerprint) as draft:
                    storage.save(fold, draft)
        title, done, failures = "Sizing" if probe else "Trials", len(unique) - len(pending), {}
        note(f"{title}: {len(pending)} to run" + f", {done} finished already" * bool(done) + ".")
        with progress(title, len(unique), done) as update:
            for count, (trial, failure) in enumerate(self.executor.run(pending, self.scratch, folder), done + 1):
                if failure:
                    failures[trial.name] = failure
                update(count, f"{trial.model} {'failed' if failure else 'finished'}")
        return failures

    def _measure(self, results: list[CandidateResult]) -> None:
        found = [(result, self._jobs(result)) for result in results]
        files = [(result, artifact, job) for result, jobs in found for artifact, job in jobs]
        note(f"Measuring {len(files)} files on {self.device.address}.")
        if self.device.clock_hz:
            for result, jobs in found:
                try:
                    result.files, left_out = emulate(jobs, self.device, self.budget)
                    result.left_out |= left_out
                except WorkError as error:
                    result.failure = result.failure or str(error)
            return
        figures = [describe(job.path).as_json() for *_, job in files]
        for index, more in self.device.measure([job for *_, job in files], 1) if files else ():
            figures[index].update(more)
        for (result, artifact, _), own in zip(files, figures, strict=True):
            result.files[artifact.precision] = Costs(**own)

    def _jobs(self, result: CandidateResult) -> list[tuple[Artifact, Job]]:
        """One for each file of the first trial, which is the one to ship."""
        try:
            run, artifacts = Run.open(result.folders[0]), Manifest.open(result.bundle()).artifacts
        except WorkError as error:
            result.failure = str(error)
            return []
        samples = run.samples("val").take(np.arange(min(run.record.parts["val"], TIMED_SAMPLES))).compact()
        return [(one, Job(result.bundle() / one.file, samples, run.decoder, None, run.adapter)) for one in artifacts]

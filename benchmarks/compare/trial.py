"""Trials: each trains a candidate with one seed on one fold, and exports it, in a worker process."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from catalogue.backend import tf
from catalogue.data import storage
from catalogue.data.dataset import Dataset
from catalogue.files import set_aside
from catalogue.isolation import Crashed, Pool, Report, inline
from catalogue.reuse import warm_up
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError, explained
from catalogue.runtime.records import Json, TooNew
from catalogue.train import train
from export import bundle, export
from export.request import Request

# One thread each: trials run side by side, and their bits must not depend on a machine's core count.
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
PROBE_SAMPLES = 16


@dataclass(frozen=True)
class Trial:
    model: str
    options: Json
    settings: Json
    export: Json
    data: str  # a fold's fingerprint
    builders: dict[str, str]  # the user's builder files, by name
    probe: bool = False  # train on a few samples only, to learn what the model's files will cost

    @property
    def name(self) -> str:
        """Changes with anything that could change the result."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:10]
        role = "probe" if self.probe else f"seed{self.settings['seed']}"
        return f"{re.sub(r'[^A-Za-z0-9_]', '_', self.model)}-{role}-{digest}"

    @property
    def bundle_name(self) -> str:
        return Request(**self.export).folder_name

    def is_finished(self, out: Path) -> bool:
        """A damaged run or bundle is set aside, since making it again gives the same."""
        suspect = folder = out / self.name
        made = folder / self.bundle_name
        try:
            if (folder / "run.json").exists() or made.exists():
                Run.open(folder)
            suspect = made
            return made.exists() and bool(bundle.reopen(made) and bundle.predictions(made))
        except TooNew:
            raise
        except InputError:
            set_aside(suspect, "is damaged")
            return False


FinishedTrials = Iterator[tuple[Trial, str | None]]  # each trial as it ends, with the reason if it failed


def run_trials(trials: Sequence[Trial], data: Path, out: Path, jobs: int, workers: Pool) -> FinishedTrials:
    """Make each trial's run folder and bundle under `out`, `jobs` at a time. Its fold is `data / trial.data`."""
    threads = ThreadPoolExecutor(jobs)
    try:
        futures = {threads.submit(attempt, trial, data, out, workers): trial for trial in trials}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, closing `workers` ends the rest


def attempt(trial: Trial, data: Path, out: Path, workers: Pool, careful: bool = False) -> str | None:
    """Run one trial in a worker. Returns the reason if it fails.

    The worker converts the model itself, which saves importing TensorFlow twice. If that crashes it, the export
    is repeated `careful`ly: with a process for the converter, whose crash then costs only one file.
    """
    job = {"fields": asdict(trial), "data": data / trial.data, "out": out / trial.name, "careful": careful}
    exporting = False
    try:
        for _ in workers.call(f"{__name__}:_run", job, **ONE_THREAD):
            exporting = True
    except Crashed as cause:
        if exporting and not careful:
            return attempt(trial, data, out, workers, careful=True)
        return f"Its process crashed ({cause})."
    except (WorkError, OSError) as error:
        return " ".join(str(explained(error)).split())[:500]
    return None


def _run(report: Report, fields: Json, data: str, out: str, careful: bool) -> None:
    trial = Trial(**fields)
    warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in trial.builders.items():
            Path(scratch, name).write_text(source, encoding="utf-8")
        builders = [Path(scratch, name) for name in trial.builders]
        train(trial.model, _dataset(trial, data), out=out, options=trial.options, builders=builders, **trial.settings)
        report(trained=True)
        with nullcontext() if careful or tf.config.list_physical_devices("GPU") else inline():  # it must see no GPU
            result = export(out, builders=builders, **trial.export)
    if not result["artifacts"]:
        raise WorkError(" ".join(dict.fromkeys(f"No file was accepted: {one['reason']}" for one in result["rejected"])))


def _dataset(trial: Trial, folder: str) -> Dataset:
    dataset = storage.load(Path(folder))
    if not trial.probe:
        return dataset
    parts = {**dataset.splits, "train": dataset.calibration()[::-1]}
    few = {part: indices[:: max(1, len(indices) // PROBE_SAMPLES)] for part, indices in parts.items()}
    return replace(dataset, splits=few)

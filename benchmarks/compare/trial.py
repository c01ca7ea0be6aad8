"""Trials: each trains a candidate with one seed on one fold, and exports it, in processes of its own."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from catalogue.data import storage
from catalogue.files import set_aside
from catalogue.isolation import Crashed, Report, isolated, warm_up
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError, explained
from catalogue.runtime.records import TooNew
from catalogue.train import train
from export import bundle, export
from export.request import Request

# One thread each: trials run side by side, and their bits must not depend on a machine's core count.
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
PROBE_SAMPLES = 16


@dataclass(frozen=True)
class Trial:
    model: str
    options: dict[str, Any]
    settings: dict[str, Any]
    export: dict[str, Any]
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


Outcomes = Iterator[tuple[Trial, str | None]]  # each trial as it ends, with the reason if it failed


def run_trials(trials: Sequence[Trial], data: Path, out: Path, jobs: int) -> Outcomes:
    """Make each trial's run folder and bundle under `out`, `jobs` at a time. Its fold is `data / trial.data`."""
    job = {"trials": [asdict(trial) for trial in trials], "data": data, "out": out, "jobs": jobs}
    for event in isolated(f"{__name__}:_run_all", job, **ONE_THREAD) if trials else ():
        yield trials[event["index"]], event["failure"]


def _run_all(report: Report, trials: list[dict[str, Any]], data: str, out: str, jobs: int) -> None:
    def attempt(fields: dict[str, Any]) -> str | None:
        try:
            _run_one(fields, Path(data), Path(out))
        except Crashed as cause:
            return f"Its process crashed ({cause})."
        except (WorkError, OSError) as error:
            return " ".join(str(explained(error)).split())[:500]
        return None

    warm_up()
    with ThreadPoolExecutor(jobs) as pool:
        futures = {pool.submit(attempt, fields): index for index, fields in enumerate(trials)}
        for future in as_completed(futures):
            report(index=futures[future], failure=future.result())


def _run_one(fields: dict[str, Any], data: Path, out: Path) -> None:
    """Training gets a process apart from the export, whose converter must fork from one that has not trained."""
    trial = Trial(**fields)
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        for name, source in trial.builders.items():
            Path(scratch, name).write_text(source, encoding="utf-8")
        job = {"fields": fields, "out": out / trial.name, "builders": [Path(scratch, name) for name in trial.builders]}
        list(isolated(f"{__name__}:_train", {**job, "data": data / trial.data}))
        list(isolated(f"{__name__}:_export", job))


def _train(_: Report, fields: dict[str, Any], data: str, out: str, builders: list[str]) -> None:
    trial, dataset = Trial(**fields), storage.load(Path(data))
    if trial.probe:
        parts = {**dataset.splits, "train": dataset.calibration()[::-1]}
        few = {part: indices[:: max(1, len(indices) // PROBE_SAMPLES)] for part, indices in parts.items()}
        dataset = replace(dataset, splits=few)
    train(trial.model, dataset, out=out, options=trial.options, builders=builders, **trial.settings)


def _export(_: Report, fields: dict[str, Any], out: str, builders: list[str]) -> None:
    result = export(out, builders=builders, **Trial(**fields).export)
    if not result["artifacts"]:
        raise WorkError(" ".join(dict.fromkeys(f"No file was accepted: {one['reason']}" for one in result["rejected"])))

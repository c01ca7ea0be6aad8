"""Where trials run: on this machine, or on a Dask cluster that shares no disk with it."""

from __future__ import annotations

import io
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.compare.trial import FinishedTrials, Trial, attempt, run_trials
from catalogue.cuda import has_gpu
from catalogue.files import atomic
from catalogue.isolation import Pool
from catalogue.messages import note
from catalogue.runtime import limits
from catalogue.runtime.errors import InputError, WorkError

TRIAL_MEMORY = 3 * 2**30
CONNECT_SECONDS = 10


_remote_workers = Pool()  # on a Dask worker, which keeps them until the comparison ends


class Executor:
    """Runs trials here, several at a time. Each fold is the folder `data / fingerprint`."""

    def __init__(self, jobs: int | None = None) -> None:
        room = (limits.memory() or TRIAL_MEMORY) // TRIAL_MEMORY
        self.jobs = jobs or (1 if has_gpu() else max(1, min(limits.cores(), room)))
        self.workers = Pool()

    def run(self, trials: Sequence[Trial], data: Path, out: Path) -> FinishedTrials:
        return run_trials(trials, data, out, self.jobs, self.workers)

    def close(self) -> None:
        """Let go of whatever runs the trials."""
        self.workers.close()


class Cluster(Executor):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. In this project's folder, run: pip install '.[cluster]'"
            ) from None
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise WorkError(f"Can't reach the Dask scheduler at {address}: {error}") from error
        self.folds: dict[str, Any] = {}

    def run(self, trials: Sequence[Trial], data: Path, out: Path) -> FinishedTrials:
        import distributed

        if not self.client.nthreads():
            note("Waiting for a worker to join the scheduler.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Submitted, not scattered: the scheduler can then send a fold again when its worker dies.
            for fold in {trial.data for trial in trials} - self.folds.keys():
                self.folds[fold] = self.client.submit(bytes, _pack(data / fold), key=f"fold-{fold}")
        futures = {self.client.submit(remote_trial, one, self.folds[one.data], pure=False): one for one in trials}
        for future in distributed.as_completed(futures, loop=self.client.loop):
            trial = futures.pop(future)
            try:
                failure, content = future.result()
            except Exception as error:  # such as a worker that lacks this package, or a lost scheduler
                failure, content = f"The cluster could not run it: {type(error).__name__}: {error}", None
            if content and not failure:
                _unpack(content, out / trial.name)
            yield trial, failure

    def close(self) -> None:
        with suppress(Exception):  # such as a lost scheduler
            self.client.run(_release_workers, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        self.client.close()


def remote_trial(trial: Trial, fold: bytes) -> tuple[str | None, bytes | None]:
    """On a worker: the reason for a failure, or else the packed run folder."""
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(fold, Path(scratch, trial.data))
        failure = attempt(trial, Path(scratch), Path(scratch), _remote_workers)
        return failure, None if failure else _pack(Path(scratch, trial.name))


def _release_workers() -> None:
    _remote_workers.release()


def _pack(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


def _unpack(content: bytes, folder: Path) -> None:
    with atomic(folder) as draft, zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(draft)
        shutil.rmtree(folder, ignore_errors=True)  # the same trial, begun on this machine and not finished

"""Where trials run: on this machine, or on a Dask cluster that shares no disk with it."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from benchmarks.compare.trial import RUNNING, Trial, run_trial
from catalogue.files import atomic
from catalogue.messages import note
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.model import CORES

TRIAL_MEMORY = 3 * 2**30
CONNECT_SECONDS = 10
Outcomes = Iterator[tuple[Trial, str | None]]  # each trial as it ends, with the reason if it failed


class Executor:
    """Runs trials here, several at a time. Each fold is the folder `data / fingerprint`."""

    def __init__(self, jobs: int | None = None) -> None:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else TRIAL_MEMORY
        one_gpu_for_all = Path("/dev/nvidia0").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        self.jobs = jobs or (1 if one_gpu_for_all else max(1, min(CORES, memory // TRIAL_MEMORY)))

    def run(self, trials: Sequence[Trial], data: Path, out: Path) -> Outcomes:
        pool = ThreadPoolExecutor(self.jobs)
        try:
            futures = {pool.submit(run_trial, trial, data / trial.data, out / trial.name): trial for trial in trials}
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for child in list(RUNNING):
                child.kill()

    def close(self) -> None:
        """Let go of whatever runs the trials."""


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

    def run(self, trials: Sequence[Trial], data: Path, out: Path) -> Outcomes:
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
        self.client.close()


def remote_trial(trial: Trial, fold: bytes) -> tuple[str | None, bytes | None]:
    """On a worker: the reason for a failure, or else the packed run folder."""
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(fold, Path(scratch, "data"))
        failure = run_trial(trial, Path(scratch, "data"), Path(scratch, "run"))
        return failure, None if failure else _pack(Path(scratch, "run"))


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

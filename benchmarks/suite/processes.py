"""Fresh Python processes: our commands, and peers under their best settings."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catalogue.backend import MALLOC_OPTIONS
from catalogue.data.dataset import Dataset
from catalogue.runtime.errors import WorkError

# Linux counts a parent's memory in its child's peak, so a small process stands in between.
STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode and sys.exit(1)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps({"seconds": time.perf_counter() - start, "peak_mb": round(peak)}))
"""
# Peers get the allocator settings that our commands give themselves.
ALLOCATOR = dict(
    zip(
        ("MALLOC_TRIM_THRESHOLD_", "MALLOC_TOP_PAD_", "MALLOC_MMAP_THRESHOLD_"),
        map(str, MALLOC_OPTIONS.values()),
        strict=True,
    )
)
TRIAL_STEPS = 32


class Kernels(NamedTuple):
    """What a TensorFlow peer computes with."""

    onednn: bool = True
    xla: bool = False

    def __str__(self) -> str:
        return "XLA" if self.xla else "oneDNN" if self.onednn else "Eigen"


def python(*arguments: object, **variables: str) -> str:
    stock = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"}
    done = subprocess.run([sys.executable, *map(str, arguments)], env=stock | variables, capture_output=True, text=True)
    if done.returncode:
        raise WorkError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout


def timed(*arguments: object, **variables: str) -> dict[str, float]:
    """The seconds from start to exit, and the peak memory of the largest of its processes."""
    return json.loads(python("-S", "-c", STOPWATCH, sys.executable, *arguments, **variables))


def peer(function: str, onednn: bool = True, **arguments: object) -> dict[str, Any]:
    """The result of one of the functions in peers.py."""
    call = (Path(__file__).with_name("peers.py"), function, json.dumps(arguments, default=str))
    return json.loads(python("-P", *call, TF_ENABLE_ONEDNN_OPTS=str(int(onednn)), **ALLOCATOR).splitlines()[-1])


def best_kernels(model: str | Path, folder: Path | str, batch_size: int) -> Kernels:
    """Those under which a few steps of `model.fit` are quickest."""

    def seconds(kernels: Kernels) -> float:
        short: dict[str, Any] = {"batch_size": batch_size, "epochs": 3, "steps": TRIAL_STEPS}
        try:
            return peer("stock_epochs", model=model, folder=folder, **short, **kernels._asdict())["seconds"]
        except WorkError:  # XLA lacks some ops
            return math.inf

    return min((Kernels(), Kernels(onednn=False), Kernels(xla=True)), key=seconds)


def share(dataset: Dataset, folder: Path) -> None:
    """The peers get our very split."""
    arrays: dict[str, Any] = {**dataset.samples.arrays, **dataset.splits}
    if (x := arrays.pop("x", None)) is not None:
        for part, indices in dataset.splits.items():
            arrays |= {f"x_{part}": x[indices], f"y_{part}": dataset.samples.labels[indices]}
    np.savez(folder / "data.npz", **arrays)

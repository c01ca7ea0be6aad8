"""Accuracy, latency, load time and memory of `.tflite` files on the machine that runs this."""

from __future__ import annotations

import ctypes
import gc
import itertools
import platform
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .model import CORES, RUNTIME, Model, predict
from .samples import Samples
from .scores import accuracy, balanced_accuracy

ROUNDS = 10
ROUND_SECONDS = 0.03
MIN_CALLS = 3  # a round
CALLS_AN_INPUT = 8


def _system_text(path: str) -> str:
    return Path(path).read_text(errors="replace") if Path(path).is_file() else ""


def machine() -> dict[str, Any]:
    name = re.search(r"^(?:model name|Model|Hardware)\s*:\s*(.+)$", _system_text("/proc/cpuinfo"), re.MULTILINE)
    cpu = name[1] if name else platform.processor() or platform.machine()
    return {"cpu": cpu, "cores": CORES, "architecture": platform.machine(), "runtime": RUNTIME}


def _resident_bytes() -> int | None:
    """Heap memory in use, where Linux tells. Library code is left out: every model shares it."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # freed pages would hide a small model
    found = re.search(r"RssAnon:\s*(\d+) kB", _system_text("/proc/self/status"))
    return int(found[1]) * 1024 if found else None


def footprint(path: Path, samples: Samples, threads: int) -> dict[str, Any]:
    """The time to load a file, and the memory that it adds once it has run."""
    first = samples.take(np.arange(1))
    Model(path, threads).predict(first)  # the runtime's own one-off set-up
    before, start = _resident_bytes(), time.perf_counter()
    model = Model(path, threads)
    load_ms = 1e3 * (time.perf_counter() - start)
    model.predict(first)
    after = _resident_bytes()
    ram = None if before is None or after is None else max(after - before, path.stat().st_size)
    return {"load_ms": load_ms, "ram_bytes": ram}


def score(path: Path, samples: Samples) -> dict[str, float | None]:
    if (samples.labels < 0).any():
        return {"accuracy": None, "balanced_accuracy": None}
    probabilities = predict(path, samples)
    return {
        "accuracy": accuracy(probabilities, samples.labels),
        "balanced_accuracy": balanced_accuracy(probabilities, samples.labels),
    }


def latencies(jobs: Sequence[tuple[Path, Samples]], threads: int) -> list[dict[str, float]]:
    """Percentiles of one `invoke` in microseconds. Files take turns, so that drift hits all alike."""
    models = [Model(path, threads) for path, _ in jobs]
    inputs = [itertools.cycle(itertools.islice(samples.calls(), 256)) for _, samples in jobs]
    times: list[list[int]] = [[] for _ in jobs]
    clock = time.perf_counter_ns
    for round_number in range(ROUNDS + 1):
        for model, calls, taken in zip(models, inputs, times):
            invoke, this_round = model.interpreter.invoke, []
            deadline = clock() + ROUND_SECONDS * 1e9
            while len(this_round) <= MIN_CALLS or clock() < deadline:
                call = next(calls)
                model.bind(call)
                invoke()  # untimed: it pays for the caches that binding and the other files emptied
                for _ in range(CALLS_AN_INPUT):
                    start = clock()
                    invoke()
                    this_round.append(clock() - start)
                    if start > deadline and len(this_round) > MIN_CALLS:
                        break
            if round_number:  # the first round warms up
                taken += this_round
    return [dict(zip(("p50", "p95", "p99"), (np.percentile(t, [50, 95, 99]) / 1e3).tolist())) for t in times]


def measure(jobs: Sequence[tuple[Path, Samples]], threads: int = 1) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (a job's index, some of its figures) as they become known."""
    for index, (path, samples) in enumerate(jobs):
        yield index, {**footprint(path, samples, threads), **score(path, samples), "machine": machine()}
    for index, timing in enumerate(latencies(jobs, threads)):
        yield index, {"latency_us": timing}

"""Scores, latency, load time and memory of `.tflite` files on the machine that runs this."""

from __future__ import annotations

import ctypes
import gc
import itertools
import platform
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .adapter import Adapter
from .board import health, machine, system_text, throttle_flags
from .decoders import Decoder
from .encoders import Encoder
from .model import CORES, Model
from .records import Json
from .samples import Rows, Samples

ROUNDS = 10
ROUND_SECONDS = 0.03
MIN_CALLS = 3  # a round,
LONG_ROUND_SECONDS = 0.3  # unless they would take longer than this
CALLS_AN_INPUT = 8
BATCH = 500  # samples between signs of life
METHOD = "run and timed in LiteRT on this device; ram_bytes is the memory added to the process"

Tick = Callable[[], None]  # called whenever the work has advanced


class Job(NamedTuple):
    path: Path
    samples: Samples
    decoder: Decoder
    encoder: Json | None = None  # to time preprocessing; as its record, since a board may lack its packages
    adapter: Adapter | None = None  # for someone else's file

    def model(self, threads: int = 1) -> Model:
        return Model(self.path, threads, self.adapter)


def _resident_bytes() -> int | None:
    """Heap memory in use, where Linux tells. Library code is left out: every model shares it."""
    gc.collect(1)  # a full collection would search every library's objects
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # freed pages would hide a small model
    found = re.search(r"RssAnon:\s*(\d+) kB", system_text("proc/self/status"))
    return int(found[1]) * 1024 if found else None


def footprint(job: Job, threads: int) -> Json:
    """The time to load a file, and the memory that it adds once it has run."""
    first = job.model().fed(job.samples.take(np.arange(1)))
    Model(job.path, threads).predict(first)  # the runtime's own one-off set-up
    before, start = _resident_bytes(), time.perf_counter()
    model = Model(job.path, threads)
    load_ms = 1e3 * (time.perf_counter() - start)
    model.predict(first)
    after = _resident_bytes()
    ram = None if before is None or after is None else max(after - before, job.path.stat().st_size)
    return {"load_ms": load_ms, "ram_bytes": ram}


def _predict_in_batches(job: Job, tick: Tick) -> np.ndarray:
    model, samples = job.model(), job.samples
    batches = -(-len(samples) // BATCH) if isinstance(samples, Rows) else 1
    outputs = []
    for batch in np.array_split(np.arange(len(samples)), batches):
        outputs.append(model.predict_on_all_cores(samples.take(batch)))
        tick()
    return np.concatenate(outputs)


def _percentiles(nanoseconds: list[int]) -> dict[str, float]:
    return dict(zip(("p50", "p95", "p99"), (np.percentile(nanoseconds, [50, 95, 99]) / 1e3).tolist()))


def end_to_end(job: Job, threads: int) -> Json:
    """The time from raw input in memory to outputs: encode, quantize, invoke and dequantize."""
    model, sample = job.model(threads), job.samples.take(np.arange(1))
    try:
        steps, prepare = (Encoder.from_record(job.encoder) if job.encoder else Encoder()).timed_step(sample)
    except ImportError as error:
        steps, prepare = f"none, for lack of {'Pillow' if error.name == 'PIL' else error.name}", lambda: sample
    model.predict(prepare())
    times: list[int] = []
    while len(times) <= MIN_CALLS or sum(times) < 2 * ROUND_SECONDS * 1e9:
        start = time.perf_counter_ns()
        model.predict(prepare())
        times.append(time.perf_counter_ns() - start)
    return {"end_to_end_us": _percentiles(times), "preprocessing": steps}


def _enough(calls: int, nanoseconds: int) -> bool:
    """Whether a file's round is over."""
    return calls > 0 and nanoseconds > 1e9 * (ROUND_SECONDS if calls > MIN_CALLS else LONG_ROUND_SECONDS)


def latencies(jobs: Sequence[Job], threads: int, tick: Tick = lambda: None) -> list[dict[str, float]]:
    """Percentiles of one `invoke` in microseconds. Files take turns, so that drift hits all alike."""
    models = [job.model(threads) for job in jobs]
    inputs = [itertools.cycle(model.fed(job.samples.take(slice(256))).calls()) for model, job in zip(models, jobs)]
    times: list[list[int]] = [[] for _ in jobs]
    clock = time.perf_counter_ns
    for round_number in range(ROUNDS + 1):
        for model, calls, taken in zip(models, inputs, times):
            invoke = model.interpreter.invoke
            this_round: list[int] = []
            began = clock()
            while not _enough(len(this_round), clock() - began):
                call = next(calls)
                model.bind(call)
                invoke()  # untimed: it pays for the caches that binding and the other files emptied
                for _ in range(CALLS_AN_INPUT):
                    start = clock()
                    invoke()
                    this_round.append(clock() - start)
                    if _enough(len(this_round), start + this_round[-1] - began):
                        break
            if round_number:  # the first round warms up
                taken += this_round
            tick()
    return [_percentiles(taken) for taken in times]


def measure(
    jobs: Sequence[Job], threads: int = 1, sweep: bool = False, tick: Tick = lambda: None
) -> Iterator[tuple[int, Json]]:
    """Yield (a job's index, some of its figures) as they become known. A sweep also times other thread counts."""
    for index, job in enumerate(jobs):
        memory = footprint(job, threads)
        scores = job.decoder.scores(_predict_in_batches(job, tick), job.samples.labels)
        yield index, {**memory, **scores, "machine": machine(), "method": METHOD}
    flags = throttle_flags()
    timings = {threads: latencies(jobs, threads, tick)}
    state = health(flags)
    for index, job in enumerate(jobs):
        yield index, {"latency_us": timings[threads][index], **end_to_end(job, threads), **state}
    if sweep:
        counts = {min(count, CORES) for count in (1, 2, 4, 8)} - {threads}
        timings.update({count: latencies(jobs, count, tick) for count in sorted(counts)})
        state = health(flags)
    for index in range(len(jobs)):
        yield index, {"latency_by_threads": {str(count): timings[count][index] for count in sorted(timings)}, **state}

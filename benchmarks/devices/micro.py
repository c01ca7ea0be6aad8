"""TFLite Micro on this machine: a microcontroller's answers and memory, but not its speed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.devices.device import Device, Job, device
from catalogue.runtime.board import machine
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.measure import scores
from export import micro

METHOD = "run in TFLite Micro on the host, untimed; ram_bytes is the arena, with a margin and vendors' scratch space"


@device("micro")
class Micro(Device):
    timed = False
    target = "micro"

    def check(self) -> None:
        micro.require()

    def refusal(self, job: Job) -> str | None:
        try:
            micro.run(job.path, job.samples.take(np.arange(1)), **job.options)
        except micro.Refused as reason:
            return str(reason)
        return None

    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, dict[str, Any]]]:
        if threads != 1:
            raise InputError("TFLite Micro has one thread. Leave out --threads.")
        common = {"machine": {**machine(), "runtime": micro.require()}, "method": METHOD}
        for index, job in enumerate(jobs):
            try:
                outcome = micro.run(job.path, job.samples, **job.options)
            except micro.Refused as reason:
                raise WorkError(f"{job.path}: {reason}") from None
            figures = {**scores(outcome.probabilities[0], job.samples.labels), **outcome.arena}
            yield index, {**figures, "latency_us": None, "load_ms": None, **common}

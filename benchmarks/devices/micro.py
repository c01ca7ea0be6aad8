"""TFLite Micro on this machine: a microcontroller's answers and memory, but not its speed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.devices.device import Device, Job, device
from catalogue.runtime.board import machine
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.records import Json
from export.targets.micro import TARGET
from export.targets.micro.runner import Refused

METHOD = "run in TFLite Micro on the host, untimed; ram_bytes is the arena, with a margin and vendors' scratch space"


@device("micro")
class Micro(Device):
    timed = False
    target = TARGET.name

    def check(self) -> None:
        TARGET.require()

    def refusal(self, job: Job) -> str | None:
        try:
            TARGET.run(job.path, job.samples.take(np.arange(1)), adapter=job.adapter)
        except Refused as reason:
            return str(reason)
        return None

    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, Json]]:
        if threads != 1:
            raise InputError("TFLite Micro has one thread. Leave out --threads.")
        common = {"machine": {**machine(), "runtime": TARGET.require()}, "method": METHOD}
        for index, job in enumerate(jobs):
            try:
                (outputs,), memory = TARGET.run(job.path, job.samples, adapter=job.adapter)
            except Refused as reason:
                raise WorkError(f"{job.path}: {reason}") from None
            figures = {**job.decoder.scores(outputs, job.samples.labels), **memory.as_json()}
            yield index, {**figures, "latency_us": None, "load_ms": None, **common}

"""This machine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from benchmarks.devices.device import Device, Job, device
from catalogue.runtime.measure import measure
from catalogue.runtime.records import Json


@device("local")
class Local(Device):
    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, Json]]:
        return measure(jobs, threads)

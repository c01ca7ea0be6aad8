"""This machine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.devices.device import Device, Job, device
from catalogue.runtime.measure import measure


@device("local")
class Local(Device):
    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, dict[str, Any]]]:
        return measure(jobs, threads)

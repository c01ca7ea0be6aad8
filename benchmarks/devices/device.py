"""The interface of a device, and their registry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from benchmarks.units import HERTZ, amount
from catalogue.runtime.errors import InputError, suggest
from catalogue.runtime.measure import Job
from catalogue.runtime.records import Json
from export.targets import DEFAULT


class Device:
    timed = True  # it gives latencies
    target = DEFAULT  # the export target whose files it runs
    clock_hz: float | None = None  # of an emulated core

    def __init__(self, address: str) -> None:
        self.address = address

    def check(self) -> None:
        """Raise now if measuring would fail later."""

    def refusal(self, job: Job) -> str | None:
        """Why this file can't run here, if it can't."""
        return None

    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, Json]]:
        """Yield (a job's index, some of its figures) as they become known.

        They are fields of `Measurement`. Every device gives the decoder's `scores`, `latency_us`, `load_ms`,
        `ram_bytes`, `machine` and `method`.
        """
        raise NotImplementedError


_devices: dict[str, type[Device]] = {}


def device(*schemes: str) -> Callable[[type[Device]], type[Device]]:
    """Register a device for the addresses `scheme` and `scheme://...`."""

    def register(kind: type[Device]) -> type[Device]:
        for scheme in schemes:
            _devices.setdefault(scheme, kind)
        return kind

    return register


def open_device(address: str, clock: str | None = None) -> Device:
    scheme = address.partition("://")[0]
    if scheme not in _devices:
        raise InputError(f"There is no device {address!r}. {suggest(scheme, _devices)}")
    opened = _devices[scheme](address)
    if clock_hz := amount(clock, HERTZ, "--clock", "80MHz"):
        if not opened.clock_hz:
            raise InputError(f"--clock is for an emulated core, such as --device cortex-m4, not for {address}.")
        opened.clock_hz = clock_hz
    return opened

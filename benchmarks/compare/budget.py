"""The limits that a file must keep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from benchmarks.units import BYTES, MICROSECONDS, amount, fine_size
from catalogue.messages import duration, size
from catalogue.runtime.errors import InputError

if TYPE_CHECKING:
    from benchmarks.devices import Device
    from benchmarks.records import Costs


@dataclass(frozen=True)
class Budget:
    bytes: float | None = None
    ram_bytes: float | None = None
    latency_us: float | None = None  # of p95
    flash_bytes: float | None = None

    @classmethod
    def parse(
        cls, max_size: str | None, max_ram: str | None, max_latency: str | None, max_flash: str | None = None
    ) -> Budget:
        return cls(
            amount(max_size, BYTES, "--max-size", "32KB"),
            amount(max_ram, BYTES, "--max-ram", "64KB"),
            amount(max_latency, MICROSECONDS, "--max-latency", "2ms"),
            amount(max_flash, BYTES, "--max-flash", "256KB"),
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def check(self, device: Device) -> None:
        """Refuse, before any work, a limit that this device could not test."""
        if self.latency_us and not device.timed:
            raise InputError(
                f"--device {device.address} has no timing. Leave out --max-latency, and compare multiply-adds."
            )
        if self.flash_bytes and not device.clock_hz:
            raise InputError(
                f"--device {device.address} does not report flash. Limit the file with --max-size, or measure on an "
                "emulated core, such as --device cortex-m4."
            )

    def as_request(self) -> dict[str, float | None]:
        """Without an unset flash limit, so that folders from before there was one still match."""
        return {key: limit for key, limit in vars(self).items() if limit or key != "flash_bytes"}

    def _limits(self, costs: Costs) -> list[tuple[float, str]]:
        """For each limit, the share of it that a file uses, and a phrase with both figures."""
        memory, latency = ("RAM", "latency") if costs.clock_hz else ("memory", "p95 latency")
        limits: list[tuple[str, str, Any, Any, Any]] = [
            ("--max-size", "size", self.bytes, costs.bytes, size),
            ("--max-flash", "flash", self.flash_bytes, costs.flash_bytes, fine_size),
            ("--max-ram", memory, self.ram_bytes, costs.ram_bytes, fine_size),
            ("--max-latency", latency, self.latency_us, costs.latency_us and costs.latency_us.p95, duration),
        ]
        for flag, name, limit, value, _ in limits:
            if limit and value is None:
                raise InputError(f"This device does not report {name}. Leave out {flag}.")
        return [
            (value / limit, f"its {name} is {show(value)}, over the {flag} of {show(limit)}")
            for flag, name, limit, value, show in limits
            if limit
        ]

    def use(self, costs: Costs) -> float:
        """The share of the tightest limit that a file uses."""
        return max((share for share, _ in self._limits(costs)), default=0.0)

    def broken(self, costs: Costs) -> str:
        return " and ".join(phrase for share, phrase in self._limits(costs) if share > 1)

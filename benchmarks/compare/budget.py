"""The limits that a file must keep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from benchmarks.units import BYTES, MICROSECONDS, amount
from catalogue.messages import duration, size
from catalogue.runtime.errors import InputError

if TYPE_CHECKING:
    from benchmarks.records import Costs


@dataclass(frozen=True)
class Budget:
    bytes: float | None = None
    ram_bytes: float | None = None
    latency_us: float | None = None  # of p95

    @classmethod
    def parse(cls, max_size: str | None, max_ram: str | None, max_latency: str | None) -> Budget:
        return cls(
            amount(max_size, BYTES, "--max-size", "32KB"),
            amount(max_ram, BYTES, "--max-ram", "64KB"),
            amount(max_latency, MICROSECONDS, "--max-latency", "2ms"),
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def _limits(self, costs: Costs) -> list[tuple[float, str]]:
        """For each limit, the share of it that a file uses, and a phrase with both figures."""
        limits: list[tuple[str, str, Any, Any, Any]] = [
            ("--max-size", "size", self.bytes, costs.bytes, size),
            ("--max-ram", "memory", self.ram_bytes, costs.ram_bytes, size),
            ("--max-latency", "p95 latency", self.latency_us, costs.latency_us and costs.latency_us.p95, duration),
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

"""The costs that a comparison's tables show."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.compare.records import Comparison
from benchmarks.units import fine_size
from catalogue.messages import duration, number, size
from catalogue.runtime.records import Json


class Column(NamedTuple):
    key: str  # in a row of results
    title: str
    show: Callable[[float | None], str]

    def of(self, row: Json) -> float | None:
        value = row.get(self.key)
        return value["p95"] if isinstance(value, dict) else value


def cost_columns(result: Comparison) -> list[Column]:
    file = Column("bytes", "Size", size)
    if not result.clock_hz:
        return [file, Column("ram_bytes", "Memory", size), Column("latency_us", "p95 latency", duration)]
    return [
        *[file] * bool(result.budget.bytes),
        Column("flash_bytes", "Flash", fine_size),
        Column("ram_bytes", "RAM", fine_size),
        Column("cycles", "Cycles", number),
        Column("latency_us", "Latency", duration),
    ]

"""Amounts as users write them in flags, and read them."""

from __future__ import annotations

import re

from catalogue.messages import size
from catalogue.runtime.errors import InputError

BYTES = {"": 1, "b": 1, "k": 2**10, "kb": 2**10, "kib": 2**10, "m": 2**20, "mb": 2**20, "mib": 2**20, "gb": 2**30}
MICROSECONDS = {"us": 1, "µs": 1, "μs": 1, "ms": 10**3, "s": 10**6}
HERTZ = {"hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}


def amount(text: str | None, units: dict[str, int], flag: str, example: str) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d*\.?\d+) *(\D*)", str(text).strip().lower())
    if not match or match[2] not in units or not float(match[1]):
        raise InputError(f"{flag} takes a number above 0 with a unit, such as {example}, not {text!r}.")
    return float(match[1]) * units[match[2]]


def fine_size(count: float | None) -> str:
    """On a microcontroller, a stack or a small model may take under a tenth of a KB."""
    return f"{count:.0f} B" if count is not None and count < 1000 else size(count)


def megahertz(hertz: float | None) -> str:
    return "-" if hertz is None else f"{hertz / HERTZ['mhz']:g} MHz"

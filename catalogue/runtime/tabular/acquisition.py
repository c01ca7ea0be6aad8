"""Samples in Edge Impulse's data acquisition format: JSON whose payload has `interval_ms`, `sensors` and `values`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError, reading
from . import headers

ENDINGS = (".json", ".cbor")
TIME = "timestamp"  # in milliseconds, as in Edge Impulse's CSV samples


class Sample(NamedTuple):
    columns: tuple[str, ...]  # the time, then the sensors
    units: tuple[str, ...]  # of the sensors
    values: np.ndarray  # [readings, columns]


def is_sample(path: str) -> bool:
    """Other JSON files often lie beside recordings."""
    with reading(path), Path(path).open("rb") as file:
        return not (head := file.read(4096)) or b"payload" in head  # an empty one must not go unnoticed


def read(path: str) -> Sample:
    if path.lower().endswith(".cbor"):
        raise InputError(f"{path} is CBOR, which is not read. Convert the samples to JSON, and keep their names.")
    with reading(path):
        record = json.loads(Path(path).read_bytes())
    try:
        payload = record["payload"]
        interval, sensors, rows = float(payload["interval_ms"]), payload["sensors"], payload["values"]
        names, units = [one["name"] for one in sensors], tuple(str(one.get("units", "")) for one in sensors)
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} is not an Edge Impulse sample: it needs a payload with interval_ms, sensors and values."
        ) from None
    with reading(path, f"Each reading in its values needs a number for each of its {len(names)} sensors."):
        values = np.array(rows, float).reshape(len(rows), len(names))  # one sensor's readings may be bare numbers
    if not 0 < interval < np.inf and len(rows):
        raise InputError(f"{path} has an interval_ms of {interval:g}, so it is no recording. Remove it.")
    columns = tuple(headers.names(path, [TIME, *names]))
    return Sample(columns, units, np.column_stack([np.arange(len(values)) * interval, values]))

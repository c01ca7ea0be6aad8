"""Made-up raw input, to time preprocessing and to test its C++ twin without anyone's data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .adjacency import normalised_adjacency
from .samples import Encoder, Rows, Samples
from .series import standardise

FRAME = (480, 640, 3)


def made_up_readings(encoder: Encoder, noise: np.ndarray) -> np.ndarray:
    """Readings in the sensor's own units, `noise` standard deviations from the usual."""
    return (noise * encoder["scale"] + encoder["mean"]).astype(np.float32)


def made_up_cells(encoder: Encoder, noise: np.ndarray) -> np.ndarray:
    """[rows, columns] of numbers, seconds since 1970, and indices of categories."""
    cells = np.empty(noise.shape)
    for place, column in enumerate(encoder["columns"]):
        if column["type"] == "category":
            cells[:, place] = np.floor(noise[:, place] * 1000) % len(column["values"])
            continue
        values = noise[:, place] * column["scale"][0] + column["mean"][0]
        values = np.sinh(values) * column["knee"] if column.get("knee") else values
        cells[:, place] = values.round() if column["type"] == "date" else values
    return cells


def as_table(encoder: Encoder, cells: np.ndarray) -> Any:
    """Those cells as a file would give them."""
    import pandas as pd

    from .sheets import key

    table = pd.DataFrame(cells, columns=[column["name"] for column in encoder["columns"]])
    for column in encoder["columns"]:
        values = table[column["name"]]
        if column["type"] == "category":
            table[column["name"]] = values.map(dict(enumerate(column["values"]))).astype("string")
        elif column["type"] == "date":
            table[column["name"]] = pd.to_datetime(values, unit="s").astype("string")
    return table.rename(columns=key)


def preparation(encoder: Encoder | None, sample: Samples) -> tuple[str, Callable[[], Samples]]:
    """A function that does the work of encoding one sample from memory, and that work in words."""
    try:
        if encoder and encoder["format"] == "images":
            from .images import Image, fit

            frame = Image.fromarray(np.random.default_rng(0).integers(0, 256, FRAME, np.uint8))
            return "resize a 640x480 frame", lambda: Rows(x=fit(frame, encoder["shape"])[None])
        if encoder and encoder["format"] == "tables":
            from .tables import encode

            row = as_table(encoder, made_up_cells(encoder, np.ones((1, len(encoder["columns"])))))
            return "encode a row", lambda: Rows(x=encode(encoder, row))
    except ImportError as error:  # a board need not have Pillow or pandas
        return f"none, for lack of {'Pillow' if error.name == 'PIL' else error.name}", lambda: sample
    if encoder and encoder["format"] in ("series", "recordings"):
        readings = made_up_readings(encoder, sample.arrays["x"])
        return "standardise the readings", lambda: Rows(x=standardise(encoder, readings))
    if "edges" in sample.arrays:
        graph = next(sample.calls())

        def normalise() -> Samples:
            normalised_adjacency(graph["edges"], len(graph["features"]))
            return sample

        return "normalise the adjacency", normalise
    return "none", lambda: sample

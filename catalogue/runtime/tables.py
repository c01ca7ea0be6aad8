"""Table rows -> standardised numbers."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import cells, sheets
from .samples import Encoder, Rows, unlabelled

Column = dict[str, Any]  # name, type (number, date or category) and what was fitted for that type
DAY = 86_400
CYCLES = (365.2425 * DAY, 7 * DAY, DAY)
LIMIT = 6.0  # standard deviations; one wild value would otherwise use up the int8 input range
FAR = 5.0  # standard deviations, as from a wrong unit


def raw_values(table: pd.DataFrame, column: Column) -> np.ndarray:
    """The unscaled [rows, features] of a number or date column; NaN where blank."""
    values = sheets.require(table, column["name"], "that the model needs")
    if column["type"] == "number":
        numbers = cells.numbers(table, values)[:, None]
        return np.arcsinh(numbers / column["knee"]) if column.get("knee") else numbers
    seconds = cells.seconds(table, values, column["day_first"])[:, None]
    angles = 2 * np.pi * (seconds % CYCLES) / CYCLES
    return np.hstack([seconds, np.sin(angles), np.cos(angles)])


def encode_column(table: pd.DataFrame, column: Column) -> np.ndarray:
    if column["type"] == "category":
        values = cells.categories(sheets.require(table, column["name"], "that the model needs")).fillna("")
        codes = pd.Index(column["values"]).get_indexer(values)  # unseen ones get -1, so no feature is set
        return codes[:, None] == np.arange(len(column["values"]))
    raw = raw_values(table, column)
    scaled = np.nan_to_num((raw - column["mean"]) / column["scale"]).clip(-LIMIT, LIMIT)
    return np.hstack([scaled, np.isnan(raw[:, :1])]) if column["flag_blanks"] else scaled


def encode(encoder: Encoder, table: pd.DataFrame) -> np.ndarray:
    return _side_by_side(encode_column(table, column) for column in encoder["columns"])


def _side_by_side(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Categories stay a byte a value until the end."""
    return np.concatenate(
        [one if one.dtype == bool else one.astype(np.float32) for one in columns], 1, dtype=np.float32
    )


def text_columns(encoder: Encoder) -> list[str]:
    return [column["name"] for column in encoder["columns"] if column["type"] != "number"]


def load(encoder: Encoder, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
    table = sheets.read(path, text_columns(encoder), encoder["decimal_comma"], sheet=sheet)
    names = [f"{path} row {row}" for row in table.index]

    def checked(column: Column) -> np.ndarray:
        values = encode_column(table, column)
        strange = ~values.any(1) if column["type"] == "category" else np.abs(values[:, 0]) >= FAR
        if strange.any():
            where = f"{path}, row {table.index[strange.argmax()]} ({strange.sum()} in all)"
            print(f"Note: {where}: column {column['name']!r} is unlike the training data.", file=sys.stderr)
        return values

    return Rows(x=_side_by_side(map(checked, encoder["columns"])), labels=unlabelled(len(table))), names

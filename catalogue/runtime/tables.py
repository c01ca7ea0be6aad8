"""Table rows -> standardised numbers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import cells, notes, sheets
from .errors import InputError
from .samples import Encoder, Rows, unlabelled

Column = dict[str, Any]  # name, type (number, date or category) and what was fitted for that type
DAY = 86_400
CYCLES = (365.2425 * DAY, 7 * DAY, DAY)
LIMIT = 6.0  # standard deviations; one wild value would otherwise use up the int8 input range
FAR = 5.0  # standard deviations, as from a wrong unit
FEW_ROWS, MANY_ROWS = 3, 10
NEEDED = "that the model needs"
NUMBER_REMEDY = f"{cells.REMEDY} If the column holds codes, train with {{--column category}}."


def raw_values(table: pd.DataFrame, column: Column) -> np.ndarray:
    """The unscaled [rows, features] of a number or date column; NaN where blank."""
    values = sheets.require(table, column["name"], NEEDED)
    if column["type"] == "number":
        numbers = cells.numbers(table, values, NUMBER_REMEDY)[:, None]
        return np.arcsinh(numbers / column["knee"]) if column.get("knee") else numbers
    seconds = cells.seconds(table, values, column)[:, None]
    angles = 2 * np.pi * (seconds % CYCLES) / CYCLES
    return np.hstack([seconds, np.sin(angles), np.cos(angles)])


def _codes(table: pd.DataFrame, column: Column) -> np.ndarray:
    """Each row's index among the column's values; -1 for an unseen one."""
    if column.get("withheld") and sheets.key(column["name"]) not in table:
        return np.full(len(table), -1)
    codes, distinct = pd.factorize(sheets.require(table, column["name"], NEEDED))
    known, wanted = pd.Series(column["values"]), cells.spellings(pd.Series([*distinct, ""]))  # a blank's code is -1
    exact = "flag_blanks" not in column  # in format 1, 7 is not 007
    return (pd.Index(known).get_indexer(wanted) if exact else cells.places(known, wanted))[codes]


def encode_column(table: pd.DataFrame, column: Column) -> np.ndarray:
    if column["type"] == "category":
        return _codes(table, column)[:, None] == np.arange(len(column["values"]))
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


def refuse_blank(table: pd.DataFrame, name: str) -> None:
    """For a column that is all blank, and seldom was in training. In a row or two, that may be chance."""
    problem = f"{table.attrs['path']}: column {name!r} is all blank, but was seldom or never blank in training."
    if len(table) >= FEW_ROWS:
        raise InputError(f"{problem} Fill it in, or train a model with --ignore for it.")
    notes.say(f"{problem} The answer is made without it.")


def _often_blank(column: Column) -> bool:
    return column["flag_blanks"] if "flag_blanks" in column else "" in column["values"]


def check_filled(table: pd.DataFrame, column: Column) -> None:
    """Refuse a column that has gone blank, or at least say so."""
    if column.get("withheld") or not _blanks(sheets.require(table, column["name"], NEEDED), column).all():
        return
    if not _often_blank(column):
        refuse_blank(table, column["name"])
    elif len(table) >= MANY_ROWS:
        notes.say(f"{table.attrs['path']}: column {column['name']!r} is all blank.")


def _blanks(values: pd.Series, column: Column) -> np.ndarray:
    blank = pd.isna(values.array)
    return blank | values.isin(cells.BLANKS).to_numpy() if column["type"] == "date" else blank


def _say_where_unlike(table: pd.DataFrame, column: Column, encoded: np.ndarray) -> None:
    values = sheets.require(table, column["name"], NEEDED)
    blank = _blanks(values, column)
    if blank.all():
        check_filled(table, column)
        return
    strange = ~encoded.any(1) if column["type"] == "category" else np.abs(encoded[:, 0]) >= FAR
    if "range" in column:
        numbers = values.to_numpy(np.float64)
        expected = _within_bounds(numbers, column.get("bounds", {}))
        strange = (strange & ~expected) | _outside(numbers, expected, *column["range"])
    findings = {"is unlike the training data": strange & ~blank, "is blank": blank & (not _often_blank(column))}
    for finding, rows in findings.items():
        if rows.any():
            where = f"{table.attrs['path']}, row {table.index[rows.argmax()]} ({rows.sum():,} in all)"
            notes.say(f"{where}: column {column['name']!r} {finding}.")


def _within_bounds(values: np.ndarray, bounds: dict[str, float]) -> np.ndarray:
    """The values that training wrote as <2 or >100, short of those that only another unit explains."""
    below, above = bounds.get("below", np.nan), bounds.get("above", np.nan)
    under = (values <= below) & (values >= (0 if below > 0 else 10 * below))
    return under | ((values >= above) & (values <= max(10 * above, 0)))


def _outside(values: np.ndarray, expected: np.ndarray, low: float, high: float) -> np.ndarray:
    """The values that another unit would explain. Too small ones stay within a few standard deviations."""
    outside, size = ((values < low) | (values > high)) & ~expected, np.abs(values)
    if (count := np.count_nonzero(size >= 0)) >= MANY_ROWS:
        if np.count_nonzero(outside) > count / 2:
            return outside
        if 0 < np.fmax.reduce(size) < max(-low, high) / 50:
            return size >= 0
    return outside & (size < min(abs(low), abs(high)) / 5 * (low * high > 0))


def _checked(table: pd.DataFrame, column: Column) -> np.ndarray:
    encoded = encode_column(table, column)
    if not column.get("withheld"):
        _say_where_unlike(table, column, encoded)
    return encoded


def point_out_unlike(encoder: Encoder, table: pd.DataFrame) -> None:
    """Say what `load` says of blanks and of values unlike those of training. Like it, refuse a column gone blank."""
    for column in encoder["columns"]:
        _checked(table, column)


def load(encoder: Encoder, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
    table = sheets.read_input(encoder, path, text_columns(encoder), sheet)
    prefix = f"{path} row "
    names = [prefix + str(row) for row in table.index.tolist()]
    x = _side_by_side(_checked(table, column) for column in encoder["columns"])
    return Rows(x=x, labels=unlabelled(len(table))), names

"""Noticing, before a model answers, that a column has gone blank or is unlike the training data."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .. import notes
from ..errors import InputError
from . import cells
from .columns import Column

FAR = 5.0  # standard deviations, as from a wrong unit
FEW_ROWS, MANY_ROWS = 3, 10


def refuse_blank(table: pd.DataFrame, name: str) -> None:
    """For a column that is all blank, and seldom was in training. In a row or two, that may be chance."""
    problem = f"{table.attrs['path']}: column {name!r} is all blank, but was seldom or never blank in training."
    if len(table) >= FEW_ROWS:
        raise InputError(f"{problem} Fill it in, or train a model with --ignore for it.")
    notes.say(f"{problem} The answer is made without it.")


def check_filled(table: pd.DataFrame, column: Column) -> None:
    """Refuse a column that has gone blank, or at least say so."""
    if column.withheld or not _blanks(column.of(table), column).all():
        return
    if not column.flag_blanks:
        refuse_blank(table, column.name)
    elif len(table) >= MANY_ROWS:
        notes.say(f"{table.attrs['path']}: column {column.name!r} is all blank.")


def _blanks(values: pd.Series, column: Column) -> np.ndarray:
    blank = pd.isna(values.array)
    return blank | values.isin(cells.BLANKS).to_numpy() if column.type == "date" else blank


def say_where_unlike(table: pd.DataFrame, column: Column, encoded: np.ndarray) -> None:
    values = column.of(table)
    blank = _blanks(values, column)
    if blank.all():
        check_filled(table, column)
        return
    strange = ~encoded.any(1) if column.type == "category" else np.abs(encoded[:, 0]) >= FAR
    if column.range:
        numbers = values.to_numpy(np.float64)
        expected = _within_bounds(numbers, column.bounds)
        strange = (strange & ~expected) | _outside(numbers, expected, *column.range)
    findings = {"is unlike the training data": strange & ~blank, "is blank": blank & (not column.flag_blanks)}
    for finding, rows in findings.items():
        if rows.any():
            where = f"{table.attrs['path']}, row {table.index[rows.argmax()]} ({rows.sum():,} in all)"
            notes.say(f"{where}: column {column.name!r} {finding}.")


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

"""What a table's column holds: measurements, dates, categories or codes, or nothing that a model should see."""

from __future__ import annotations

import re
from typing import cast

import numpy as np
import pandas as pd

from catalogue.kinds.tables import personal
from catalogue.runtime.tabular import cells
from catalogue.runtime.tabular.cell_errors import flag
from catalogue.runtime.tabular.cells import declared
from catalogue.runtime.tabular.columns import ColumnType

MAX_CATEGORIES = 100
ENTITIES = (
    f"{personal.ROLES}|cust|emp|account|acct|order|invoice|ticket|transaction|record|row|case|sample|serial|session"
    "|visit|device|machine|product|item|loan|policy|claim|booking|event|node|run|batch|lot|seq|ref|reference|unique"
)
ID_NAME = re.compile(rf"(\b|({ENTITIES})|\b[cgpsu]|\b[gu]u)id$")  # but not paid, valid or humid
NUMBERING = re.compile(  # but not a body mass index or a Reynolds number
    rf"^id\b|^unnamed|^(index|idx|key|nr|row|)$|({ENTITIES}) ?(no|nr|num|number|key|index|idx)$"
)
CODE_NAME = re.compile(r"(\b|zip|post|postal)code$|\b(zip|plz)$")
COUNT_NAME = re.compile(r"\b(second|minute|hour|day|week|month|year|age|count)s?\b")  # often padded, but not codes
LETTERED_CODE = r"[A-Za-z]{1,3}-?\d+(\.\d+)?[A-Za-z]?|\d+[A-Z]{1,2}"
MISTYPED_NUMBER = r"[\d.oOlI]+"


def column_type(column: pd.Series) -> ColumnType:
    if kind := declared(column):
        return cast(ColumnType, kind)
    if cells.is_numeric(column):
        return "number"
    if cells.holds_durations(column):
        return "number"
    if cells.is_dates(column):
        return "date"
    name = personal.words(str(column.name))
    named_as_id = bool(ID_NAME.search(name) or NUMBERING.search(name) or personal.reaches_people(name))
    too_varied = _seldom_recur(column) or column.nunique() > MAX_CATEGORIES
    return "number" if cells.mostly_numbers(column, named_as_id, too_varied) and not _are_codes(column) else "category"


def _seldom_recur(column: pd.Series) -> bool:
    return bool(column.nunique() > max(10, column.count() / 2))


def _are_codes(column: pd.Series) -> bool:
    """Whether text that is mostly numbers has leading zeros, or letters where codes have them and typos don't."""
    if CODE_NAME.search(personal.words(str(column.name))) or cells.has_leading_zeros(column):
        return True
    counts = column.value_counts()
    text = cells.filled(pd.Series(counts.index))
    odd = text[~text.str.fullmatch(r"[\d.]+")]
    lettered = odd.str.fullmatch(LETTERED_CODE) & ~odd.str.fullmatch(MISTYPED_NUMBER)
    padded = text.str.match(r"0\d").any()
    plain_share = 1 - counts.iloc[odd.index].sum() / counts.sum()
    multiples = plain_share < 0.5 or odd.str.fullmatch(r"\d+[KM]").all()
    recur = len(counts) <= counts.sum() / 2
    return bool(lettered.all() and not multiples and recur and (padded or counts.iloc[odd.index].sum() > 1))


def settle_codes(table: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """Turn codes into text, and padded measurements into numbers. Returns a note on each column of codes."""
    notes = {}
    for name in names:
        column = table[name]
        named = CODE_NAME.search(personal.words(name))
        if declared(column) or (cells.is_numeric(column) and not (named and _are_whole(column.dropna().to_numpy()))):
            continue
        if cells.is_numeric(column):
            table[name] = column.astype("Int64").astype("string")
        elif not cells.has_leading_zeros(column):
            continue
        elif not named and _are_padded_measurements(column, numbers := cells.numbers(table, column)):
            table[name] = numbers
            continue
        notes[name] = f"Column {name!r} is read as codes. If it holds amounts, add {flag(name, 'number')}."
    return notes


def _are_padded_measurements(column: pd.Series, numbers: np.ndarray) -> bool:
    count = column.nunique()
    close_together = np.nanmax(numbers) - np.nanmin(numbers) < 20 * count
    return bool(COUNT_NAME.search(personal.words(str(column.name))) or (count > MAX_CATEGORIES and close_together))


def _are_whole(values: np.ndarray) -> bool:
    return bool(((values == values.round()) & (np.abs(values) < 2**63)).all())


def looks_like_id(column: pd.Series) -> bool:
    """Whole numbers that are named as an ID, or that count the rows."""
    values = column.to_numpy(np.float64) if cells.is_numeric(column) and not declared(column) else np.zeros(0)
    values = values[np.isfinite(values)]
    if len(values) <= 10 or not _are_whole(values[:100]) or np.ptp(values) < 10 or not _are_whole(values):
        return False
    name = personal.words(str(column.name))
    if ID_NAME.search(name):
        return True
    counts_rows = 0.9 * len(values) < np.ptp(values) + 1 < 1.1 * len(values) or np.ptp(np.diff(values)) == 0
    return bool((counts_rows or NUMBERING.search(name)) and len(pd.unique(values)) >= 0.95 * len(values))


def why_unusable(column: pd.Series) -> str | None:
    """The reason to leave a feature column out, if there is one. It quotes no value."""
    name, count = str(column.name), column.count()
    numeric = cells.is_numeric(column)
    values = np.unique([column.min(), column.max()]) if numeric else column.dropna().unique()
    if count == 0 or (len(values) == 1 and count == len(column)):
        return "it is empty or constant"
    if declared(column):
        return None
    if numeric and personal.reaches_people(name) and values[-1] >= 1e6:
        return f"it seems to hold contact details or identity numbers. To keep it, add {flag(name, 'number')}"
    if numeric:
        return f"it looks like an ID. To keep it, add {flag(name, 'number')}" if looks_like_id(column) else None
    kind = column_type(column)
    if kind == "category" and _seldom_recur(column):
        if column.dropna().head(20).str.contains(r"\w\.[A-Za-z]{3,4}$").all() and not column.str.contains("@").any():
            return "it seems to name files. To train on those, add --image-size N or --window N"
        return f"it looks like an ID or free text. To keep it, add {flag(name, 'category')}"
    surveyed = values[: 10 * cells.SURVEYED].tolist()
    if kind != "date" and (what := personal.what_is_personal(name, surveyed)):
        return f"it seems to hold {what}, which a bundle would list. To allow that, add {flag(name, 'category')}"
    return None

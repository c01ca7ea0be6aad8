"""A table's columns as numbers, categories or seconds, however their cells are spelled."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from . import amounts, dates
from .doubts import Unclear, fail
from .quantities import UNIT

__all__ = ["categories", "fail", "is_dates", "is_numeric", "mostly_numbers", "numbers", "seconds"]

TEXT_BLANKS = ["", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!"]
BLANKS = [*TEXT_BLANKS, "?", "-", "--", ".", "None", "none"]  # among categories, these may well be real values
SURVEYED = 2000  # rows that tell a column's type
REMEDY = "Correct it, or empty the cell."


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def by_value(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Converts each different value once: a long column has few. They are indexed by their first rows."""
    if len(column) > SURVEYED and column.iloc[:: len(column) // SURVEYED].is_unique:  # as time stamps are
        return convert(column.dropna()).reindex(column.index).rename(column.name)
    codes, distinct = pd.factorize(column)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    values = pd.Series(distinct, column.index[firsts], name=column.name)
    converted = convert(values).reindex(values.index)
    return pd.Series(converted.array.take(codes, allow_fill=True), column.index, name=column.name)


def trimmed(values: pd.Series) -> pd.Series:
    """Text without its margins, and NA for the spellings of a blank."""
    text = values.astype("string").str.strip()
    return text.mask(text.str.lower().isin(TEXT_BLANKS))


def filled(values: pd.Series) -> pd.Series:
    """The cells of a column of numbers or dates that are not blank."""
    text = trimmed(values)
    return values[text.notna() & ~text.isin(BLANKS)]


def to_numbers(column: pd.Series, context: amounts.Context) -> tuple[pd.Series, str, str | None]:
    """A column's numbers, their unit, and the decimal mark if one had to be chosen. Raises `Unclear`."""
    unit, mark = "", None

    def convert(values: pd.Series) -> pd.Series:
        nonlocal unit, mark
        values = filled(values)
        quantities = amounts.parsed(values)
        if len(quantities) < len(values):
            bad = pd.Series(~values.index.isin(quantities.index), values.index)
            under_header = bool(bad.idxmax() == column.index[0]) and len(quantities) > 0
            raise Unclear(bad, "is not a number. {remedy}" + " If this row gives the units, remove it." * under_header)
        result, mark = amounts.values(quantities, context)
        unit = amounts.unit(quantities, result, context)
        if quantities["bound"].any():
            context.notes.append("a bound such as <5 counts as the number itself")
        return result

    return by_value(column, convert).astype("float64"), unit, mark


def holds_numbers(column: pd.Series) -> bool:
    """Whether the first different values of a column are all amounts."""
    if len(amounts.parsed(first := filled(column.head(amounts.FEW)))) < len(first):
        return False
    values = filled(column.drop_duplicates().head(5 * amounts.FEW))
    quantities = amounts.parsed(values)
    return len(quantities) == len(values) and amounts.are_measurements(values, quantities)


def has_leading_zeros(column: pd.Series) -> bool:
    """Whether a column holds whole numbers written as codes are, such as 007."""
    if not trimmed(filled(column.head(amounts.FEW))).str.isdigit().all():
        return False
    text = trimmed(filled(column.drop_duplicates()))
    return bool(text.str.isdigit().all() and text.str.fullmatch(r"0\d+").any())


def mostly_numbers(column: pd.Series) -> bool:
    """Whether a text column is a column of amounts with a few bad cells, or with several units."""
    counts = column.iloc[:: 1 + len(column) // SURVEYED].value_counts()
    quantities = amounts.parsed(values := filled(pd.Series(counts.index)))
    units = quantities["unit"]
    known = [unit for unit in units.unique() if not unit or UNIT.fullmatch(unit)]
    good = units.index[
        (units.isin(known) | (units.map(units.value_counts()) > 0.9 * len(units))) & ~quantities["bound"]
    ]
    share = counts.iloc[good.union(units.index[quantities["bound"]])].sum() / max(counts.iloc[values.index].sum(), 1)
    return len(good) > amounts.FEW and bool(share > 0.9)


def numbers(table: pd.DataFrame, column: pd.Series, remedy: str = REMEDY) -> np.ndarray:
    """A column that must hold finite numbers or blanks."""
    if not is_numeric(column):
        mark = {True: ",", False: ".", None: None}[table.attrs.get("decimal_comma")]
        try:
            column = to_numbers(column, amounts.Context(file_mark=mark, separator=table.attrs.get("separator")))[0]
        except Unclear as doubt:
            raise doubt.error(table, column, remedy) from None
    values = column.to_numpy(np.float64, na_value=np.nan)
    if (np.abs(values) > 1e38).any():
        raise fail(table, column, column.abs() > 1e38, f"is infinite or too large. {remedy}")
    return values


def spellings(column: pd.Series) -> pd.Series:
    """Text without letter case, repeated spaces or the `.0` of a whole number."""

    def convert(values: pd.Series) -> pd.Series:
        text = values.astype("string").str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
        return text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)

    return by_value(column, convert)


def categories(column: pd.Series) -> pd.Series:
    """Text as it is compared: `spellings`, without a full stop or the leading zeros that a spreadsheet strips."""

    def convert(values: pd.Series) -> pd.Series:
        text = spellings(values).str.replace(r"([^\d.])\.$", r"\1", regex=True)
        return text.str.replace(r"^0+(\d+(\.\d+)?)$", r"\1", regex=True)

    return by_value(column, convert)


def places(known: pd.Series, wanted: pd.Series) -> np.ndarray:
    """Where each wanted value is among the known: exactly, or else as the only one of its category; or -1."""
    found = pd.Index(known).get_indexer(wanted)
    if (missing := found < 0).any():
        loose = categories(known.reset_index(drop=True)).drop_duplicates(keep=False)
        found[missing] = np.append(loose.index, -1)[pd.Index(loose).get_indexer(categories(wanted[missing]))]
    return found


def is_dates(column: pd.Series) -> bool:
    if is_numeric(column):
        return False
    head = [cell for cell in column.dropna().head(200) if cell not in BLANKS]
    return sum(bool(dates.EITHER.match(cell)) for cell in head) > 0.9 * len(head)


def declared_detail(table: pd.DataFrame, column: pd.Series) -> str | None:
    """The `dmy` of --column NAME=date:dmy."""
    return table.attrs.get("types", {}).get(column.name, "").partition(":")[2] or None


def date_order(table: pd.DataFrame, column: pd.Series) -> str | None:
    """The order of day, month and year, if the column has dates that need one."""
    try:
        return declared_detail(table, column) or dates.find_order(column.drop_duplicates())
    except Unclear as doubt:
        raise doubt.error(table, column) from None


def seconds(table: pd.DataFrame, column: pd.Series, fitted: dict | None = None) -> np.ndarray:
    """Dates or times of day as seconds since 1970; NaN where blank.

    `fitted` is the encoder's entry for a date column. Without it, these are the times of a recording.
    """
    known = fitted or {"order": declared_detail(table, column)}

    def convert(values: pd.Series) -> pd.Series:
        text = values.astype("string")[~values.isin(BLANKS)]
        text = text.mask(text.str.fullmatch(dates.CLOCK), "1970-01-01 " + text)
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        times = dates.from_iso(text)
        if (serial := text[times.isna()].str.fullmatch(dates.SERIAL)).any():
            times = times.combine_first(dates.from_serial(text[serial.index[serial]]))
        others = text[times.isna()]
        if len(others) and "day_first" in known:
            times = times.combine_first(dates.from_any(others, dates.format_1_day_first(others, known["day_first"])))
        elif len(others):
            order = declared_detail(table, column) if not table.attrs.get("trained") else None
            order = order or dates.find_order(others, known["order"], continuous=not fitted)
            others = dates.with_full_years(others, order, known.get("first_year", dates.FIRST_YEAR))
            times = times.combine_first(dates.from_iso(others))
            times = times.combine_first(dates.from_any(others[times[others.index].isna()]))
        if times.isna().any():
            raise Unclear(times.isna(), "is not a date. Write it as YYYY-MM-DD.")
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()

    try:
        return by_value(column, convert).to_numpy(np.float64, na_value=np.nan)
    except Unclear as doubt:
        raise doubt.error(table, column) from None

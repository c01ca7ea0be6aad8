"""A table's columns as numbers, categories or seconds, however their cells are spelled."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from . import amounts, dates
from .cell_errors import Unclear, fail
from .quantities import UNIT, Formatted

__all__ = ["categories", "fail", "is_dates", "is_numeric", "mostly_numbers", "numbers", "seconds"]

TEXT_BLANKS = ["", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!"]
BLANKS = [*TEXT_BLANKS, "?", "-", "--", ".", "None", "none"]  # among categories, these may well be real values
# Control characters, also as workbooks escape them, and others that take no room.
UNSEEN = r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f" + "\u200b\u200e\u200f\u2060\ufeff]|_x00[01][0-9A-F]_"
DURATION_NAME = re.compile(r"duration|elapsed|dauer|durée|mm:ss|(\b|_)(pace|length|(lap|run)[ _]?time)(\b|_)")
UNDETECTED = re.compile(r"(?i)n\.?d\.?|bdl|<? ?l?lo[dq]|not detected|trace")
SURVEYED = 2000  # rows that tell a column's type
REMEDY = "Correct it, or empty the cell."


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def by_value(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Converts each different value once: a long column has few. They are indexed by their first rows."""
    samples = (column.head(SURVEYED), column.iloc[:: 1 + len(column) // SURVEYED])
    if len(column) > SURVEYED and all(one.is_unique for one in samples):  # as time stamps are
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


def visible(values: pd.Series) -> pd.Series:
    """Text without the characters that nobody sees."""
    return values.astype("string").str.replace(UNSEEN, "", regex=True)


def filled(values: pd.Series) -> pd.Series:
    """The cells of a column of numbers or dates that are not blank."""
    text = trimmed(values)
    return values[text.notna() & ~text.isin(BLANKS)]


def to_numbers(column: pd.Series, context: amounts.Context) -> tuple[pd.Series, str, str | None]:
    """A column's numbers, their unit, and the decimal mark if one had to be chosen. Raises `Unclear`."""
    unit, mark = "", None
    durations = context.durations or holds_durations(column)

    def convert(values: pd.Series) -> pd.Series:
        nonlocal unit, mark
        values = filled(values)
        if durations and (lengths := values.map(dates.duration).dropna()).size:
            values = values.astype(object)
            values[lengths.index] = [Formatted(length, "s") for length in lengths]
            context.notes.append("a duration such as 1:30 or 0:01:30 counts as 90 seconds")
        quantities = amounts.parsed(values)
        if len(quantities) < len(values):
            bad = pd.Series(~values.index.isin(quantities.index), values.index)
            under_header = bool(bad.idxmax() == column.index[0]) and len(quantities) > 0
            hints = " If this row gives the units, remove it." * under_header
            if UNDETECTED.fullmatch(str(values[bad.idxmax()]).strip()):
                hints += " If it means too little to detect, write the limit, such as <0.5."
            raise Unclear(bad, "is not a number. {remedy}" + hints)
        result, mark = amounts.values(quantities, context)
        unit = amounts.unit(quantities, result, context)
        if quantities["bound"].any():
            context.notes.append("a bound such as <5 counts as the number itself")
            context.bounds = amounts.bounds(quantities, result)
        return result

    return by_value(column, convert).astype("float64"), unit, mark


def holds_numbers(column: pd.Series) -> bool:
    """Whether the first different values of a column are all amounts."""
    if len(amounts.parsed(first := filled(column.head(amounts.FEW)))) < len(first):
        return False
    values = filled(column.drop_duplicates().head(5 * amounts.FEW))
    quantities = amounts.parsed(values)
    return len(quantities) == len(values) and amounts.are_measurements(values, quantities)


def holds_durations(column: pd.Series) -> bool:
    """Whether a column's m:ss or h:mm:ss can't be times of day, by their size or by its name."""
    head = [str(cell).strip() for cell in column.dropna().head(200)]
    head = [cell for cell in head if cell not in BLANKS]
    if sum(bool(dates.DURATION.fullmatch(cell)) for cell in head) <= len(head) / 2:
        return False
    lengths = filter(dates.DURATION.fullmatch, (str(cell).strip() for cell in column.unique()))
    return bool(DURATION_NAME.search(str(column.name))) or not all(map(dates.TIME_OF_DAY.fullmatch, lengths))


def has_leading_zeros(column: pd.Series) -> bool:
    """Whether a column holds whole numbers written as codes are, such as 007."""
    if not trimmed(filled(column.head(amounts.FEW))).str.isdigit().all():
        return False
    text = trimmed(filled(column.drop_duplicates()))
    return bool(text.str.isdigit().all() and text.str.fullmatch(r"0\d+").any())


def mostly_numbers(column: pd.Series, named_as_id: bool = False, too_varied: bool = False) -> bool:
    """Whether a text column is a column of amounts with some odd cells, or with several units.

    Whole numbers among many odd cells may be categories, unless the column is `too_varied` for that.
    """
    counts = column.iloc[:: 1 + len(column) // SURVEYED].value_counts()
    quantities = amounts.parsed(values := filled(pd.Series(counts.index)))
    units = quantities["unit"]
    known = [unit for unit in units.unique() if not unit or UNIT.fullmatch(unit)]
    unit_share = units.map(units.value_counts()).astype(float) / max(len(units), 1)
    good = units.isin(known) | (unit_share > 0.9) | quantities["bound"]

    def share() -> float:
        return counts.iloc[good.index[good]].sum() / max(counts.iloc[values.index].sum(), 1)

    if (good & ~quantities["bound"]).sum() > amounts.FEW and share() > 0.9:
        return True
    # Decimals, and a unit that is set apart, tell 2.50 CR from seat 2C.
    measured = values[units.index].astype(str).str.contains(r"\d[.,]\d|\d[ °%][^\d]|\d%|^[$€£¥₹]").astype(bool)
    good |= measured & (unit_share > 0.1)
    if named_as_id or max(share(), good.sum() / max(len(values), 1)) <= 0.5:
        return False
    if measured[good].mean() > 0.5:
        return too_varied or bool((good & ~quantities["bound"]).sum() > amounts.FEW)
    serials = quantities["point"].median() >= 10_000 and len(values) - good.sum() > amounts.FEW  # some with letters
    return too_varied and not serials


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
        text = spellings(visible(values)).str.replace(r"([^\d.])\.$", r"\1", regex=True)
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


def declared(column: pd.Series) -> str:
    """The type that --column gives it, or ""."""
    return column.attrs.get("types", {}).get(column.name, "").partition(":")[0]


def declared_detail(table: pd.DataFrame, column: pd.Series) -> str | None:
    """The `dmy` of --column NAME=date:dmy."""
    return table.attrs.get("types", {}).get(column.name, "").partition(":")[2] or None


def date_order(table: pd.DataFrame, column: pd.Series) -> str | None:
    """The order of day, month and year, if the column has dates that need one."""
    try:
        return declared_detail(table, column) or dates.find_order(column.drop_duplicates())
    except Unclear as doubt:
        raise doubt.error(table, column) from None


def seconds(table: pd.DataFrame, column: pd.Series, fitted: dates.Spelling | None = None) -> np.ndarray:
    """Dates or times of day as seconds since 1970; NaN where blank.

    `fitted` is how a table's column was spelt in training. Without it, these are the times of a recording.
    """
    known = fitted or dates.Spelling(declared_detail(table, column))

    def convert(values: pd.Series) -> pd.Series:
        text = values.astype("string")[~values.isin(BLANKS)]
        given = text
        text = text.mask(text.str.fullmatch(dates.CLOCK), "1970-01-01 " + text)
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        times = dates.from_iso(text)
        if (serial := text[times.isna()].str.fullmatch(dates.SERIAL)).any():
            times = times.combine_first(dates.from_serial(text[serial.index[serial]]))
        others = text[times.isna()]
        if len(others) and known.format_1:
            times = times.combine_first(dates.from_any(others, dates.format_1_day_first(others, known.day_first)))
        elif len(others):
            order = declared_detail(table, column) if not table.attrs.get("trained") else None
            order = order or dates.find_order(others, known.order, continuous=not fitted)
            others = dates.with_full_years(others, order, known.first_year)
            times = times.combine_first(dates.from_iso(others))
            times = times.combine_first(dates.from_any(others[times[others.index].isna()]))
        result = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        late = given[result[given.index].isna()]  # a clock may run on past 24:00
        result = result.fillna(late.map(lambda cell: dates.duration(cell, hours_first=True)).astype(float))
        if result.isna().any():
            raise Unclear(result.isna(), "is not a date. Write it as YYYY-MM-DD.")
        return result

    try:
        return by_value(column, convert).to_numpy(np.float64, na_value=np.nan)
    except Unclear as doubt:
        raise doubt.error(table, column) from None

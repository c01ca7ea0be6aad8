"""The many spellings of blanks, numbers and dates in a table's cells."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .errors import InputError

BLANKS = ["", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!", "?", "-", "--", ".", "None", "none"]
DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d)($|[ T,])"
DATE += r"|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2,4}\b|[^\W\d]{3,9}\.? \d{1,2},? \d{4}"
CLOCK = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)?"


def fail(table: pd.DataFrame, column: pd.Series, bad: pd.Series, problem: str) -> InputError:
    """An error that names the first cell marked in `bad`."""
    row = bad.idxmax()
    cell = "an empty cell" if pd.isna(column[row]) else repr(str(column[row]))
    return InputError(f"{table.attrs['path']}, row {row}, column {column.name!r}: {cell} {problem}")


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def tidy_column(column: pd.Series, as_text: bool, decimal_comma: bool | None) -> pd.Series:
    """Numbers where every filled cell is one, else trimmed text."""
    if column.dtype == object and decimal_comma:  # parts of a long mixed column were parsed already
        column = column.map(lambda cell: str(cell).replace(".", ",") if isinstance(cell, float) else cell)
    text = column.astype("string").str.strip()
    # Among labels and categories, "-" or "?" may well be a real value.
    text = text.mask(text.str.lower().isin(BLANKS[:8]))
    if as_text:
        return text
    filled = text.mask(text.isin(BLANKS))
    if _parse_numbers(filled.dropna().head(20), decimal_comma).isna().any():
        return text
    values = _parse_numbers(filled, decimal_comma)
    return values if values.count() == filled.count() else text


def _parse_numbers(text: pd.Series, decimal_comma: bool | None) -> pd.Series:
    text = text.str.replace("(?i)^true$", "1", regex=True).str.replace("(?i)^false$", "0", regex=True)
    text = text.str.replace("\u2212", "-").str.replace("^[$€£] ?| ?[$€£%]$", "", regex=True)
    marks = " \u00a0\u202f'" + {True: ".", False: ",", None: ""}[decimal_comma]
    grouped = text.str.fullmatch(f"[-+]?[1-9]\\d{{0,2}}([{marks}]\\d{{3}})+([.,]\\d+)?").fillna(False)
    text = text.mask(grouped, text.str.replace(f"[{marks}]", "", regex=True))
    if decimal_comma or (decimal_comma is None and _has_plain_decimal_comma(text)):
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype("float64")


def _has_plain_decimal_comma(text: pd.Series) -> bool:
    return bool(text.str.fullmatch(r"[-+]?(\d+,(\d{1,2}|\d{4,})|0,\d+)").any())


def mostly_numbers(column: pd.Series) -> bool:
    """Whether a text column is a column of numbers with a few bad cells."""
    filled = column.dropna()
    looks = filled.str.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
    return len(filled) > 0 and looks.mean() > 0.9 and filled[looks].nunique() > 10


def numbers(table: pd.DataFrame, column: pd.Series, remedy: str = "Correct it, or empty the cell.") -> np.ndarray:
    """A column that must hold finite numbers or blanks."""
    if not is_numeric(column):
        if column.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").any():
            unclear = column.str.contains(",").fillna(False)
            raise fail(table, column, unclear, "may have a decimal or a thousands comma. Write it without one.")
        bad = _parse_numbers(column, True).isna() & column.notna() & ~column.isin(BLANKS)
        raise fail(table, column, bad if bad.any() else column.notna(), f"is not a number. {remedy}")
    values = column.to_numpy(np.float64, na_value=np.nan)
    if (np.abs(values) > 1e38).any():
        raise fail(table, column, column.abs() > 1e38, f"is infinite or too large. {remedy}")
    return values


def categories(column: pd.Series) -> pd.Series:
    """Text as it is compared: without letter case, repeated spaces or the `.0` of a whole number."""
    codes, distinct = pd.factorize(column)  # a long column has few different values
    text = (
        pd.Series(distinct).astype("string").str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
    )
    text = text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    return pd.Series(text.array.take(codes, allow_fill=True), column.index, name=column.name)


def is_dates(column: pd.Series) -> bool:
    head = column.dropna().head(200)
    return not is_numeric(column) and len(head) > 0 and head.str.match(f"(?:{DATE}|{CLOCK}$)").mean() > 0.9


def day_first(table: pd.DataFrame, column: pd.Series, known: bool | None = None) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day; None where the column has none such."""
    parts = column.drop_duplicates().str.extract(r"^(\d{1,2})([-/.])(\d{1,2})[-/.]").dropna()
    if parts.empty:
        return known
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    if (parts[1] == ".").all() or (first == second).all():  # nobody writes month.day.year
        return True
    if known is None:
        raise fail(table, column, first != second, "may be day/month or month/day. Write dates as YYYY-MM-DD.")
    return known


def seconds(table: pd.DataFrame, column: pd.Series, known_day_first: bool | None = None) -> np.ndarray:
    """Dates or times of day as seconds since 1970; NaN where blank."""
    text = column.astype("string").mask(column.isin(BLANKS))
    text = text.mask(text.str.fullmatch(CLOCK).fillna(False), "1970-01-01 " + text)
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    others = text[dates.isna()].dropna()
    if len(others):
        first = bool(day_first(table, others, known_day_first))
        dates = dates.combine_first(pd.to_datetime(others, format="mixed", dayfirst=first, errors="coerce", utc=True))
    if (dates.isna() & text.notna()).any():
        raise fail(table, column, dates.isna() & text.notna(), "is not a date. Write it as YYYY-MM-DD.")
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)

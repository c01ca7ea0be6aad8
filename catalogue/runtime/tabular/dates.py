"""Dates, times of day and durations, and the order of day, month and year."""

from __future__ import annotations

import re
from math import nan
from typing import NamedTuple

import pandas as pd

from .cell_errors import Unclear

DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d?|\d\d\.\d\d\.\d\d)($|[ T,])"
DATE += r"|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2,4}\b|[^\W\d]{3,9}\.? \d{1,2},? \d{4}"
CLOCK = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)?"
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):.*|24:00(:00)?")
DURATION = re.compile(r"(-)?(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")  # a workbook's has days
EITHER = re.compile(f"(?:{DATE}|{CLOCK}$)")
FIELDS = r"^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d{1,2})(?!\d)(.*)"
NAMED_MONTH = r"^(\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+)(\d\d)(?![\d:])"
SERIAL = r"[1-7]\d{4}([.,]\d+)?"  # a spreadsheet's count of days, shown when a cell loses its format
ORDERS = {"dmy": "day/month", "mdy": "month/day", "ymd": "year/month/day"}
FIRST_YEAR = 1950  # of the hundred that two digits stand for


class Spelling(NamedTuple):
    order: str | None  # of day, month and year
    first_year: int = FIRST_YEAR
    day_first: bool | None = None  # all that format 1 recorded
    format_1: bool = False


def _in_order(fields: pd.DataFrame, order: str, first_year: int = FIRST_YEAR) -> pd.Series:
    """The days that the fields name when read in this order; NaT where there is no such day."""
    day, month, year = (fields[(0, 2, 3)[order.index(part)]].astype(int) for part in "dmy")
    year = year.mask(year < 100, _full_year(year, first_year))
    parts = pd.DataFrame({"year": year, "month": month, "day": day.mask(day > 31, 0)})
    return pd.to_datetime(parts, errors="coerce")


def _full_year(year: pd.Series | int, first_year: int) -> pd.Series | int:
    return first_year + (year - first_year) % 100


def find_order(text: pd.Series, known: str | None = None, continuous: bool = False) -> str | None:
    """The order of dates such as 01/02/24: what they show, or else `known`. None where there are none such.

    `continuous` says that these are the times of a recording, which stay within days.
    """
    fields = text.str.extract(FIELDS).dropna().iloc[:, :4].drop_duplicates()
    if fields.empty:
        return known
    days = {order: _in_order(fields, order) for order in ORDERS}
    most = max(one.count() for one in days.values())
    orders = [order for order, one in days.items() if one.count() == most]
    # A field that runs through a month's days, beside one that does not, is the day.
    first, last = fields[0].astype(int), fields[3].astype(int)
    for day, year, wrong in ((first, last, ["ymd"]), (last, first, ["dmy", "mdy"])):
        if 29 <= day.max() <= 31 and day.nunique() >= max(12, 2 * year.nunique()):
            orders = [order for order in orders if order not in wrong] or orders
    if known in orders:
        return known
    if "dmy" in orders and (fields[1] == ".").all():  # nobody writes month.day.year
        return "dmy"
    if continuous:
        shortest = min(orders, key=lambda order: days[order].max() - days[order].min())
        orders = [shortest] if days[shortest].max() - days[shortest].min() < pd.Timedelta(days=28) else orders
    differs = days[orders[0]].notna() & pd.DataFrame({order: days[order] for order in orders}).nunique(axis=1).gt(1)
    if differs.any():
        choices = " or ".join(ORDERS[order] for order in orders)
        flags = " or ".join(f"{{--column date:{order}}}" for order in orders)
        raise Unclear(differs, f"may be {choices}. Write dates as YYYY-MM-DD, or train with {flags}.")
    return orders[0]


def format_1_day_first(text: pd.Series, known: bool | None) -> bool:
    """The rule that encoders of format 1 were fitted with, which takes no first field for a year."""
    fields = text.str.extract(FIELDS).dropna()
    first, second = fields[0].astype(int), fields[2].astype(int)
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    if (fields[1] == ".").all() or (first == second).all():
        return len(fields) > 0
    if known is None:
        raise Unclear(first != second, "may be day/month or month/day. Write dates as YYYY-MM-DD.")
    return known


def with_full_years(text: pd.Series, order: str | None, first_year: int) -> pd.Series:
    """The same dates, spelled so that nothing is left to guess."""
    if order and len(fields := text.str.extract(FIELDS).dropna()):
        days = _in_order(fields, order, first_year)
        if days.isna().any():
            raise Unclear(days.isna(), f"is not a date in the order {ORDERS[order]}. Write dates as YYYY-MM-DD.")
        text = (days.dt.strftime("%Y-%m-%d").astype("string") + fields[4]).reindex(text.index).fillna(text)
    return text.str.replace(NAMED_MONTH, lambda date: f"{date[1]}{_full_year(int(date[2]), first_year)}", regex=True)


def duration(cell: object, hours_first: bool = False) -> float:
    """The seconds in h:mm:ss, and in m:ss or, with `hours_first`, h:mm. NaN for anything else."""
    match = DURATION.fullmatch(str(cell).strip())
    if not match or (match[1] and match[2]):
        return nan
    sign, days, first, second, third, fraction = match.groups("")
    seconds = (60 * int(first) + int(second)) * (60 if third or days or hours_first else 1) + int(third or 0)
    return (86_400 * int(days or 0) + seconds + float("0" + fraction.replace(",", "."))) * (-1 if sign else 1)


def from_iso(text: pd.Series) -> pd.Series:
    return pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)


def from_serial(text: pd.Series) -> pd.Series:
    days = text.str.replace(",", ".").astype(float)
    return pd.to_datetime((days * 86_400).round(), unit="s", origin="1899-12-30", utc=True)


def from_any(text: pd.Series, day_first: bool = False) -> pd.Series:
    """Slow, since it works out each cell's layout."""
    return pd.to_datetime(text, format="mixed", dayfirst=day_first, errors="coerce", utc=True)

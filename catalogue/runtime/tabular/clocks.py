"""Columns that tell the time of each reading."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from . import cells

UNIT = r"(in[ _])?([mnuμ]?s|m?secs?|(milli|micro|nano)?seconds|millis|micros|nanos|utc|unix)"
NAME = re.compile(
    rf"(t|ts|((date|elapsed|unix|epoch)[ _]?)?time([ _]?stamps?)?|(seconds[ _])?elapsed)([ _(\[/]*{UNIT}[)\]]?)?"
    r"|(milli|micro)?seconds|millis|micros"
)


def times_in(table: pd.DataFrame, column: pd.Series) -> np.ndarray:
    return cells.seconds(table, column) if cells.is_dates(column) else cells.numbers(table, column)


def find(table: pd.DataFrame) -> list[str]:
    """The columns that are named as a time. `t` may be a temperature, so it must also run as a time does."""
    return [name for name in table.columns if NAME.fullmatch(name) and (len(name) > 2 or _runs(table[name]))]


def _runs(column: pd.Series) -> bool:
    head = column.head(cells.SURVEYED)
    return bool(head.diff().gt(0).mean() > 0.9) if cells.is_numeric(head) else cells.is_dates(head)


def in_nearest_unit(ratio: np.ndarray | float) -> np.ndarray:
    """The ratio of two steps, of which either may be in seconds, milliseconds or a smaller such unit."""
    return ratio / 1000 ** np.round(np.log10(ratio) / 3)

"""How one column of a table becomes numbers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from . import cells, dates, sheets

ColumnType = Literal["number", "date", "category"]
DAY = 86_400
CYCLES = (365.2425 * DAY, 7 * DAY, DAY)
LIMIT = 6.0  # standard deviations; one wild value would otherwise use up the int8 input range
NUMBER_REMEDY = f"{cells.REMEDY} If the column holds codes, train with {{--column category}}."


@dataclass
class Column:
    name: str
    type: ColumnType
    flag_blanks: bool = False  # blanks were common in training
    mean: list[float] = field(default_factory=list)  # of each of `raw_values`
    scale: list[float] = field(default_factory=list)
    range: list[float] | None = None  # of a number in training
    bounds: dict[str, float] = field(default_factory=dict)  # from cells such as <5
    asinh_scale: float | None = None  # compresses a number's heavy tail
    values: list[str] = field(default_factory=list)  # the categories
    withheld: bool = False  # they are placeholders for personal values
    order: str | None = None  # from here on, the fields of `dates.Spelling`
    first_year: int = dates.FIRST_YEAR
    day_first: bool | None = None
    format_1: bool = False

    def of(self, table: pd.DataFrame) -> pd.Series:
        return sheets.require(table, self.name, "that the model needs")

    def raw_values(self, table: pd.DataFrame) -> np.ndarray:
        """The unscaled [rows, features] of a number or date column; NaN where blank."""
        if self.type == "number":
            numbers = cells.numbers(table, self.of(table), NUMBER_REMEDY)[:, None]
            return np.arcsinh(numbers / self.asinh_scale) if self.asinh_scale else numbers
        spelling = dates.Spelling(self.order, self.first_year, self.day_first, self.format_1)
        seconds = cells.seconds(table, self.of(table), spelling)[:, None]
        angles = 2 * np.pi * (seconds % CYCLES) / CYCLES
        return np.hstack([seconds, np.sin(angles), np.cos(angles)])

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        if self.type == "category":
            return self._codes(table)[:, None] == np.arange(len(self.values))
        raw = self.raw_values(table)
        scaled = np.nan_to_num((raw - self.mean) / self.scale).clip(-LIMIT, LIMIT)
        return (np.hstack([scaled, np.isnan(raw[:, :1])]) if self.flag_blanks else scaled).astype(np.float32)

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        """Each row's index among the values; -1 for an unseen one. In format 1, 7 is not 007."""
        if self.withheld and sheets.key(self.name) not in table:
            return np.full(len(table), -1)
        codes, distinct = pd.factorize(self.of(table))
        known, wanted = pd.Series(self.values), cells.spellings(pd.Series([*distinct, ""]))  # a blank's code is -1
        return (pd.Index(known).get_indexer(wanted) if self.format_1 else cells.places(known, wanted))[codes]

    def example(self, noise: np.ndarray) -> tuple[np.ndarray, pd.Series]:
        """Made-up cells as firmware takes them (numbers, seconds since 1970, indices), and as a file gives them."""
        if self.type == "category":
            indices = np.floor(noise * 1000) % len(self.values)
            return indices, pd.Series(indices).map(dict(enumerate(self.values))).astype("string")
        values = noise * self.scale[0] + self.mean[0]
        if self.type == "date":
            return values.round(), pd.to_datetime(pd.Series(values.round()), unit="s").astype("string")
        values = np.sinh(values) * self.asinh_scale if self.asinh_scale else values
        return values, pd.Series(values)

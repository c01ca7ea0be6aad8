"""Labels as people write them -> numbers."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.labels import LabelColumns, Labels
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.notes import say
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular import amounts, cells

FEW_VALUES, MANY_VALUES = 10, 1000  # up to the first, numbers are classes; past the second, they can't be
SURVEYED = 2000  # different cells that show whether a column holds numbers
MARKERS = (-99, -999, -9999, -99999)
WILD = 100  # times the range of the middle 98%
REMEDY = "Correct it, or leave the cell empty. If the labels are classes, add --task classify."


@dataclass(frozen=True)
class ValueLabels(Labels):
    """The values are [samples, targets] in the user's units. A sample that lacks one target has no label."""

    units: list[str]
    discrete = False

    @property
    def strata(self) -> np.ndarray:
        """One for all, so that no label has a say in the split."""
        return np.where(np.isnan(self.values).any(1), -1, 0)

    @property
    def stratum_names(self) -> list[str]:
        return ["all of the data"]

    def hashes(self) -> np.ndarray:
        return hashing.mix(*map(hashing.of_numbers, self.values.T[np.argsort(self.names)]))

    def bins(self) -> np.ndarray:
        return np.searchsorted(np.nanquantile(self.values[:, 0], [0.25, 0.5, 0.75]), self.values[:, 0])

    def require_variety(self, what: str) -> None:
        for name, values in zip(self.names, self.values[self.known].T, strict=True):
            if len(values) and not np.ptp(values):
                raise InputError(f"{what} has only one value of {name!r}, {values[0]:g}. Add samples with others.")

    def given_away_by(self, column: pd.Series) -> bool:
        if not cells.is_numeric(column) or column.nunique() <= FEW_VALUES:
            return False
        ranks = pd.DataFrame(self.values).assign(column=column.to_numpy(float, na_value=np.nan)).corr("spearman")
        return bool((ranks["column"].drop("column").abs() > 0.9995).any())

    def fit(self) -> ValueDecoder:
        return ValueDecoder(self.names, **vars(Scaling.fit(self.values)), units=self.units)

    def matched(self, decoder: Any, where: str) -> np.ndarray:
        names, places = decoder.names, list(range(len(self.names)))
        if {*names} == {*self.names}:
            places = [self.names.index(name) for name in names]
        elif len(names) != len(self.names) or {*names} & {*self.names}:
            raise InputError(f"The model predicts {listed(names)}, but {where} has {listed(self.names)}. Use --label.")
        else:
            say(f"{listed(self.names)} in {where} is taken for the model's {listed(names)}.")
        for name, place, unit, mean, scale in zip(
            names, places, decoder.units, decoder.mean, decoder.scale, strict=False
        ):
            if unit and self.units[place] not in ("", unit):
                raise InputError(f"{where} has {name!r} in {self.units[place]}, but the model in {unit}. Convert it.")
            sizes = np.abs(self.values[self.known, place])
            if not 1 / 30 < np.sqrt(np.mean(sizes**2)) / np.hypot(mean, scale) < 30:
                say(f"{name!r} in {where} is of another size than in training. Check its unit.")
        return self.values[:, places]


def look_continuous(columns: LabelColumns) -> bool:
    """Whether the labels are numbers, and too many or too fine to be classes."""
    if columns.continuous is not None:
        return columns.continuous
    table = columns.table
    distinct = [table[name].dropna().drop_duplicates() for name in table]
    if len(distinct) == 1 and len(distinct[0]) <= FEW_VALUES:
        return False
    some = [values.head(SURVEYED) for values in distinct]
    if not all(cells.is_numeric(values) or cells.mostly_numbers(values, too_varied=True) for values in some):
        return False
    count = len(distinct[0])
    if len(distinct) > 1 or count > MANY_VALUES:
        return True
    if not cells.is_numeric(some[0]) and cells.has_leading_zeros(some[0]):  # codes
        return False
    with suppress(InputError):  # a stray word makes them classes, unless they are too many for that
        numbers = cells.numbers(table, some[0])
        count, fractional = len(np.unique(numbers)), bool((numbers % 1 > 0).any())
        if fractional and count > 2 * FEW_VALUES:
            return True
    return count > max(FEW_VALUES, table.iloc[:, 0].count() / 4)


def read_values(columns: LabelColumns, chosen: bool = False) -> ValueLabels:
    table = columns.table
    if columns.cut_at_dot:
        raise InputError(
            f"{columns.where} has names such as 2.37.csv, where the label may be 2 or 2.37. "
            "List the files and their values in a table."
        )
    values = np.stack([cells.numbers(table, _plain_numbers(table[name]), REMEDY) for name in table], 1)
    labels = ValueLabels(values, list(map(str, table.columns)), [_unit(table[name]) for name in table])
    if not labels.known.any():
        raise InputError(f"{columns.where} has no labels. Fill them in.")
    for name, column in zip(table, values.T, strict=True):
        _check_extremes(table, table[name], column, columns.from_sheet)
    return labels


def _unit(column: pd.Series) -> str:
    units = amounts.parsed(column.dropna().head(SURVEYED))["unit"]
    return next(iter(units[units != ""].mode()), "")


def _plain_numbers(column: pd.Series) -> pd.Series:
    """Labels come as text. Where they are all plain, that spares parsing each of a million cells as an amount."""
    comma, separator = column.attrs.get("decimal_comma"), column.attrs.get("separator")
    if column.dtype == "string" and (comma is not None or separator in (",", None)):
        plain = column.str.fullmatch(rf"[-+]?[0-9]+([{',' if comma else '.'}][0-9]+)?([eE][-+]?[0-9]+)?").all()
        return column.str.replace(",", ".").astype("Float64").astype(float) if plain else column
    return column.astype(float) if column.dtype.kind == "b" else column


def _check_extremes(table: pd.DataFrame, column: pd.Series, values: np.ndarray, from_sheet: bool) -> None:
    """Squared errors let one wild label outweigh all the others."""
    others, last = values[:-1], values[-1]
    is_total = len(values) > FEW_VALUES and np.isclose(np.nansum(others), last, rtol=1e-3)
    if from_sheet and is_total and abs(last) > np.nanmax(np.abs(others), initial=0):
        bad = pd.Series(True, table.index[-1:])
        raise cells.fail(table, column, bad, "is the sum of the rows above it. Remove that footer.")
    known = np.sort(values[~np.isnan(values)])
    tail = -(-len(known) // 100)
    low, middle, high = known.take([tail, len(known) // 2, -1 - tail], mode="wrap")
    if known[0] in MARKERS and (known == known[0]).sum() > 1 and (known[known > known[0]] >= 0).all():
        marked = pd.Series(values == known[0], table.index)
        raise cells.fail(
            table, column, marked, "seems to mark a missing value, as no other is below 0. Empty such cells."
        )
    if high > low and (wild := np.abs(values - middle) > WILD * (high - low)).any():
        problem = f"is far from the other labels ({wild.sum():,} in all), and will dominate the RMSE. Check it."
        say(str(cells.fail(table, column, pd.Series(wild, table.index), problem)))

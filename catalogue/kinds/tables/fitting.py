"""Choosing how to encode each column of a table."""

from __future__ import annotations

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np
import pandas as pd

from catalogue.data.labels import Labels
from catalogue.kinds.tables import personal
from catalogue.kinds.tables.column_types import MAX_CATEGORIES, column_type
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular import cells, dates
from catalogue.runtime.tabular.cell_errors import flag
from catalogue.runtime.tabular.cells import declared
from catalogue.runtime.tabular.columns import Column
from catalogue.runtime.tabular.sheets import RARELY

HEAVY_TAIL = 10  # the ratio of the standard deviation to the quartiles' range at which a column is compressed
BIRTH_YEARS = 1930  # where the years of two digits start in a column that reaches far back


def describe_column(table: pd.DataFrame, name: str) -> Column:
    """A column's type and spelling, which come from all rows."""
    values = table[name]
    column = Column(name, column_type(values), bounds=table.attrs.get("bounds", {}).get(name, {}))
    if column.type == "date":
        loose = values[~values.str.match(r"\d{4}", na=True)]  # dates that don't start with a full year
        column.order = cells.date_order(table, loose)
        if (cells.seconds(table, loose, dates.Spelling(column.order)) < 0).any():  # before 1970
            column.first_year = BIRTH_YEARS
    return column


def fit_column(table: pd.DataFrame, described: Column, train: np.ndarray) -> Column:
    """How to encode a column. Every statistic comes from the training rows."""
    column = replace(described, asinh_scale=None)
    if column.type == "category":
        values = table[column.name].iloc[train]
        return replace(column, values=_commonest(values), flag_blanks=bool(values.isna().mean() > RARELY))
    raw = column.raw_values(table)[train]
    known = raw[~np.isnan(raw[:, 0]), 0]
    if column.type == "number" and len(known):
        low, lower, upper, high = np.percentile(known, [0, 25, 75, 100])
        column.range = _rounded_outward(low, high)
        if 0 < HEAVY_TAIL * (upper - lower) < known.std():  # huge values would squeeze the rest into one int8 step
            column.asinh_scale = float(upper - lower)
            raw = column.raw_values(table)[train]
    return replace(column, **vars(Scaling.fit(raw)), flag_blanks=len(known) < (1 - RARELY) * len(raw))


def _commonest(values: pd.Series) -> list[str]:
    """In an order that does not depend on leading zeros."""
    counts = cells.spellings(values).value_counts(dropna=False)
    names = pd.Series(counts.index).fillna("")
    ranked = pd.DataFrame({"key": cells.categories(names), "name": names, "count": counts.to_numpy()})
    kept = ranked.sort_values(["key", "name"]).nlargest(MAX_CATEGORIES, "count").sort_values(["key", "name"])
    return kept["name"].tolist()


def _rounded_outward(low: float, high: float) -> list[float]:
    """To two digits, so that the range gives no sample's own value away."""
    contexts = (Context(2, ROUND_FLOOR), Context(2, ROUND_CEILING))
    return [float(context.create_decimal(f"{end:.12g}")) for context, end in zip(contexts, (low, high), strict=True)]


def fit_columns(table: pd.DataFrame, described: list[Column], train: np.ndarray, labels: Labels) -> list[Column]:
    """Values that may be people's names are listed only where the model has a use for them."""
    columns = [fit_column(table, column, train) for column in described]
    return [
        personal.withheld(replace(column, values=column.values[-1:]))
        if _may_be_names(table, column)
        and not _bears_on_label(table[column.name].iloc[train], labels.take(train).bins())
        else column
        for column in columns
    ]


def listing_notes(table: pd.DataFrame, columns: list[Column]) -> list[str]:
    """What `fit_columns` made of the columns that may hold names."""
    return [
        f"Left out the values of column {column.name!r}: they may be people's names, and tell little of the label. "
        f"To keep them, add {flag(column.name, 'category')}."
        if column.withheld
        else personal.listing_note(column.name)
        for column in columns
        if column.withheld or _may_be_names(table, column) or _shaped_like_names(table, column)
    ]


def _shaped_like_names(table: pd.DataFrame, column: Column) -> bool:
    values = table[column.name]
    if column.type != "category" or declared(values):
        return False
    return personal.shaped_like_names(column.name, values.dropna().unique().tolist())


def _may_be_names(table: pd.DataFrame, column: Column) -> bool:
    return personal.may_be_names(column.name, column.values) and not declared(table[column.name])


def _bears_on_label(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether the labels differ among a column's categories by more than chance."""
    from scipy.stats import chi2_contingency

    counts = pd.crosstab(pd.factorize(cells.categories(column))[0], labels)
    return bool(chi2_contingency(counts).pvalue < 0.01)

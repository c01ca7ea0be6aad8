"""Tables: one flat, standardised vector a row, and the choice of how to encode each column."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from catalogue.data import personal
from catalogue.data.column_types import MAX_CATEGORIES, column_type, declared
from catalogue.data.kind import Kind
from catalogue.data.scaling import fit_scaling
from catalogue.runtime import cells
from catalogue.runtime.doubts import flag
from catalogue.runtime.samples import Encoder, Samples
from catalogue.runtime.sheets import RARELY
from catalogue.runtime.tables import Column, raw_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEAVY_TAIL = 10  # the ratio of the standard deviation to the quartiles' range at which a column is compressed
BIRTH_YEARS = 1930  # where the years of two digits start in a column that reaches far back


class Tables(Kind):
    name = "tables"
    usual = ("logistic", "mlp", "mlp_deep")

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        values = sample.arrays["x"][0][:64]
        axes.bar(range(len(values)), values)


TABLES = Tables()


def describe_column(table: pd.DataFrame, name: str) -> Column:
    """A column's type and spelling, which come from all rows."""
    values = table[name]
    column: Column = {"name": name, "type": column_type(values)}
    if bounds := table.attrs.get("bounds", {}).get(name):
        column["bounds"] = bounds
    if column["type"] == "date":
        loose = values[~values.str.match(r"\d{4}", na=True)]  # dates that don't start with a full year
        column["order"] = cells.date_order(table, loose)
        if (cells.seconds(table, loose, column) < 0).any():  # before 1970
            column["first_year"] = BIRTH_YEARS
    return column


def fit_column(table: pd.DataFrame, described: Column, train: np.ndarray) -> Column:
    """How to encode a column. Every statistic comes from the training rows."""
    column = dict(described)
    if column["type"] == "category":
        return column | _fit_categories(table[column["name"]].iloc[train])
    raw = raw_values(table, column)[train]
    known = raw[~np.isnan(raw[:, 0]), 0]
    if column["type"] == "number" and len(known):
        low, lower, upper, high = np.percentile(known, [0, 25, 75, 100])
        column["range"] = _rounded_outward(low, high)
        if 0 < HEAVY_TAIL * (upper - lower) < known.std():  # huge values would squeeze the rest into one int8 step
            column["knee"] = float(upper - lower)
            raw = raw_values(table, column)[train]
    return column | fit_scaling(raw) | {"flag_blanks": len(known) < (1 - RARELY) * len(raw)}


def _fit_categories(values: pd.Series) -> Column:
    """The commonest values, in an order that does not depend on leading zeros."""
    counts = cells.spellings(values).value_counts(dropna=False)
    names = pd.Series(counts.index).fillna("")
    ranked = pd.DataFrame({"key": cells.categories(names), "name": names, "count": counts.to_numpy()})
    kept = ranked.sort_values(["key", "name"]).nlargest(MAX_CATEGORIES, "count").sort_values(["key", "name"])
    return {"values": kept["name"].tolist(), "flag_blanks": bool(values.isna().mean() > RARELY)}


def _rounded_outward(low: float, high: float) -> list[float]:
    """To two digits, so that the range gives no sample's own value away."""
    contexts = (Context(2, ROUND_FLOOR), Context(2, ROUND_CEILING))
    return [float(context.create_decimal(f"{end:.12g}")) for context, end in zip(contexts, (low, high), strict=True)]


def fit_columns(table: pd.DataFrame, described: list[Column], train: np.ndarray, labels: np.ndarray) -> list[Column]:
    """Values that may be people's names are listed only where the model has a use for them."""
    columns = [fit_column(table, column, train) for column in described]
    return [
        personal.withheld(column | {"values": column["values"][-1:]})
        if _may_be_names(table, column) and not _bears_on_label(table[column["name"]].iloc[train], labels[train])
        else column
        for column in columns
    ]


def listing_notes(table: pd.DataFrame, columns: list[Column]) -> list[str]:
    """What `fit_columns` made of the columns that may hold names."""
    return [
        f"Left out the values of column {column['name']!r}: they may be people's names, and tell little of the label. "
        f"To keep them, add {flag(column['name'], 'category')}."
        if column.get("withheld")
        else personal.listing_note(column["name"])
        for column in columns
        if column.get("withheld") or _may_be_names(table, column) or _shaped_like_names(table, column)
    ]


def _shaped_like_names(table: pd.DataFrame, column: Column) -> bool:
    values = table[column["name"]]
    if column["type"] != "category" or declared(values):
        return False
    return personal.shaped_like_names(column["name"], values.dropna().unique().tolist())


def _may_be_names(table: pd.DataFrame, column: Column) -> bool:
    return personal.may_be_names(column["name"], column.get("values", ())) and not declared(table[column["name"]])


def _bears_on_label(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether the classes differ among a column's categories by more than chance."""
    from scipy.stats import chi2_contingency

    counts = pd.crosstab(pd.factorize(cells.categories(column))[0], labels)
    return bool(chi2_contingency(counts).pvalue < 0.01)


def gives_label_away(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether this column alone tells nearly every label."""
    if cells.is_numeric(column):
        ordered = labels[np.argsort(column.to_numpy(np.float64, na_value=np.nan), kind="stable")]
        if column.nunique() > len(column) / 5:  # sorted by the column, each class is one block
            return bool(np.count_nonzero(np.diff(ordered)) < len(np.unique(labels)))
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    if codes.max() >= len(column) / 5:
        return False
    counts = pd.Series(codes.astype(np.int64) * (labels.max() + 1) + labels).value_counts()
    errors = len(labels) - counts.groupby(counts.index // (labels.max() + 1)).max().sum()
    return bool(errors <= 0.02 * (len(labels) - np.bincount(labels).max()))

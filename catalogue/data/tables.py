"""Tables: one flat, standardised vector a row, and the choice of how to encode each column."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from catalogue.data.kind import Kind
from catalogue.data.scaling import fit_scaling
from catalogue.runtime import cells
from catalogue.runtime.samples import Encoder, Samples
from catalogue.runtime.tables import Column, raw_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CATEGORIES = 100
HEAVY_TAIL = 10  # the ratio of the standard deviation to the quartiles' range at which a column is compressed
ID_NAME = re.compile(r"(^|[\W_])(id|uuid|guid|index|idx|key|no|nr|number|row)$|^id[\W_]|^unnamed|^#$")


class Tables(Kind):
    name = "tables"
    usual = ("logistic", "mlp", "mlp_deep")

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        values = sample.arrays["x"][0][:64]
        axes.bar(range(len(values)), values)


TABLES = Tables()


def looks_like_id(column: pd.Series) -> bool:
    """Whole numbers that are named as an ID, or that count the rows."""
    values = column.dropna().to_numpy() if cells.is_numeric(column) else np.zeros(0)
    if len(values) <= 10 or np.ptp(values) < 10 or (values != values.round()).any():
        return False
    name, unique = str(column.name), len(np.unique(values)) >= 0.95 * len(values)
    counts_rows = np.ptp(values) < 1.1 * len(values) or len(np.unique(np.diff(values))) == 1
    named = bool(ID_NAME.search(name))
    return bool((unique and (counts_rows or named or name.endswith("id"))) or (named and name.endswith("id")))


def why_unusable(column: pd.Series) -> str | None:
    """The reason to leave a feature column out, if there is one."""
    filled = column.dropna()
    distinct = filled.nunique()
    if distinct == 0 or (distinct == 1 and len(filled) == len(column)):
        return "it is empty or constant"
    if cells.is_numeric(column):
        return "it looks like an ID" if looks_like_id(column) else None
    if distinct > max(10, len(filled) / 2) and not cells.is_dates(column) and not cells.mostly_numbers(column):
        return "it looks like an ID or free text"
    return None


def fit_column(table: pd.DataFrame, name: str, train: np.ndarray) -> Column:
    """How to encode a column. Its type comes from all rows, and every statistic from the training rows."""
    values = table[name]
    column: Column = {"name": name, "type": "number"}
    if cells.is_dates(values):
        column |= {"type": "date", "day_first": cells.day_first(table, values)}
    elif not cells.is_numeric(values) and not cells.mostly_numbers(values):
        counts = cells.categories(values.iloc[train]).fillna("").value_counts().sort_index()
        return {"name": name, "type": "category", "values": sorted(counts.nlargest(MAX_CATEGORIES).index)}
    raw = raw_values(table, column)[train]
    known = raw[~np.isnan(raw[:, 0]), 0]
    if column["type"] == "number" and len(known):
        spread = np.subtract(*np.percentile(known, [75, 25]))
        if 0 < HEAVY_TAIL * spread < known.std():  # a few huge values would squeeze the rest into one int8 step
            column["knee"] = float(spread)
            raw = raw_values(table, column)[train]
    return column | fit_scaling(raw) | {"flag_blanks": len(known) < 0.98 * len(raw)}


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

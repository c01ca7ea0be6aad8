"""Table files: rows to classify, or with --time, recordings."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.dataset import Dataset
from catalogue.data.loading import reader
from catalogue.data.options import DataOptions
from catalogue.data.readers.columns import Roles
from catalogue.data.readers.recordings import read_recordings
from catalogue.data.splits import split
from catalogue.data.tables import TABLES, fit_column, gives_label_away, why_unusable
from catalogue.runtime import cells, sheets, tables
from catalogue.runtime.arrays import check_size
from catalogue.runtime.samples import Encoder, Rows

FEW_PATTERNS = 20


@reader(lambda path: path.is_file() and path.name.lower().endswith(sheets.ENDINGS))
def read_table(path: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    if options.time:
        return read_recordings(path, options, encoder)
    options.allow("a table", "label", "ignore", "group")
    table = sheets.read(path, Roles.text(options) + (tables.text_columns(encoder) if encoder else []))
    roles = Roles(table, options)
    labels, notes = roles.labels, roles.notes
    if (labels < 0).any():
        notes.append(f"Left out {(labels < 0).sum():,} rows without a label, from row {table.index[labels.argmin()]}.")
    reasons = {name: why_unusable(table[name]) for name in roles.features}
    notes += [f"Left out column {name!r}: {reason}." for name, reason in reasons.items() if reason]
    roles.keep([name for name, reason in reasons.items() if not reason])

    copies = _copies(table, roles.features, notes)
    splits = split(labels, roles.classes, options, notes, groups=roles.groups, copies=copies, given=roles.given)
    train = splits["train"]
    for name in roles.features:
        if gives_label_away(table[name].iloc[train], labels[train]):
            notes.append(f"Column {name!r} alone gives the label away. If it won't be known in use, --ignore it.")
    encoder = encoder or {
        "format": "tables",
        "columns": [fit_column(table, name, train) for name in roles.features],
    }
    check_size(path, 4 * len(table) * tables.encode(encoder, table.head(1)).size)
    samples = Rows(x=tables.encode(encoder, table), labels=labels)
    return Dataset(TABLES, samples, roles.classes, splits, encoder, notes)


def _copies(table: pd.DataFrame, features: list[str], notes: list[str]) -> np.ndarray | None:
    """A number for each row, shared by rows with the same features."""
    columns = {
        name: table[name] if cells.is_numeric(table[name]) else cells.categories(table[name]) for name in features
    }
    copies = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False))[0]
    if copies.max() + 1 < FEW_PATTERNS and len(table) > 2 * (copies.max() + 1):
        # Holding out a whole pattern would only keep the model from learning it.
        notes.append(f"The features form only {copies.max() + 1} different rows, so each occurs in every part.")
        return None
    return copies

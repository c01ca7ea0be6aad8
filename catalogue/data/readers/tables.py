"""Table files: rows to classify, or with --time, recordings."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.data.readers.columns import Roles
from catalogue.data.readers.recordings import read_recordings
from catalogue.data.readers.registry import expect, reader
from catalogue.data.splits import split
from catalogue.data.tables import TABLES, fit_column, why_unusable
from catalogue.runtime import cells, sheets, tables
from catalogue.runtime.arrays import check_size
from catalogue.runtime.samples import Encoder, Rows


@reader(lambda path: path.is_file() and path.name.lower().endswith(sheets.ENDINGS))
def read_table(path: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    if options.time:
        return read_recordings(path, options, encoder)
    expect(encoder, options, "tables")
    options.allow("a table", "label", "ignore", "group")
    known = encoder or {"columns": [], "decimal_comma": None}
    table = sheets.read(path, Roles.text(options) + tables.text_columns(known), known["decimal_comma"])
    roles = Roles(table, options)
    labels, notes = roles.labels, roles.notes
    if blank := int((labels < 0).sum()):
        first = table.index[labels.argmin()]
        notes.append(f"Left out {blank:,} rows from row {first} on, whose label is blank or means so, as NA does.")
    roles.leave_out({name: why_unusable(table[name]) for name in roles.features})

    copies = _copies(table, roles.features)
    splits = split(
        labels,
        roles.classes,
        options,
        notes,
        groups=roles.groups,
        copies=copies,
        given=roles.given,
        trained=bool(encoder),
    )
    train = splits["train"]
    roles.point_out_giveaways(train)
    if encoder is None:
        columns = [fit_column(table, name, train) for name in roles.features]
        encoder = {"format": "tables", "columns": columns, "decimal_comma": table.attrs["decimal_comma"]}
    check_size(path, 4 * len(table) * tables.encode(encoder, table.head(1)).size)
    samples = Rows(x=tables.encode(encoder, table), labels=labels)
    return Dataset(TABLES, samples, roles.classes, splits, encoder, notes, groups=roles.groups)


def _copies(table: pd.DataFrame, features: list[str]) -> np.ndarray:
    """A number for each row, shared by rows with the same features."""
    columns = {
        name: table[name] if cells.is_numeric(table[name]) else cells.categories(table[name]) for name in features
    }
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False))[0]

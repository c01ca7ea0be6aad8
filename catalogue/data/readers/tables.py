"""Table files: rows to classify, or with --time, recordings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.column_types import MAX_CATEGORIES, settle_codes, why_unusable
from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers.columns import TABLE_OPTIONS, Roles, read_columns
from catalogue.data.readers.recordings import read_recordings
from catalogue.data.readers.registry import expect, reader
from catalogue.data.row_identity import FEW_TWINS, RowHashes
from catalogue.data.splits import Parts
from catalogue.data.tables import TABLES, describe_column, fit_columns, listing_notes
from catalogue.runtime import cells, sheets, tables
from catalogue.runtime.arrays import check_size
from catalogue.runtime.samples import Encoder, Rows, Samples


@dataclass(kw_only=True)
class Table(RawData):
    roles: Roles
    offered: list[str]  # the feature columns, before any were left out
    columns: list[tables.Column]  # the type and spelling of each feature
    unidentifying: list[str]  # columns that a row's hash leaves out

    def fit(self, train: np.ndarray) -> Encoder:
        table = self.roles.table
        return {
            "format": "tables",
            "columns": fit_columns(table, self.columns, train, self.labels),
            **sheets.conventions(table, self.roles.features),
            "unidentifying": self.unidentifying,
        }

    def encode(self, encoder: Encoder) -> Samples:
        table = self.roles.table
        check_size(table.attrs["path"], 4 * len(table) * tables.encode(encoder, table.head(1)).size)
        return Rows(x=tables.encode(encoder, table), labels=self.labels)

    def point_out_unlike(self, encoder: Encoder) -> None:
        tables.point_out_unlike(encoder, self.roles.table)

    def as_stored(self) -> list[np.ndarray]:
        """Numbers alone; or with categories as codes, or one-hot in pandas's and scikit-learn's ways."""
        table, forms = self.roles.table, list[pd.DataFrame]()
        for names in dict.fromkeys(map(tuple, (self.roles.features, self.offered))):
            numbers = table[[name for name in names if cells.is_numeric(table[name])]]
            forms.append(numbers)
            if texts := [name for name in names if name not in numbers and table[name].nunique() <= MAX_CATEGORIES]:
                known = table[[name for name in names if name in numbers or name in texts]]
                forms.append(known.assign(**{name: pd.factorize(known[name], sort=True)[0] for name in texts}))
                forms += [pd.get_dummies(known, columns=texts, drop_first=drop) for drop in (False, True)]
                forms.append(pd.concat([pd.get_dummies(known[texts]), numbers], axis=1))
        return [form.to_numpy(np.float32, na_value=np.nan) for form in forms if form.size]

    def assemble(self, parts: Parts, encoder: Encoder) -> Dataset:
        dataset = super().assemble(parts, encoder)
        if not self.roles.table.attrs["trained"]:
            dataset.notes += listing_notes(self.roles.table, encoder["columns"])
        dataset.notes += self.roles.giveaways(parts["train"])
        return dataset


@reader(lambda path: path.is_file() and path.name.lower().endswith(sheets.ENDINGS))
def read_table(path: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    if options.time:
        return read_recordings(path, options, encoder)
    expect(encoder, options, "tables")
    options.allow("a table", *TABLE_OPTIONS)
    known = encoder or {"columns": []}
    table = read_columns(path, options, encoder, tables.text_columns(known), codes=not encoder)
    roles = Roles(table, options)
    labels, notes, offered = roles.labels, roles.notes, roles.features
    if blank := int((labels < 0).sum()):
        first = table.index[labels.argmin()]
        notes.append(f"Left out {blank:,} rows from row {first} on, whose label is blank or means so, as NA does.")
    if encoder is None:
        codes = settle_codes(table, roles.features)
        roles.leave_out({name: why_unusable(table[name]) for name in roles.features})
        notes += [note for name, note in codes.items() if name in roles.features]
    for column in known["columns"]:
        tables.check_filled(table, column)

    columns = known["columns"] or [describe_column(table, name) for name in roles.features]
    hashes = RowHashes({column["name"]: _cell_hashes(table, column) for column in columns}, roles.given)
    dates = [column["name"] for column in columns if column["type"] == "date"]
    categories = [column["name"] for column in columns if column["type"] == "category"]
    # A row that is exported again often gets another date, so dates count only where the rest tells too little.
    unidentifying = known.get("unidentifying", dates if hashes.twins(without=dates) < FEW_TWINS else [])
    return Table(
        kind=TABLES,
        labels=labels,
        classes=roles.classes,
        identity=replace(hashes.identity(unidentifying, categories), groups=roles.groups),
        given=roles.given,
        notes=notes,
        roles=roles,
        offered=offered,
        columns=columns,
        unidentifying=unidentifying,
    )


def _cell_hashes(table: pd.DataFrame, column: tables.Column) -> np.ndarray:
    """Of the values, however they are spelt: training and scoring must give a row the same hash."""
    if column["type"] == "category":
        return hashing.of_texts(cells.categories(sheets.require(table, column["name"], "that the model needs")))
    values = tables.raw_values(table, column | {"knee": None})[:, 0]
    return hashing.of_numbers(values) if column["type"] == "number" else hashing.mix(np.nan_to_num(values).astype(int))

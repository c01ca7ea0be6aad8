"""Table files with a sample in each row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.labelled_table import TABLE_OPTIONS, LabelledTable, is_table_file, read_columns
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.readers import reader
from catalogue.data.row_identity import FEW_TWINS, RowHashes
from catalogue.kinds.tables import KIND
from catalogue.kinds.tables.column_types import settle_codes, why_unusable
from catalogue.kinds.tables.fitting import describe_column, fit_columns, listing_notes
from catalogue.runtime.arrays import check_size
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.samples import Rows, Samples
from catalogue.runtime.tabular import cells, sheets
from catalogue.runtime.tabular.column_checks import check_filled
from catalogue.runtime.tabular.columns import Column

FILE_NAME = r"[^@]+\.[A-Za-z]{3,4}"


@dataclass(kw_only=True)
class Table(RawData):
    sheet: LabelledTable
    offered: list[str]  # the feature columns, before any were left out
    columns: list[Column]  # the type and spelling of each feature
    unidentifying: list[str]  # columns that a row's hash leaves out

    def fit(self, train: np.ndarray) -> TableEncoder:
        table = self.sheet.table
        columns = fit_columns(table, self.columns, train, self.labels)
        return TableEncoder(columns, sheets.Conventions.of(table, self.sheet.features), self.unidentifying)

    def encode(self, encoder: TableEncoder) -> Samples:
        table = self.sheet.table
        check_size(table.attrs["path"], 4 * len(table) * encoder.encode(table.head(1)).size)
        return Rows(x=encoder.encode(table), labels=self.labels.values)

    def check(self, encoder: TableEncoder) -> None:
        encoder.encode(self.sheet.table, check=True)

    def remarks(self, parts: Parts, encoder: TableEncoder) -> tuple[list[str], list[str]]:
        return listing_notes(self.sheet.table, encoder.columns) + self.sheet.giveaways(parts["train"]), []


@reader(lambda path, _: is_table_file(path), "tables", priority=-10)
def read_table(path: Path, options: DataOptions, encoder: TableEncoder | None) -> RawData:
    options.allow("a table", *TABLE_OPTIONS)
    table = read_columns(path, options, encoder, encoder.text_columns if encoder else (), codes=not encoder)
    sheet = LabelledTable(table, options)
    labels, notes, offered = sheet.labels, sheet.notes, sheet.features
    if blank := int((~labels.known).sum()):
        first = table.index[labels.known.argmin()]
        notes.append(f"Left out {blank:,} rows from row {first} on, whose label is blank or means so, as NA does.")
    if encoder is None:
        codes = settle_codes(table, sheet.features)
        sheet.leave_out({name: why_unusable(table[name]) for name in sheet.features})
        notes += [
            f"If column {name!r} names the files to learn from, put those in the table's folder, below or beside it."
            for name in offered
            if name not in sheet.features
            and table[name].head(20).astype("string").fillna("").str.fullmatch(FILE_NAME).mean() > 0.5
        ]
        notes += [note for name, note in codes.items() if name in sheet.features]
    for column in encoder.columns if encoder else ():
        check_filled(table, column)

    columns = encoder.columns if encoder else [describe_column(table, name) for name in sheet.features]
    hashes = RowHashes({column.name: _cell_hashes(table, column) for column in columns}, sheet.given)
    dates = [column.name for column in columns if column.type == "date"]
    categories = [column.name for column in columns if column.type == "category"]
    # A row that is exported again often gets another date, so dates count only where the rest tells too little.
    unidentifying = encoder.unidentifying if encoder else None
    if unidentifying is None:
        unidentifying = dates if hashes.twins(without=dates) < FEW_TWINS else []
    return Table(
        kind=KIND,
        labels=labels,
        identity=replace(
            hashes.identity(unidentifying, categories), groups=sheet.hashes(options.group) if options.group else None
        ),
        given=sheet.given,
        folded=sheet.folded,
        notes=notes,
        sheet=sheet,
        offered=offered,
        columns=columns,
        unidentifying=unidentifying,
    )


def _cell_hashes(table: pd.DataFrame, column: Column) -> np.ndarray:
    """Of the values, however they are spelt: training and scoring must give a row the same hash."""
    if column.type == "category":
        return hashing.of_texts(cells.categories(column.of(table)))
    values = replace(column, asinh_scale=None).raw_values(table)[:, 0]
    return hashing.of_numbers(values) if column.type == "number" else hashing.mix(np.nan_to_num(values).astype(int))

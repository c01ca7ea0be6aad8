"""Which of a table's columns is the label, the group, the split, or a feature."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.labels import LabelColumns, Labels
from catalogue.data.options import DataOptions
from catalogue.data.splits import given_in
from catalogue.objectives import read_labels
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.tabular import cells, sheets
from catalogue.runtime.tabular.cells import declared

SURVEYED_ROWS, SURVEYED_COLUMNS = 20_000, 300
ROLE_NAMES = ("label", "split", "fold")  # columns that count by their names alone, unless they are ignored
TABLE_OPTIONS = ("label", "ignore", "group", "sheet", "column")


def is_table_file(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(sheets.ENDINGS)


def read_columns(
    path: Path,
    options: DataOptions,
    encoder: sheets.SheetEncoder | None,
    text: Collection[str] = (),
    codes: bool = False,
) -> pd.DataFrame:
    """A table, read as the options say and as a trained model's was. See `sheets.read` for `text` and `codes`."""
    types = options.column_types()
    text = [*LabelledTable.text(options), *text]
    table = sheets.read(path, text, sheet=options.sheet, encoder=encoder, types=types, codes=codes)
    for name in types:
        sheets.require(table, name, "for --column")
    return table


def label_columns(table: pd.DataFrame, options: DataOptions) -> LabelColumns:
    path = table.attrs["path"]
    if not options.label and "label" not in table:
        raise InputError(f"{path}: name the column to predict with --label. It has {listed(table.columns, 25)}.")
    wanted = options.label or ["label"]
    names = list(dict.fromkeys(str(sheets.require(table, one, "for --label", "label").name) for one in wanted))
    continuous = {"category": False, "number": True}.get(declared(table[names[0]]))
    return LabelColumns(table[names], f"{path}, column {listed(map(repr, names))}", continuous, from_sheet=True)


def filled_column(table: pd.DataFrame, name: str, option: str) -> pd.Series:
    column = sheets.require(table, name, f"for --{option}", option)
    if column.isna().any():
        raise cells.fail(table, column, column.isna(), f"can't serve for --{option}. Fill it in.")
    return column


class LabelledTable:
    """A table with its `labels`, the parts that it was `given` in, and the names of its `features`."""

    def __init__(
        self, table: pd.DataFrame, options: DataOptions, reserved: Sequence[str] = (), labels: Labels | None = None
    ) -> None:
        """`labels` are for a table that has no column of them."""
        self.table, self.label_names = table, list[str]()
        self.notes: list[str] = list(table.attrs["notes"])
        if labels is None:
            columns = label_columns(table, options)
            self.label_names, labels = list(columns.table.columns), read_labels(columns, options.task)
        self.labels = labels
        ignored = [
            sheets.require(table, name, "for --ignore", "ignore" if name.lower() in ROLE_NAMES else None).name
            for name in options.ignore
        ]
        roles = {flag: name for flag in ("group", "recording", "time") if (name := getattr(options, flag))}
        taken = {*self.label_names, "split", *reserved, *ignored}
        taken |= {filled_column(table, name, flag).name for flag, name in roles.items()}
        self.given, self.folded = given_in(table, options, self.notes)
        taken |= {"fold"} if self.folded else set()
        self.features = [name for name in table.columns if name not in taken]
        self.leave_out({})

    @staticmethod
    def text(options: DataOptions) -> list[str]:
        """The columns to read as text, so that 007 stays 007."""
        return [name for name in (*(options.label or ["label"]), options.group, options.recording, "split") if name]

    def leave_out(self, reasons: dict[str, str | None]) -> None:
        """Drop the features that have a reason, and say so."""
        self.notes += [f"Left out column {name!r}: {reason}." for name, reason in reasons.items() if reason]
        self.features = [name for name in self.features if not reasons.get(name)]
        if not self.features:
            raise InputError(f"{self.table.attrs['path']} has no usable feature columns. {' '.join(self.notes)}")

    def hashes(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A hash for each row, of the group or recording that this column names."""
        return hashing.of_texts(cells.categories(self.table[sheets.key(name)].iloc[rows]))

    def giveaways(self, train: np.ndarray) -> list[str]:
        """A note on each feature that tells the label by itself."""
        rows = train[:: 1 + len(train) // SURVEYED_ROWS]
        labels = self.labels.take(rows)
        return [
            f"Column {name!r} alone gives the label away. If it won't be known in use, --ignore it."
            for name in self.features[:SURVEYED_COLUMNS]
            if len(rows) and labels.given_away_by(self.table[name].iloc[rows])
        ]

"""Which of a table's columns is the label, the group, the split, or a feature."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.column_types import declared
from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.splits import given_in
from catalogue.data.tables import gives_label_away
from catalogue.runtime import cells, sheets
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Encoder

SURVEYED_ROWS, SURVEYED_COLUMNS = 20_000, 300
TABLE_OPTIONS = ("label", "ignore", "group", "sheet", "column")


def read_columns(
    path: Path, options: DataOptions, encoder: Encoder | None, text: Collection[str] = (), codes: bool = False
) -> pd.DataFrame:
    """A table, read as the options say and as a trained model's was. See `sheets.read` for `text` and `codes`."""
    types = options.column_types()
    text = [*Roles.text(options), *text]
    table = sheets.read(path, text, sheet=options.sheet, encoder=encoder, types=types, codes=codes)
    for name in types:
        sheets.require(table, name, "for --column")
    return table


class Roles:
    def __init__(self, table: pd.DataFrame, options: DataOptions, reserved: Sequence[str] = ()) -> None:
        self.table, path = table, table.attrs["path"]
        self.notes: list[str] = list(table.attrs["notes"])
        if options.label is None and "label" not in table:
            raise InputError(f"{path}: name the column to predict with --label. It has {listed(table.columns, 25)}.")
        label = sheets.require(table, options.label or "label", "for --label", "label")
        self.labels, self.classes = index_labels(label, f"{path}, column {label.name!r}", declared(label) == "category")
        self._check_last_label(label)
        ignored = [sheets.require(table, name, "for --ignore").name for name in options.ignore]
        taken = {label.name, "split", *reserved, *ignored}
        for flag in ("group", "recording", "time"):
            if name := getattr(options, flag):
                column = sheets.require(table, name, f"for --{flag}", flag)
                if column.isna().any():
                    raise cells.fail(table, column, column.isna(), f"can't serve for --{flag}. Fill it in.")
                taken.add(column.name)
        self.groups = self.hashes(options.group) if options.group else None
        self.given = None if "split" in ignored or label.name == "split" else given_in(table)
        self.features = [name for name in table.columns if name not in taken]
        self.leave_out({})

    @staticmethod
    def text(options: DataOptions) -> list[str]:
        """The columns to read as text, so that 007 stays 007."""
        return [name for name in (options.label or "label", options.group, options.recording, "split") if name]

    def leave_out(self, reasons: dict[str, str | None]) -> None:
        """Drop the features that have a reason, and say so."""
        self.notes += [f"Left out column {name!r}: {reason}." for name, reason in reasons.items() if reason]
        self.features = [name for name in self.features if not reasons.get(name)]
        if not self.features:
            raise InputError(f"{self.table.attrs['path']} has no usable feature columns. {' '.join(self.notes)}")

    def hashes(self, name: str) -> np.ndarray:
        """A hash for each row, of the group or recording that this column names."""
        return hashing.of_texts(cells.categories(self.table[sheets.key(name)]))

    def giveaways(self, train: np.ndarray) -> list[str]:
        """A note on each feature that tells the label by itself."""
        rows = train[:: 1 + len(train) // SURVEYED_ROWS]
        return [
            f"Column {name!r} alone gives the label away. If it won't be known in use, --ignore it."
            for name in self.features[:SURVEYED_COLUMNS]
            if len(rows) and gives_label_away(self.table[name].iloc[rows], self.labels[rows])
        ]

    def _check_last_label(self, label: pd.Series) -> None:
        """A class that only the last row has is the end of a cut-off file, or a footer."""
        if self.labels[-1] < 0 or (self.labels == self.labels[-1]).sum() > 1:
            return
        last = self.classes[self.labels[-1]].casefold()
        others = [name.casefold() for name in self.classes if name.casefold() != last]
        if last in ("total", "totals", "sum") or (not last.isdigit() and any(name.startswith(last) for name in others)):
            bad = pd.Series(True, label.index[-1:])
            raise cells.fail(self.table, label, bad, "looks cut off, or like a footer. Mend or remove the row.")

"""Which of a table's columns is the label, the group, the split, or a feature."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.splits import given_in
from catalogue.runtime import cells, sheets
from catalogue.runtime.errors import InputError, listed


class Roles:
    def __init__(self, table: pd.DataFrame, options: DataOptions, reserved: Sequence[str] = ()) -> None:
        self.table, path = table, table.attrs["path"]
        self.notes: list[str] = []
        if options.label is None and "label" not in table:
            raise InputError(f"{path}: name the column to predict with --label. It has {listed(table.columns, 25)}.")
        label = sheets.require(table, options.label or "label", "for --label")
        self.labels, self.classes = index_labels(label, f"{path}, column {label.name!r}")
        ignored = [sheets.require(table, name, "for --ignore").name for name in options.ignore]
        taken = {label.name, "split", *reserved, *ignored}
        for flag in ("group", "recording", "time"):
            if name := getattr(options, flag):
                column = sheets.require(table, name, f"for --{flag}")
                if column.isna().any():
                    raise cells.fail(table, column, column.isna(), f"can't serve for --{flag}. Fill it in.")
                taken.add(column.name)
        self.groups = pd.factorize(cells.categories(table[sheets.key(options.group)]))[0] if options.group else None
        self.given = None if "split" in ignored or label.name == "split" else given_in(table)
        self.features = [name for name in table.columns if name not in taken]
        self.keep(self.features)

    @staticmethod
    def text(options: DataOptions) -> list[str]:
        """The columns to read as text, so that 007 stays 007."""
        return [name for name in (options.label or "label", options.group, options.recording, "split") if name]

    def keep(self, features: list[str]) -> None:
        if not features:
            raise InputError(f"{self.table.attrs['path']} has no usable feature columns. {' '.join(self.notes)}")
        self.features = features

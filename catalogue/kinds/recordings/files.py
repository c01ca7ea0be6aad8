"""A file for each recording. They are joined into one long table, and so are split and cut as that would be."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.files import FileList, FileType
from catalogue.data.files.listing import FILE_OPTIONS, holds, list_files
from catalogue.data.labelled_table import LabelledTable
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import reader
from catalogue.kinds.recordings.identity import GROUP, NAME
from catalogue.kinds.recordings.long_table import RECORDING_OPTIONS, cut_windows
from catalogue.objectives import read_labels
from catalogue.runtime.encoders.recordings import RecordingEncoder
from catalogue.runtime.errors import InputError, listed, suggest
from catalogue.runtime.tabular import acquisition, joined, origins, sheets

FILES = FileType("recordings", joined.ENDINGS, joined.is_recording)
LABEL = "(label)"


def _is_meant(path: Path, options: DataOptions) -> bool:
    return holds(path, options, FILES, 0 if options.window else 0.75)


@reader(_is_meant, "recordings", priority=-1)
def read_files(root: Path, options: DataOptions, encoder: RecordingEncoder | None) -> RawData:
    options.allow("recordings", *FILE_OPTIONS, *RECORDING_OPTIONS)
    text, types, ignored = LabelledTable.text(options), options.column_types(), set(map(sheets.key, options.ignore))

    def parse(path: Path, content: bytes | None) -> pd.DataFrame:
        sheet = options.sheet if root.is_dir() else None  # else it is that of the table of files
        return sheets.read(path, text, may_be_empty=True, sheet=sheet, encoder=encoder, types=types, content=content)

    def columns(path: str) -> list[str]:
        if path.lower().endswith(acquisition.ENDINGS):
            return list(acquisition.read(path).columns)
        return list(parse(Path(path), None).columns) if Path(path).stat().st_size else [acquisition.TIME]

    def wanted(name: str) -> bool:
        return name not in ignored and (not encoder or name in (*encoder.columns, *map(sheets.key, text)))

    files = list_files(root, options, FILES._replace(columns=columns))
    table = joined.read(root, files.paths, parse, wanted)
    known = [*table.attrs["all_columns"], *files.columns]
    for name in sorted(ignored.difference(known)) if not encoder else ():
        raise InputError(f"{root} has no column {name!r} for --ignore. {suggest(name, known)}")
    table = table.drop(columns=list(ignored), errors="ignore")
    if empty := joined.without_rows(table):
        files.notes.append(f"Left out {len(empty):,} files that have no rows.")
        files.details.append(f"Without rows are {listed(empty, 20)}.")
    sheet, options = _labelled(table, files, replace(options, ignore=()))
    return cut_windows(sheet, options, encoder, files.details)


def _labelled(table: pd.DataFrame, files: FileList, options: DataOptions) -> tuple[LabelledTable, DataOptions]:
    """The table with columns for what the list says of each file, and the options that name them."""
    owners, labels = origins.file_numbers(table), None

    def spread(values: pd.Series) -> pd.Categorical:
        return pd.Categorical(values).take(owners)

    if not options.recording:
        parts = np.full(len(files.paths), "train") if files.given is None or files.folded else files.given
        # test/1.csv is not train/1.csv
        names = [name if part == "train" else f"{part}/{name}" for part, name in zip(parts, files.names, strict=True)]
        table[NAME], options = spread(pd.Series(names)), replace(options, recording=NAME)
    if files.groups is not None:
        table[GROUP], options = spread(files.groups), replace(options, group=GROUP, group_by_name=None)
    if files.labels and files.spans:
        table[LABEL], options = (
            _span_labels(table, files, files.labels.table.iloc[:, 0]),
            replace(options, label=(LABEL,)),
        )
    elif files.labels:
        labels = read_labels(files.labels, options.task).take(owners)
    # A copy of the label in the files must not become a channel.
    reserved = ["label", *map(str, files.labels.table.columns)] if files.labels else []
    sheet = LabelledTable(table, replace(options, fold=None) if files.folded else options, reserved, labels)
    if files.given is not None and (files.folded or (sheet.given is None and not sheet.folded)):
        sheet.given, sheet.folded = files.given[owners], files.folded
    if sheet.given is not None and (sheet.given == "train").all():
        sheet.given = None
    sheet.notes[:0] = files.notes
    return sheet, options


def _span_labels(table: pd.DataFrame, files: FileList, whole: pd.Series) -> pd.Series:
    owners = origins.file_numbers(table)
    labels, starts = whole.to_numpy(object)[owners], np.searchsorted(owners, np.arange(len(files.paths) + 1))
    for file, path in enumerate(files.paths):
        own = labels[starts[file] : starts[file + 1]]
        for span in files.spans.get(path, ()):
            if span.first >= len(own):
                raise InputError(f"{path} has {len(own)} readings, but a label from {span.first} on. Export it again.")
            own[span.first : span.last + 1] = span.label
    return pd.Series(labels, table.index, "string")

"""A table with a column of file names, and others for the files' labels, groups, parts and folds."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from catalogue.data.files import FileList, FileType, stem
from catalogue.data.files.locating import candidates, locate
from catalogue.data.labelled_table import LabelledTable, filled_column, label_columns, read_columns
from catalogue.data.options import DataOptions
from catalogue.data.splits import given_in
from catalogue.kinds.tables.column_types import looks_like_id
from catalogue.runtime.arrays import open_bytes
from catalogue.runtime.errors import InputError, listed, reading
from catalogue.runtime.tabular import cells, sheets

HEAD_BYTES, HEAD_ROWS = 2**14, 50
HEADING = r"(file|image|img|photo)[ _]?(name|path|id)?|fname|path"  # under which names may lack their ending


def file_column(path: Path, options: DataOptions, file_type: FileType, meant: bool = True) -> str | None:
    """The column that names such files. If none of them is found, a table with other features is just a table.

    Unless the files are plainly `meant`, so is one with several columns of numbers, such as features made from them.
    """
    with suppress(InputError):  # whoever reads the table will tell
        with reading(path):
            head, is_text = _head(path)
        if not re.search(rf"({'|'.join(map(re.escape, file_type.endings))})\b|\b({HEADING})\b".encode(), head, re.I):
            return None
        content = (head.rpartition(b"\n")[0] if len(head) == HEAD_BYTES else head) if is_text else None
        table = sheets.read(path, LabelledTable.text(options), sheet=options.sheet, content=content, codes=True)
        taken = {*map(sheets.key, (*LabelledTable.text(options), *options.ignore)), "fold"}
        free = [name for name in table.columns if name not in taken]
        if not meant and sum(cells.is_numeric(table[name]) and not looks_like_id(table[name]) for name in free) > 1:
            return None
        for name in sorted(free, key=lambda one: not re.fullmatch(HEADING, one)):
            names = table[name].dropna().head(HEAD_ROWS).astype(str)
            ended = names.str.lower().str.endswith(file_type.endings).mean() > 0.5
            likely = (ended or re.fullmatch(HEADING, name)) and 2 * names.nunique() > len(names)
            if likely and ((ended and len(free) == 1) or any(candidates(path, names.tolist(), file_type.endings))):
                return name
    return None


def _head(path: Path) -> tuple[bytes, bool]:
    """Some of the first cells, at next to no cost; and whether these are the start of a text file."""
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        return str([one.to_pydict() for one in islice(parquet.ParquetFile(path).iter_batches(3), 1)]).encode(), False
    if path.suffix.lower() == ".xlsx":
        with zipfile.ZipFile(path) as book:
            parts = [name for name in book.namelist() if re.search(r"sharedStrings|worksheets/[^/]*$", name)]
            return b"".join(book.open(name).read(HEAD_BYTES) for name in parts), False
    with open_bytes(path) as file:
        return file.read(HEAD_BYTES), True


def from_table(path: Path, column: str, options: DataOptions, file_type: FileType) -> FileList:
    table = read_columns(path, options, None, [column])
    attrs, named = table.attrs, table[table[column].notna()]
    found = pd.Series(locate(named, column, file_type.endings), named.index, object)
    missing = listed((f"{name} (row {row})" for row, name in named[column][found.isna()].items()), 20)
    if found.isna().mean() > 0.5:
        raise InputError(
            f"{path}, column {column!r}: can't find {missing}. Put the {file_type.noun} in the table's folder, "
            "or in one below or beside it; or write their paths from there."
        )
    found = found.dropna()
    used = [name for name in map(sheets.key, LabelledTable.text(options)) if name in table]
    found = found[~table.loc[found.index, used].assign(**{"(path)": found}).duplicated()]
    if found.duplicated().any():
        raise cells.fail(table, table[column], found.duplicated(), "has another row that differs. Keep one for a file.")
    names = [stem(Path(one).name) for one in found]
    if len(set(names)) < len(names):  # as where each recording has a folder of its own
        names = [stem(one.replace("\\", "/")) for one in table[column][found.index]]
    files = described(table.loc[found.index], found.tolist(), names, options, file_type)
    files.notes += [*attrs["notes"], f"The samples are the {file_type.noun} that column {column!r} names."]
    if unused := [name for name in table if name not in (column, *used, "fold", *map(sheets.key, options.ignore))]:
        files.notes.append(f"Not used: {listed(map(repr, unused))}. To train on those instead, --ignore {column}.")
    if len(found) < len(table):
        files.notes.append(f"Left out {len(table) - len(found):,} rows whose file is missing, or listed twice.")
    if not Path(found.iloc[0]).is_relative_to(path.parent):
        files.details.append(f"Its files are outside its folder, as in {found.iloc[0]}.")
    if missing:
        files.details.append(f"Missing files of {path}: {missing}.")
    return files


def described(
    table: pd.DataFrame, paths: list[str], names: list[str], options: DataOptions, file_type: FileType
) -> FileList:
    """The list of these files, for each of which the table has a row."""
    own = file_type.columns(paths[len(paths) // 2])

    def inside(name: str) -> bool:
        return sheets.key(name) in own and sheets.key(name) not in table

    files = FileList(
        paths, names, None if all(map(inside, options.label or ["label"])) else label_columns(table, options)
    )
    files.columns = list(table.columns)
    files.given, files.folded = given_in(table, options, files.notes)
    if options.group and not inside(options.group):
        files.groups = filled_column(table, options.group, "group")
    return files

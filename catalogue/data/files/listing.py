"""From a folder or a table to a `FileList`, whatever the layout."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from catalogue.data.files import FileList, FileType, edge_impulse, folders, tables
from catalogue.data.labelled_table import TABLE_OPTIONS, is_table_file
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError, Missing, listed
from catalogue.runtime.folders import files_under

FILE_OPTIONS = (*TABLE_OPTIONS, "group_by_name")
MAX_FILES, SURVEYED = 2_000_000, 1000
FEW_TABLES = 5
INDEX_NAME = re.compile(
    "label|meta|index|annot|manifest|files|list", re.I
)  # among more tables, only these may list files
PAPERWORK = (".labels", ".md", "readme.txt")


def holds(path: Path, options: DataOptions, file_type: FileType, share: float = 0.75) -> bool:
    """Whether this is a table of such files, or a folder in which they make up more than that share."""
    if not path.is_dir():
        meant = bool(options.window or options.image_size or options.group_by_name)
        return is_table_file(path) and bool(tables.file_column(path, options, file_type, meant))
    for count in (SURVEYED, None):  # the first few mostly tell
        names = [name for name in map(str.lower, islice(files_under(path), count)) if not name.endswith(PAPERWORK)]
        if sum(name.endswith(file_type.endings) for name in names) <= share * len(names):
            return False
    return True


def list_files(path: Path, options: DataOptions, file_type: FileType) -> FileList:
    if path.is_dir():
        files = _in_folder(path, options, file_type)
    else:
        files = tables.from_table(path, str(tables.file_column(path, options, file_type)), options, file_type)
    if len(files.paths) > MAX_FILES:
        raise InputError(f"{path} has more than the limit of {MAX_FILES:,} {file_type.noun}. Use a part of it.")
    if options.group_by_name:
        files.groups = _groups_by_name(path if path.is_dir() else path.parent, files.paths, options.group_by_name)
    return files


def _in_folder(root: Path, options: DataOptions, file_type: FileType) -> FileList:
    if infos := edge_impulse.find(root):
        return edge_impulse.from_export(root, infos, options, file_type)
    if sidecars := [*root.glob("structured_labels.labels"), *root.glob("*/structured_labels.labels")]:
        raise InputError(f"{sidecars[0]} is not read. Give its segments in an info.labels, as an export has them.")
    files = folders.by_folder_or_name(root, file_type)
    several = files and files.labels and files.labels.table["y"].nunique() > 1
    if (options.label or options.group or not several) and (index := _index_in(root, options, file_type)):
        return tables.from_table(*index, options, file_type)

    paths = files.paths if files else folders.files_of_type(root, file_type)
    if not paths:
        raise InputError(
            f"{root} has no class folders with {file_type.noun}. Make one folder a class, or name a file in it."
        )
    own = file_type.columns(paths[len(paths) // 2])
    if not own:
        options.refuse(f"{file_type.noun} without a table", *TABLE_OPTIONS)
    if options.label or ("label" in own and "label" not in map(str.lower, options.ignore)):
        return folders.unlabelled(root, folders.files_of_type(root, file_type))
    if files is None:
        column = f" Or name their label column with --label: they have {listed(own, 25)}." if own else ""
        raise InputError(
            f"{root} has no class folders with {file_type.noun}. Make one folder a class, name the files LABEL.ID, "
            f"as in walk.07{Path(paths[0]).suffix}, or give a table of file names and labels.{column}"
        )
    return files


def _index_in(root: Path, options: DataOptions, file_type: FileType) -> tuple[Path, str] | None:
    """The table in this folder that lists its files, and the column that does."""
    paths = [path for path in sorted(root.glob("[!.]*")) if is_table_file(path)]
    paths = [path for path in paths if len(paths) <= FEW_TABLES or INDEX_NAME.search(path.name)]
    found = [(path, column) for path in paths if (column := tables.file_column(path, options, file_type))]
    if len(found) > 1:
        raise InputError(f"{root} has several tables of files: {listed(one.name for one, _ in found)}. Name one.")
    return found[0] if found else None


def _groups_by_name(root: Path, paths: list[str], pattern: str) -> pd.Series:
    """What the pattern's brackets match, or else all that it matches: in the files' names, or else in their paths."""
    prefix, missed = f"{root.as_posix()}/", list[str]()
    for view in (lambda path: path.name, lambda path: path.as_posix().removeprefix(prefix)):
        matches = [re.search(pattern, view(Path(path))) for path in paths]
        groups = [match and " ".join(filter(None, match.groups() or [match[0]])) for match in matches]
        if all(groups):
            return pd.Series(groups, dtype="string")
        unmatched = [path for path, group in zip(paths, groups, strict=True) if not group]
        missed = min(missed or unmatched, unmatched, key=len)
    raise Missing(
        f"--group-by-name finds nothing in {listed(missed, 5)}. Give a pattern that fits every name, with the subject "
        r"in brackets, as 's(\d+)_' does in s07_walk.",
        "group_by_name",
    )

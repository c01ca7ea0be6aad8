"""Finding the files that a table names: from its own folder, from one below that, or from one beside it."""

from __future__ import annotations

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from catalogue.data.files import stem
from catalogue.data.files.folders import subfolders
from catalogue.runtime.tabular import cells

MAX_FOLDERS = 3000  # the table may lie in a home folder

Found = list[dict[Path, str]]  # for each name, its path from each folder that has it


def candidates(table_path: Path, names: list[str], endings: tuple[str, ...]) -> Found:
    """From the nearest place that has most of the files, so that a missing one is not taken from another data set."""
    names, home, best = _relative(names), table_path.parent, list[dict[Path, str]]()
    above = Path(os.path.normpath(home / ".."))
    for folders in ([home], _within(home, 3), _within(above, 2)):
        found = _search(list(islice(folders, MAX_FOLDERS)), names, endings)
        best = max(best or found, found, key=lambda one: sum(map(bool, one)))
        if 2 * sum(map(bool, best)) > len(names):
            break
    return best


def locate(table: pd.DataFrame, column: str, endings: tuple[str, ...]) -> list[str | None]:
    """Each row's file, or None. Among namesakes, it is the one whose folder is named as the table or a cell is."""
    path = Path(table.attrs["path"])
    found, won, lost = candidates(path, table[column].tolist(), endings), set[Path](), set[Path]()
    for row, (paths, values) in enumerate(zip(found, table.drop(columns=column).to_numpy(object), strict=True)):
        if len(paths) > 1:
            hints = _words(" ".join(map(str, [stem(path.name), column, *values])))
            fits = {folder: len(hints & _words(os.path.relpath(folder, path.parent))) for folder in paths}
            first, second = sorted(paths, key=lambda folder: -fits[folder])[:2]
            if fits[first] == fits[second]:
                problem = f"is both in {first} and in {second}. Write its folder before it."
                raise cells.fail(table, table[column], pd.Series(True, table.index[[row]]), problem)
            found[row], won, lost = {first: paths[first]}, won | {first}, lost | set(paths)
    return [
        next((file for folder, file in paths.items() if folder in won or folder not in lost), None) for paths in found
    ]


def _words(text: str) -> set[str]:
    return {word.removesuffix("ing").removesuffix("s") for word in re.findall(r"[^\W\d_]+|\d+", text.casefold())}


def _relative(names: list[str]) -> list[str]:
    """With forward slashes. Full paths of another machine lose the folders that they all share."""
    names = [posixpath.normpath(name.replace("\\", "/")) for name in names]
    if all(re.match("/|[A-Za-z]:/", name) for name in names) and not any(map(os.path.exists, names)):
        shared = os.path.commonprefix(names).rfind("/") + 1
        return [name[shared:] for name in names]
    return names


def _within(folder: Path, depth: int) -> Iterator[Path]:
    """The folder and those below it, the nearest first."""
    queue = [(folder, 0)]
    for one, level in queue:
        yield one
        with suppress(OSError):
            queue += [(child, level + 1) for child in subfolders(one)] if level < depth else []


def _loose(name: str) -> str:
    """Windows and macOS tell no letter case apart, and macOS stores accents in another way."""
    return unicodedata.normalize("NFC", name).casefold()


def _search(folders: list[Path], names: list[str], endings: tuple[str, ...]) -> Found:
    found: Found = [{} for _ in names]
    rows, entries = defaultdict(list), dict[Path, dict[str, str]]()
    for row, name in enumerate(names):
        rows[name.rpartition("/")[0]].append(row)

    def listing(folder: Path) -> dict[str, str]:
        """The files' names, by each way of writing them."""
        if folder not in entries:
            entries[folder] = {}
            with suppress(OSError, ValueError):
                files = [name for name in os.listdir(folder) if name.lower().endswith(endings)]  # noqa: PTH208
                for spelling in (lambda name: _loose(stem(name)), _loose, str):
                    entries[folder] |= {spelling(name): name for name in files}
        return entries[folder]

    for folder in folders:
        for inner, members in rows.items():
            files = listing(place := folder / inner)
            for row in members if files else ():
                name = names[row].rpartition("/")[2]
                if file := files.get(name) or files.get(_loose(name)):
                    path = os.path.normpath(f"{place}{os.sep}{file}")
                    if path not in found[row].values():
                        found[row][folder] = path
    return found

"""Finding the files that a table names: from its own folder, from one below that, or from one beside it."""

from __future__ import annotations

import glob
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
    # Names such as 0001 are everywhere, and a folder with a table of this name is another data set.
    ended = any(name.lower().endswith(endings) for name in names)
    rivals = {path.parent for path in above.glob(f"*/{glob.escape(table_path.name)}")}
    beside = (one for one in _within(above, 2) if ended and rivals.isdisjoint([one, *one.parents]))
    for folders in ([home], _within(home, 3), beside):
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
    """Lists folders and looks their entries up, so that the work grows with the files, and not with their square."""
    found: Found = [{} for _ in names]
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))  # by folder, then by name
    for row, name in enumerate(names):
        inner, _, last = name.rpartition("/")
        rows[inner][_loose(last)].append(row)
    inners = defaultdict(list)  # by their first folder
    for inner in rows:
        inners["" if os.path.isabs(inner) else _loose(inner.partition("/")[0])].append(inner)  # noqa: PTH117

    for folder in folders:
        tops = inners.keys() & {"", "..", *map(_loose, _entries(folder))}
        for inner in (inner for top in sorted(tops) for inner in inners[top]):
            for file in (file for file in _entries(folder / inner) if file.lower().endswith(endings)):
                path = os.path.normpath(f"{folder / inner}{os.sep}{file}")
                for row in rows[inner].get(_loose(file), []) + rows[inner].get(_loose(stem(file)), []):
                    exact = folder not in found[row] or names[row].endswith(file)
                    if exact and path not in found[row].values():
                        found[row][folder] = path
    return found


def _entries(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return sorted(os.listdir(folder))  # noqa: PTH208 (names alone are quicker)
    return []

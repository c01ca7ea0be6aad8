"""Files whose folders or names tell their labels and parts."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.files import FileList, FileType, stem
from catalogue.data.labels import LabelColumns
from catalogue.data.splits import SPELLINGS
from catalogue.runtime.errors import listed
from catalogue.runtime.folders import files_under, is_hidden
from catalogue.runtime.tabular import cells


def subfolders(path: Path) -> list[Path]:
    with os.scandir(path) as entries:
        return sorted(path / entry.name for entry in entries if entry.is_dir() and not is_hidden(entry.name))


def below(folder: Path, path: str) -> str:
    """One of the paths that `files_under(folder)` gives, without that folder, and with forward slashes."""
    return path[len(str(folder)) :].lstrip(os.sep).replace(os.sep, "/")


def files_of_type(root: Path, file_type: FileType) -> list[str]:
    return [path for path in files_under(root) if path.lower().endswith(file_type.endings) and file_type.wanted(path)]


def by_folder_or_name(root: Path, file_type: FileType) -> FileList | None:
    """Class folders; or else names such as `label.id.csv`. None if neither gives labels."""
    found = _in_class_folders(root, file_type)
    classes = set(found.labels.table["y"]) if found.labels else set()
    only_parts = all(name.lower() in SPELLINGS for name in classes) and len(set(map(_part, classes))) == len(classes)
    if len(classes) > 1 and not all(map(_part, classes)):
        return found
    named = _by_name(root, file_type)
    if only_parts:
        return named
    labels = named.labels.table["y"] if named and named.labels else pd.Series()
    return named if 1 < labels.nunique() <= len(labels) / 2 else found


def unlabelled(root: Path, paths: list[str]) -> FileList:
    """These files below `root`, in the parts that their folders name, if any do."""
    places = [below(root, path).split("/") for path in paths]
    sides = {folder: part for folder in {one for place in places for one in place[:-1]} if (part := _part(folder))}
    if "train" not in sides.values():  # test_1 and test_2 are more likely two sessions
        sides = {folder: part for folder, part in sides.items() if folder.lower() in ("test", "testing")}
    parts = np.array([next((sides[one] for one in place[:-1] if one in sides), "") for place in places])
    names = [stem("/".join(one for one in place if one not in sides)) for place in places]
    if not sides:
        return FileList(paths, names, None)
    kept, loose = np.flatnonzero(parts != ""), [paths[index] for index in np.flatnonzero(parts == "")]
    details = [f"Left out, as they are in no part's folder: {listed(loose)}."] if loose else []
    return FileList([paths[one] for one in kept], [names[one] for one in kept], None, parts[kept], details=details)


def _by_name(root: Path, file_type: FileType) -> FileList | None:
    paths = files_of_type(root, file_type)
    dotted = {path: "." in stem(Path(path).name) for path in paths}
    if 2 * sum(dotted.values()) <= len(paths):
        return None
    files = unlabelled(root, [path for path in paths if dotted[path]])
    labels, _, ids = zip(*(name.rpartition("/")[2].partition(".") for name in files.names), strict=True)
    files.names, files.labels = list(ids), _label_columns(root, list(labels), files.given)
    decimal = all(
        re.fullmatch(r"-?\d+\.\d+(\..*)?", f"{label}.{rest}") for label, rest in zip(labels, ids, strict=True)
    )
    files.labels = files.labels._replace(cut_at_dot=decimal)
    files.notes.append("Each file's label is its name up to the first dot.")
    if others := [path for path in paths if not dotted[path]]:
        files.details.append(f"Left out, as they are not named LABEL.ID: {listed(others)}.")
    return files


def _in_class_folders(root: Path, file_type: FileType) -> FileList:
    files, classes, parts, inner = FileList([], [], None), list[str](), list[str](), set[tuple[str, str]]()
    for part, name, folder in _class_folders(root, files.details):
        paths = list(filter(file_type.wanted, files_under(folder)))
        if not paths:
            files.details.append(f"Left out {folder}: it has no {file_type.noun}.")
        inner |= {(name, child.name) for child in subfolders(folder)}
        files.paths += paths
        files.names += [stem(below(folder, path)).removeprefix(f"{name}.") for path in paths]
        classes += [name] * len(paths)
        parts += [part] * len(paths)
    if loose := [path.name for path in root.glob("[!.]*") if path.name.lower().endswith(file_type.endings)]:
        files.details.append(f"Left out, as they are in no class folder: {listed(loose)}.")
    if len(inner) > (merged := len({name for name, _ in inner})):
        files.notes.append(
            f"Merged {len(inner)} folders into {merged} class{'es' * (merged > 1)}: the classes are the top folders. "
            f"To make each inner folder a class, move them up a level, or name the top ones train and test."
        )
        files.details.append(f"The merged folders are {listed(sorted(map('/'.join, inner)))}.")
    if classes:
        files.given = np.array(parts)
        files.labels = _label_columns(root, classes, files.given)
    return files


def _label_columns(root: Path, classes: list[str], parts: np.ndarray | None) -> LabelColumns:
    """Folders such as A and a in one part are two classes; train/Cat and test/cat are one."""
    folders = pd.DataFrame({"name": classes, "part": parts}).drop_duplicates()
    folders["key"] = cells.categories(folders["name"])
    doubled = folders["key"][folders.duplicated(["key", "part"])]
    columns = LabelColumns.of(classes, f"The folder {root}", continuous=False)
    return columns._replace(distinct_spellings=tuple(folders["name"][folders["key"].isin(doubled)]))


def _part(name: str) -> str | None:
    """The part that a name such as train, seg_test or Validation Set stands for."""
    return next((SPELLINGS[word] for word in re.split("[^a-z]+", name.lower()) if word in SPELLINGS), None)


def _class_folders(root: Path, left_out: list[str]) -> list[tuple[str, str, Path]]:
    """(part, class, folder), for the layouts CLASS, PART/CLASS and CLASS/PART."""

    def inside(folder: Path) -> list[Path]:
        """Sees through a wrapper, as an archive unpacks."""
        children = subfolders(folder)
        wrapped = (
            len(children) == 1
            and subfolders(children[0])
            and not (_part(children[0].name) == "test" and _part(folder.name) is None)
        )
        return inside(children[0]) if wrapped else children

    top = inside(root)
    sides = {folder: part for folder in top if (part := _part(folder.name))}
    # A class may well be named "train", or "test tube".
    if any(map(subfolders, sides)) and (len(sides) == len(top) or {"train"} < set(sides.values())):
        odd = [one for one in top if one not in sides or not subfolders(one)]
        left_out += [f"Left out {one}: it is no part with class folders." for one in odd]
        return [(part, child.name, child) for folder, part in sides.items() for child in inside(folder)]
    lower = [(_part(child.name), folder.name, child) for folder in top for child in subfolders(folder)]
    if all(part for part, _, _ in lower) and len({name for _, name, _ in lower}) == len(top):
        return [(str(part), name, child) for part, name, child in lower]
    return [("train", folder.name, folder) for folder in top]

"""Edge Impulse's `info.labels`, which gives each file of an export its label, part and metadata."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import Field, ValidationError

from catalogue.data.files import FileList, FileType, Span, stem
from catalogue.data.files.tables import described
from catalogue.data.options import DataOptions
from catalogue.records import Record
from catalogue.runtime.errors import InputError, listed, reading
from catalogue.runtime.folders import files_under
from catalogue.runtime.tabular.headers import key

INFO = "info.labels"
PARTS = {"training": "train", "split": "train", "validation": "val", "testing": "test"}


class Segment(Record):
    first: int = Field(alias="startIndex", ge=0)
    last: int = Field(alias="endIndex", ge=0)
    label: str


class Label(Record):
    type: Literal["unlabeled", "label", "multi-label", "keyvalue-labels"]
    label: str | float | None = None
    labels: list[Segment] | dict[str, str] = []


class Entry(Record):
    path: str
    category: Literal["training", "testing", "validation", "post-processing", "split"]
    label: Label
    metadata: dict[str, str | float | None] | None = None
    boxes: list[object] | None = Field(None, alias="boundingBoxes")

    def cells(self) -> dict[str, object]:
        values = {**(self.metadata or {}), **(self.label.labels if isinstance(self.label.labels, dict) else {})}
        row: dict[str, object] = {key(name): value for name, value in values.items()}
        return row | {"label": self.label.label if self.label.label != "" else None, "split": PARTS[self.category]}


class Info(Record):
    version: Literal[1]
    files: list[Entry]


def find(root: Path) -> list[Path]:
    """The export's own; or else those of its parts, or of a folder that wraps it."""
    return next((found for depth in ("", "*/", "*/*/") if (found := sorted(root.glob(f"{depth}{INFO}")))), [])


def _entries(info: Path) -> list[Entry]:
    with reading(info, "Export the data again."):
        try:
            return Info.model_validate_json(info.read_text(encoding="utf-8-sig")).files
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()) from None


def from_export(root: Path, infos: list[Path], options: DataOptions, file_type: FileType) -> FileList:
    entries: dict[str, Entry] = {}
    for info in infos:
        for entry in _entries(info):
            if entry.category in PARTS:
                entries[os.path.normpath(info.parent / entry.path.replace("\\", "/"))] = entry
    if 2 * sum(bool(entry.boxes) for entry in entries.values()) > len(entries):
        raise InputError(f"{infos[0]} has bounding boxes, but models here give one answer for a whole image.")
    # Samples may have been converted, as from CBOR, and lie beside their originals.
    there = [os.path.normpath(path) for path in files_under(root) if path.lower().endswith(file_type.endings)]
    by_stem = {
        stem(path): path for path in sorted(filter(file_type.wanted, there), key=lambda one: one.endswith(".json"))
    }
    stems = {path: stem(path) for path in sorted(entries)}
    if by_stem.keys().isdisjoint(stems.values()):  # moved out of their folders
        by_stem = {Path(name).name: path for name, path in by_stem.items()}
        stems = {path: Path(name).name for path, name in stems.items()}
    found = {by_stem[name]: entries[path] for path, name in stems.items() if name in by_stem}
    missing = [path for path, name in stems.items() if name not in by_stem]
    if not found:
        raise InputError(
            f"{infos[0]} lists no {file_type.noun} that are there. It has: {listed(missing, 3) or 'nothing'}."
        )

    table = pd.DataFrame([entry.cells() for entry in found.values()], range(1, len(found) + 1), dtype="string")
    table.attrs = {"path": str(infos[0])}
    names = [stem(Path(path).name).split(".", 1)[-1] for path in found]
    files = described(table, list(found), names, options, file_type)
    for path, entry in found.items():
        if isinstance(entry.label.labels, list) and entry.label.labels and not options.label:
            files.spans[path] = [Span(one.first, one.last, one.label) for one in entry.label.labels]
    files.notes.append(f"Labels and parts are those of Edge Impulse's {INFO}.")
    if missing:
        files.notes.append(f"Left out {len(missing):,} files that it lists, but that are missing.")
        files.details.append(f"Missing files: {listed(missing, 20)}.")
    if others := [path for path in by_stem.values() if path not in found]:
        files.details.append(f"Left out, as {INFO} puts them in no part: {listed(others)}.")
    return files

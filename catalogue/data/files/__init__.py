"""A list of files with their labels, groups and parts, for every kind whose samples come one to a file.

A kind describes its files with a `FileType`. `listing.holds` and `listing.list_files` then serve it every layout.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.labels import LabelColumns, natural
from catalogue.data.raw import Parts
from catalogue.runtime.errors import listed
from catalogue.runtime.tabular import cells


class FileType(NamedTuple):
    noun: str  # in the plural, for messages
    endings: tuple[str, ...]
    wanted: Callable[[str], bool]  # whether to read this file of a folder
    columns: Callable[[str], Collection[str]] = lambda _: ()  # a file's own, which may hold its labels or its group


class Span(NamedTuple):
    """A label for some of a file's readings, which count from 0."""

    first: int
    last: int
    label: str


@dataclass
class FileList:
    """Each list and array has an item for each file."""

    paths: list[str]
    names: list[str]  # without class and ending, so that a file keeps its part when it is relabelled or converted
    labels: LabelColumns | None  # None where the files' own columns must give them
    given: np.ndarray | None = None  # as in `RawData`
    folded: bool = False
    groups: pd.Series | None = None  # the name of each file's group
    spans: dict[str, list[Span]] = field(default_factory=dict)  # by path, where the label changes within a file
    columns: list[str] = field(default_factory=list)  # of the table that listed the files
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def group_hashes(self) -> np.ndarray | None:
        return None if self.groups is None else hashing.of_texts(cells.categories(self.groups))


def held_out_groups(groups: pd.Series, parts: Parts, noun: str) -> list[str]:
    """Details on who is in which part. `groups` has a name for each sample."""
    held = {part: sorted(groups.iloc[parts[part]].unique(), key=natural) for part in ("val", "test")}
    return [f"The {part} part has {noun} {listed(names, 12)}." for part, names in held.items()]


def stem(name: str) -> str:
    return (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")[0] or name

"""Which windows of a long table must stay on one side of a split."""

from __future__ import annotations

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks, lookalikes, shingles
from catalogue.data.identity import Identity
from catalogue.data.labelled_table import LabelledTable
from catalogue.runtime.encoders.recordings import cut
from catalogue.runtime.errors import listed
from catalogue.runtime.tabular.timeline import Ordered, Timeline

MIN_RECORDINGS = 3  # of each class: one for each part
BLOCKS = 10  # the fewest stretches of time that a class is cut into when it has too few recordings
NAME, GROUP = "(name)", "(group)"  # columns for what a list of files says of each
WORDS = {NAME: "file", GROUP: "the files' groups"}


def identify(
    sheet: LabelledTable, timeline: Timeline, ordered: Ordered, values: np.ndarray, starts: np.ndarray, window: int
) -> Identity:
    """Adds a note to the sheet's on what the split goes by."""
    x, rows = cut(values, starts, window), ordered.rows[starts + window - 1]
    contents, runs = hashing.of_samples(x), shingles(values, ordered.stretches, window)
    owners = np.searchsorted(starts, runs.owners, "right") - 1
    inside = (owners >= 0) & (runs.owners < starts[owners] + window)
    marks = Marks.joined(Marks(runs.hashes, owners).where(inside), lookalikes(x, contents))
    if timeline.group:
        sheet.notes.append(f"Split by {WORDS.get(timeline.group, repr(timeline.group))}.")
        return Identity(contents, marks, sheet.hashes(timeline.group, rows))
    groups, lasting = _recordings_or_blocks(sheet, timeline.recording, contents, ordered.stretches[starts], rows)
    return Identity(contents, marks, groups, merge_groups=True, lasting=lasting)


def _recordings_or_blocks(
    sheet: LabelledTable, named: str | None, contents: np.ndarray, stretches: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, bool]:
    """For each window, the hash of what it stays together with; and whether those all come from names."""
    labels, first = sheet.labels.strata[rows], np.searchsorted(stretches, stretches)
    ordinary = pd.Series(contents).groupby(contents).transform("size").to_numpy() > 2  # such as zeros at the start

    def keys(windows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """A block goes by the first of its windows that is its own."""
        order = np.lexsort((ordinary[windows], blocks))
        return contents[windows[order[np.searchsorted(blocks[order], blocks)]]]

    groups = sheet.hashes(named, rows) if named else keys(np.arange(len(rows)), first)
    free = np.ones(len(rows), bool) if sheet.given is None else sheet.given[rows] != "test"
    members = {name: np.flatnonzero(free & (labels == label)) for label, name in enumerate(sheet.labels.stratum_names)}
    needed = MIN_RECORDINGS if named else BLOCKS // 2
    scarce = [name for name, windows in members.items() if 0 < len(np.unique(groups[windows])) < needed]
    for windows in map(members.__getitem__, scarce):
        size = 2 ** int(np.log2(max(len(windows) / BLOCKS, 1)))  # so that blocks stay while a recording grows
        groups[windows] = keys(windows, windows - (windows - first[windows]) % size)
    if named:
        exception = f", but by stretch of time for {listed(scarce)} (too few recordings)" * bool(scarce)
        by, option = WORDS.get(named, repr(named)), "--group-by-name" if named == NAME else "--group"
        sheet.notes.append(f"Split by {by}{exception}. To test on new people, add {option}.")
    else:
        sheet.notes.append("Split by stretch of time. To test on new people or sessions, add --group or --recording.")
    return groups, bool(named) and not scarce

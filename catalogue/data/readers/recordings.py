"""A long table of sensor readings. It is split first and cut into windows after, so that none leak."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.data.readers.columns import Roles
from catalogue.data.recordings import RECORDINGS
from catalogue.data.scaling import fit_scaling
from catalogue.data.splits import duplicates, split
from catalogue.data.tables import gives_label_away, why_unusable
from catalogue.runtime import cells, recordings, sheets
from catalogue.runtime.arrays import check_size
from catalogue.runtime.errors import InputError
from catalogue.runtime.samples import Encoder, Rows
from catalogue.runtime.series import standardise

TRAINING_OVERLAP = 4  # windows that start within one window's length
MIN_UNITS = 3  # of each class: one for each part
BLOCKS = 10  # stretches of time that a class is cut into when it has too few recordings


def read_recordings(path: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    options.allow("recordings", "label", "ignore", "group", "time", "window", "recording")
    window = encoder["shape"][0] if encoder else int(options.window or 0)
    names = {"label": options.label or "label", "time": options.time, "group": options.group}
    layout: Encoder = {
        role: name and sheets.key(name) for role, name in {**names, "recording": options.recording}.items()
    }
    table = sheets.read(path, Roles.text(options))
    table, stretches, step = recordings.in_stretches(layout, table)
    roles = Roles(table, options)
    notes, labels = roles.notes, roles.labels
    layout["channels"] = encoder["channels"] if encoder else _channels(roles)
    values = recordings.channels(layout, table, stretches)
    if roles.given is not None:  # no window may cross the user's split either
        stretches = stretches + np.concatenate([[0], np.cumsum(roles.given[1:] != roles.given[:-1])])

    starts = recordings.window_starts(stretches, window, window)
    starts = starts[labels[starts] >= 0]
    if not len(starts) or not step:
        longest = np.bincount(stretches).max()
        raise InputError(
            f"{path}: the longest stretch of time with one label has {longest} rows, too few for a window of {window}. "
            "Lower --window; if several recordings share the same times, name their column with --recording."
        )
    if unused := len(table) - len(starts) * window:
        notes.append(f"{unused:,} of {len(table):,} rows are unlabelled, or left over at the end of a stretch.")
    units = _units(roles, layout, starts, stretches)
    windows = (values[start : start + window] for start in starts)
    given = None if roles.given is None else roles.given[starts]
    copies = _copies(duplicates(windows), values, starts, window)
    parts = split(labels[starts], roles.classes, options, notes, groups=units, copies=copies, given=given)

    in_train = np.zeros(len(table), bool)
    in_train[starts[parts["train"], None] + np.arange(window)] = True
    hop = max(1, window // TRAINING_OVERLAP)
    overlapping = recordings.window_starts(stretches, window, hop)
    overlapping = overlapping[in_train[overlapping] & in_train[overlapping + window - 1]]
    chosen = {"train": np.union1d(overlapping, starts[parts["train"]])}
    chosen |= {part: starts[parts[part]] for part in ("val", "test")}
    starts = np.concatenate(list(chosen.values()))
    check_size(path, 4 * len(starts) * window * values.shape[1])

    shape = [window, values.shape[1]]
    encoder = encoder or {
        "format": "recordings",
        **layout,
        "shape": shape,
        "step": step,
        **fit_scaling(values[in_train]),
    }
    samples = Rows(x=recordings.cut(standardise(encoder, values), starts, window), labels=labels[starts])
    ends = np.cumsum([len(part) for part in chosen.values()])
    splits = dict(zip(chosen, np.split(np.arange(len(starts)), ends[:-1]), strict=True))
    return Dataset(RECORDINGS, samples, roles.classes, splits, encoder, notes)


def _channels(roles: Roles) -> list[str]:
    kept, known = [], roles.labels >= 0
    for name in roles.features:
        column = roles.table[name]
        reason = why_unusable(column)
        if not reason and not cells.is_numeric(column) and not cells.mostly_numbers(column):
            reason = "it is not a number. If it names a person or a recording, give it to --group or --recording"
        if reason:
            roles.notes.append(f"Left out column {name!r}: {reason}.")
            continue
        kept.append(name)
        if cells.is_numeric(column) and column.nunique() < 100 and gives_label_away(column[known], roles.labels[known]):
            roles.notes.append(f"Column {name!r} alone gives the label away. If it won't be known in use, --ignore it.")
    roles.keep(kept)
    return kept


def _units(roles: Roles, layout: Encoder, starts: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """For each window, what it must stay together with: its group, its recording or its stretch of time."""
    labels = roles.labels[starts]
    if roles.groups is not None:
        roles.notes.append(f"Split by {layout['group']!r}.")
        return roles.groups[starts]
    units = (recordings.codes(roles.table, [layout["recording"]]) if layout["recording"] else stretches)[starts]
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if layout["recording"] and all(len(np.unique(units[windows])) >= MIN_UNITS for windows in members):
        roles.notes.append(f"Split by {layout['recording']!r}. To test on new people, add --group.")
        return units
    units = stretches[starts]
    for windows in members:
        if len(np.unique(units[windows])) < BLOCKS // 2:
            units[windows] = units.max() + 1 + np.arange(len(windows)) * BLOCKS // len(windows)
    roles.notes.append("Split by stretch of time. To test on new people or sessions, add --group or --recording.")
    return units


def _copies(copies: np.ndarray, values: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    """Flat windows, as from an idle sensor, are no sign of a copied recording, and would chain all groups."""
    flat = np.array([not np.ptp(np.nan_to_num(values[start : start + window]), axis=0).any() for start in starts])
    return np.where(flat, copies.max() + 1 + np.arange(len(copies)), copies)

"""A long table of sensor readings. It is split first and cut into windows after, so that none leak."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.dataset import Dataset
from catalogue.data.labels import natural
from catalogue.data.options import DataOptions
from catalogue.data.readers.columns import Roles
from catalogue.data.readers.registry import expect
from catalogue.data.recordings import RECORDINGS
from catalogue.data.scaling import fit_scaling
from catalogue.data.splits import duplicates, split
from catalogue.runtime import cells, recordings, sheets
from catalogue.runtime.arrays import check_size
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Encoder, Rows
from catalogue.runtime.series import standardise

TRAINING_OVERLAP = 4  # windows that start within one window's length
MIN_RECORDINGS = 3  # of each class: one for each part
BLOCKS = 10  # stretches of time that a class is cut into when it has too few recordings


def read_recordings(path: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    expect(encoder, options, "recordings")
    options.allow("recordings", "label", "ignore", "group", "time", "window", "recording", "max_gap")
    window = encoder["shape"][0] if encoder else int(options.window or 0)
    names = {"label": options.label or "label", "time": options.time, "group": options.group}
    layout: Encoder = {
        role: name and sheets.key(name) for role, name in {**names, "recording": options.recording}.items()
    }
    table = sheets.read(path, Roles.text(options), encoder["decimal_comma"] if encoder else None)
    max_gap = options.max_gap or (encoder["max_gap"] if encoder else None)
    layout |= {"max_gap": max_gap, "decimal_comma": table.attrs["decimal_comma"]}
    table, stretches, step = recordings.in_stretches(layout, table)
    roles, within = Roles(table, options), np.diff(stretches) == 0
    notes, labels = roles.notes, roles.labels
    times = table[layout["time"]].to_numpy()
    if within.any() and np.mean((times[1:] == times[:-1])[within]) > 0.3:
        notes.append("Many rows share a time. If several sensors or people take turns, name them with --recording.")
    if encoder is None and within.any():
        roles.leave_out({name: _why_no_channel(table[name], within) for name in roles.features})
    layout["channels"] = encoder["channels"] if encoder else roles.features
    values = recordings.channels(layout, table, stretches)
    if roles.given is not None:  # no window may cross the user's split either
        stretches = stretches + np.concatenate([[0], np.cumsum(roles.given[1:] != roles.given[:-1])])

    starts = recordings.window_starts(stretches, window, window)
    starts = starts[labels[starts] >= 0]
    if not len(starts) or not step:
        longest = np.bincount(stretches).max()
        raise InputError(
            f"{path}: the longest stretch of time with one label has {longest} rows, too few for a window of {window}. "
            "Lower --window, raise --max-gap, or if recordings share the same times, name them with --recording."
        )
    if encoder:
        recordings.check_rate(encoder, step, path)
    if unused := len(table) - len(starts) * window:
        notes.append(f"{unused:,} of {len(table):,} rows are unlabelled, or left over at the end of a stretch.")
    units = _units(roles, layout, starts, stretches)
    windows = (values[start : start + window] for start in starts)
    given = None if roles.given is None else roles.given[starts]
    copies = duplicates(windows)
    parts = split(
        labels[starts], roles.classes, options, notes, groups=units, copies=copies, given=given, trained=bool(encoder)
    )

    if options.group:
        for part in ("val", "test"):
            held = table[layout["group"]].iloc[starts[parts[part]]].unique()
            notes.append(f"The {part} part has {layout['group']} {listed(sorted(held, key=natural), 12)}.")

    in_train = np.zeros(len(table), bool)
    in_train[starts[parts["train"], None] + np.arange(window)] = True
    roles.point_out_giveaways(np.flatnonzero(in_train))
    groups = np.zeros(len(table), int)
    groups[starts] = units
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
    return Dataset(RECORDINGS, samples, roles.classes, splits, encoder, notes, groups=groups[starts])


def _why_no_channel(column: pd.Series, within: np.ndarray) -> str | None:
    """`within` marks the steps from one row to the next that stay in a stretch."""
    roles = "If it names a person or a recording, give it to --group or --recording"
    if not cells.is_numeric(column):
        return None if cells.mostly_numbers(column) else f"it is not a number. {roles}"
    steps = np.diff(column.to_numpy(np.float64))[within]
    if column.nunique() < 2:
        return "it is empty or constant"
    if not steps.any():
        return f"it never changes within a stretch of time. {roles}"
    if (steps > 0).mean() > 0.999 and steps.std() < steps.mean():
        return "it rises steadily, like a clock or a row number"
    return None


def _units(roles: Roles, layout: Encoder, starts: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """For each window, what it must stay together with: its group, its recording or its stretch of time."""
    if roles.groups is not None:
        roles.notes.append(f"Split by {layout['group']!r}.")
        return roles.groups[starts]
    named = layout["recording"]
    units = (recordings.codes(roles.table, [named]) if named else stretches)[starts]
    free = np.ones(len(starts), bool) if roles.given is None else roles.given[starts] != "test"
    members = {name: np.flatnonzero(free & (roles.labels[starts] == label)) for label, name in enumerate(roles.classes)}
    needed = MIN_RECORDINGS if named else BLOCKS // 2
    scarce = [name for name, windows in members.items() if 0 < len(np.unique(units[windows])) < needed]
    for number, name in enumerate(scarce):
        blocks = np.arange(len(members[name])) * BLOCKS // len(members[name])
        units[members[name]] = len(roles.table) + number * BLOCKS + blocks
    if named:
        exception = f", but by stretch of time for {listed(scarce)} (too few recordings)" * bool(scarce)
        roles.notes.append(f"Split by {named!r}{exception}. To test on new people, add --group.")
    else:
        roles.notes.append("Split by stretch of time. To test on new people or sessions, add --group or --recording.")
    return units

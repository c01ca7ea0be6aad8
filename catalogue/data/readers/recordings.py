"""A long table of sensor readings. It is split first and cut into windows after, so that none leak."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks, lookalikes, shingles
from catalogue.data.dataset import Dataset
from catalogue.data.identity import Identity
from catalogue.data.labels import natural
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers.columns import TABLE_OPTIONS, Roles, read_columns
from catalogue.data.readers.registry import expect
from catalogue.data.recordings import RECORDINGS
from catalogue.data.scaling import fit_scaling, fit_usual
from catalogue.data.splits import Parts
from catalogue.runtime import cells, recordings, sheets
from catalogue.runtime.arrays import check_size
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Encoder, Rows, Samples
from catalogue.runtime.sensors import check_sensors, is_flat, levels_and_spreads
from catalogue.runtime.series import standardise

TRAINING_OVERLAP = 4  # windows that start within one window's length
MIN_RECORDINGS = 3  # of each class: one for each part
BLOCKS = 10  # the fewest stretches of time that a class is cut into when it has too few recordings


@dataclass(kw_only=True)
class Readings(RawData):
    """The samples are windows that don't overlap."""

    roles: Roles
    layout: Encoder  # all of an encoder but its statistics
    values: np.ndarray  # [rows, channels]
    stretches: np.ndarray
    starts: np.ndarray  # each window's first row

    @property
    def window(self) -> int:
        return self.layout["shape"][0]

    def fit(self, train: np.ndarray) -> Encoder:
        x = recordings.cut(self.values, self.starts[train], self.window)
        return {"format": "recordings", **self.layout, **fit_scaling(x), **fit_usual(x)}

    def encode(self, encoder: Encoder) -> Samples:
        return self._windows(encoder, self.starts)

    def as_stored(self) -> list[np.ndarray]:
        return [recordings.cut(self.values, self.starts, self.window)]

    def point_out_unlike(self, encoder: Encoder) -> None:
        names = recordings.names_at(self.layout, self.roles.table, self.starts)
        check_sensors(encoder, self.as_stored()[0], names, Path(str(self.options.data)))

    def assemble(self, parts: Parts, encoder: Encoder) -> Dataset:
        """Training also gets the windows that start between those of its part."""
        dataset, window = super().assemble(parts, encoder), self.window
        in_train = np.zeros(len(self.values), bool)
        in_train[self.starts[parts["train"], None] + np.arange(window)] = True
        more = recordings.window_starts(self.stretches, window, max(1, window // TRAINING_OVERLAP))
        more = np.setdiff1d(more[in_train[more] & in_train[more + window - 1]], self.starts)
        dataset.notes += self.roles.giveaways(np.flatnonzero(in_train))
        for part in ("val", "test") if (group := self.layout["group"]) else ():
            held = self.roles.table[group].iloc[self.starts[parts[part]]].unique()
            dataset.details.append(f"The {part} part has {group} {listed(sorted(held, key=natural), 12)}.")
        train = np.concatenate([parts["train"], len(self.starts) + np.arange(len(more))])
        samples = self._windows(encoder, np.concatenate([self.starts, more]))
        return replace(dataset, samples=samples, splits=parts | {"train": train})

    def _windows(self, encoder: Encoder, starts: np.ndarray) -> Rows:
        check_size(self.options.data, 4 * len(starts) * self.window * self.values.shape[1])
        x = recordings.cut(standardise(encoder, self.values), starts, self.window)
        return Rows(x=x, labels=self.roles.labels[starts])


def read_recordings(path: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    expect(encoder, options, "recordings")
    options.allow("recordings", *TABLE_OPTIONS, "time", "window", "recording", "max_gap")
    window = encoder["shape"][0] if encoder else int(options.window or 0)
    names = {"label": options.label or "label", "time": options.time, "group": options.group}
    layout: Encoder = {
        role: name and sheets.key(name) for role, name in {**names, "recording": options.recording}.items()
    }
    table = read_columns(path, options, encoder)
    max_gap = options.max_gap or (encoder["max_gap"] if encoder else None)
    layout["max_gap"] = max_gap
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
    layout |= {"shape": [window, values.shape[1]], "step": step}
    layout |= sheets.conventions(table, [layout["time"], *layout["channels"]])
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
    details = []
    if short := recordings.without_windows(layout, table, stretches, starts, labels >= 0):
        notes.append(f"Left out {len(short):,} recordings that have no unbroken stretch of {window} rows.")
        details.append(f"Too short or broken up are {listed(short, 20)}.")
    levels, spreads = levels_and_spreads(recordings.cut(values, starts, window))
    dead = np.isnan(levels) | is_flat(levels, spreads)
    for channel in np.flatnonzero(dead.any(0) & (dead.mean(0) < 0.5))[:8] if encoder is None else ():
        name, where = layout["channels"][channel], recordings.names_at(layout, table, starts[dead[:, channel]])
        notes.append(f"Channel {name!r} is blank or never changes in {len(where):,} of {len(starts):,} windows.")
        details.append(f"Check the sensor of {name!r} in {listed(dict.fromkeys(where))}.")
    return Readings(
        kind=RECORDINGS,
        labels=labels[starts],
        classes=roles.classes,
        identity=_identity(roles, layout, values, stretches, starts),
        given=None if roles.given is None else roles.given[starts],
        notes=notes,
        details=details,
        roles=roles,
        layout=layout,
        values=values,
        stretches=stretches,
        starts=starts,
    )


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


def _identity(roles: Roles, layout: Encoder, values: np.ndarray, stretches: np.ndarray, starts: np.ndarray) -> Identity:
    window, values = layout["shape"][0], values[:, np.argsort(layout["channels"])].astype(np.float32)
    x = recordings.cut(values, starts, window)
    contents, runs = hashing.of_samples(x), shingles(values, stretches, window)
    owners = np.searchsorted(starts, runs.owners, "right") - 1
    inside = (owners >= 0) & (runs.owners < starts[owners] + window)
    marks = Marks.joined(Marks(runs.hashes, owners).where(inside), lookalikes(x, contents))
    if roles.groups is not None:
        roles.notes.append(f"Split by {layout['group']!r}.")
        return Identity(contents, marks, roles.groups[starts])
    groups, lasting = _recordings_or_blocks(roles, layout["recording"], contents, stretches[starts], starts)
    return Identity(contents, marks, groups, merge_groups=True, lasting=lasting)


def _recordings_or_blocks(
    roles: Roles, named: str | None, contents: np.ndarray, stretches: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, bool]:
    """For each window, the hash of what it stays together with; and whether those all come from names."""
    labels, first = roles.labels[starts], np.searchsorted(stretches, stretches)
    ordinary = pd.Series(contents).groupby(contents).transform("size").to_numpy() > 2  # such as zeros at the start

    def keys(windows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """A block goes by the first of its windows that is its own."""
        order = np.lexsort((ordinary[windows], blocks))
        return contents[windows[order[np.searchsorted(blocks[order], blocks)]]]

    groups = roles.hashes(named)[starts] if named else keys(np.arange(len(starts)), first)
    free = np.ones(len(starts), bool) if roles.given is None else roles.given[starts] != "test"
    members = {name: np.flatnonzero(free & (labels == label)) for label, name in enumerate(roles.classes)}
    needed = MIN_RECORDINGS if named else BLOCKS // 2
    scarce = [name for name, windows in members.items() if 0 < len(np.unique(groups[windows])) < needed]
    for windows in map(members.__getitem__, scarce):
        size = 2 ** int(np.log2(max(len(windows) / BLOCKS, 1)))  # so that blocks stay while a recording grows
        groups[windows] = keys(windows, windows - (windows - first[windows]) % size)
    if named:
        exception = f", but by stretch of time for {listed(scarce)} (too few recordings)" * bool(scarce)
        roles.notes.append(f"Split by {named!r}{exception}. To test on new people, add --group.")
    else:
        roles.notes.append("Split by stretch of time. To test on new people or sessions, add --group or --recording.")
    return groups, bool(named) and not scarce

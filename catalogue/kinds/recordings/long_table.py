"""A long table of sensor readings. It is split first and cut into windows after, so that none leak."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.files import held_out_groups
from catalogue.data.labelled_table import TABLE_OPTIONS, LabelledTable, is_table_file, read_columns
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.readers import reader
from catalogue.kinds.recordings import KIND
from catalogue.kinds.recordings.identity import GROUP, identify
from catalogue.runtime.arrays import check_size
from catalogue.runtime.encoders.recordings import RecordingEncoder, cut, readings
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Rows, Samples
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.sensors import Usual, is_flat, levels_and_spreads
from catalogue.runtime.tabular import cells, clocks, sheets
from catalogue.runtime.tabular.timeline import Ordered, Timeline, window_starts

TRAINING_OVERLAP = 4  # windows that start within one window's length
RECORDING_OPTIONS = ("time", "rate", "window", "recording", "max_gap")


@dataclass(kw_only=True)
class Readings(RawData):
    """The samples are windows that don't overlap."""

    sheet: LabelledTable
    timeline: Timeline
    ordered: Ordered
    channels: list[str]
    values: np.ndarray  # [rows, channels], in the order of time
    window: int
    starts: np.ndarray  # each window's first row

    def fit(self, train: np.ndarray) -> RecordingEncoder:
        x, timeline = cut(self.values, self.starts[train], self.window), self.timeline
        conventions = sheets.Conventions.of(self.sheet.table, [timeline.time or "", *self.channels])
        statistics = list(x.shape[1:]), Scaling.fit(x), Usual.fit(x)
        return RecordingEncoder(*statistics, timeline, self.channels, self.ordered.step, conventions)

    def encode(self, encoder: RecordingEncoder, starts: np.ndarray | None = None) -> Samples:
        starts = self.starts if starts is None else starts
        check_size(self.options.data, 4 * len(starts) * self.window * len(self.channels))
        labels = self.sheet.labels.values[self.ordered.rows[starts + self.window - 1]]
        return Rows(x=cut(encoder.scaling.apply(self.values), starts, self.window), labels=labels)

    def encode_for_training(self, encoder: RecordingEncoder, train: np.ndarray) -> Samples:
        """Training also gets the windows that start between those of its part."""
        covered, last = self._covered(train), self.window - 1
        more = _labelled_starts(self.sheet, self.ordered, self.window, max(1, self.window // TRAINING_OVERLAP))
        more = more[covered[more] & covered[more + last]]
        return self.encode(encoder, np.concatenate([self.starts, np.setdiff1d(more, self.starts)]))

    def _covered(self, windows: np.ndarray) -> np.ndarray:
        covered = np.zeros(len(self.values), bool)
        covered[self.starts[windows, None] + np.arange(self.window)] = True
        return covered

    def remarks(self, parts: Parts, encoder: RecordingEncoder) -> tuple[list[str], list[str]]:
        rows, details = self.ordered.rows, []
        if group := self.timeline.group:
            names = self.sheet.table[group].iloc[rows[self.starts]]
            details = held_out_groups(names, parts, "group" if group == GROUP else group)
        return self.sheet.giveaways(rows[self._covered(parts["train"]) & self.sheet.labels.known[rows]]), details

    def as_stored(self) -> list[np.ndarray]:
        return [cut(self.values, self.starts, self.window)]

    def check(self, encoder: RecordingEncoder) -> None:
        names = self.timeline.names_at(self.sheet.table, self.ordered.rows[self.starts])
        encoder.check(self.as_stored()[0], names, self.options.data)


def _labelled_starts(sheet: LabelledTable, ordered: Ordered, window: int, hop: int) -> np.ndarray:
    """A window has the label of its last row. Where a slower sensor gives the labels, windows end at its readings."""
    known = sheet.labels.known[ordered.rows]
    sparse = not sheet.labels.discrete and known.mean() < 0.9
    starts = window_starts(ordered.stretches, window, 1 if sparse else hop)
    starts = starts[known[starts + window - 1]]
    if not sparse:
        return starts
    kept, place = [], 0
    while place < len(starts):
        kept.append(place)
        place = int(np.searchsorted(starts, starts[place] + hop))
    return starts[kept]


def _is_meant(path: Path, options: DataOptions) -> bool:
    return is_table_file(path) and any(getattr(options, name) for name in ("time", "rate", "window", "recording"))


@reader(_is_meant, "recordings", priority=-2)
def read_recordings(path: Path, options: DataOptions, encoder: RecordingEncoder | None) -> RawData:
    options.allow("one table of recordings", *TABLE_OPTIONS, *RECORDING_OPTIONS)
    return cut_windows(LabelledTable(read_columns(path, options, encoder), options), options, encoder, [])


def cut_windows(
    sheet: LabelledTable, options: DataOptions, encoder: RecordingEncoder | None, details: list[str]
) -> Readings:
    table, notes, path = sheet.table, sheet.notes, sheet.table.attrs["path"]
    timeline = _timeline(sheet, options, encoder)
    ordered = timeline.order(table)
    rows, within = ordered.rows, np.diff(ordered.stretches) == 0
    if not (window := encoder.shape[0] if encoder else options.window):
        raise _no_window(path, ordered)
    if timeline.time and within.any():
        times = table[timeline.time].to_numpy()[rows]
        if np.mean((times[1:] == times[:-1])[within]) > 0.3:
            notes.append("Many rows share a time. If several sensors or people take turns, name them with --recording.")
    if encoder is None and within.any():
        sheet.leave_out({name: _why_no_channel(table[name], rows, within) for name in sheet.features})
    channels = encoder.channels if encoder else sheet.features
    values = readings(table, channels, ordered)
    if sheet.given is not None:  # no window may cross the user's split either
        changes = np.concatenate([[0], np.cumsum(sheet.given[rows[1:]] != sheet.given[rows[:-1]])])
        ordered = ordered._replace(stretches=ordered.stretches + changes)
    starts, known = _labelled_starts(sheet, ordered, window, window), sheet.labels.known[rows]
    if not len(starts) or not ordered.step:
        longest = np.bincount(ordered.stretches).max()
        raise InputError(
            f"{path}: the longest stretch of time with one label has {longest} rows, too few for a window of {window}. "
            "Lower --window, raise --max-gap, or if recordings share the same times, name them with --recording."
        )
    if encoder:
        encoder.check_rate(ordered.step, path, timeline.rate)
    if unused := len(table) - len(starts) * window:
        notes.append(f"{unused:,} of {len(table):,} rows are unlabelled, or left over at the end of a stretch.")
    if short := timeline.without_windows(table, ordered, starts, known):
        notes.append(f"Left out {len(short):,} recordings that have no unbroken stretch of {window} rows.")
        details.append(f"Too short or broken up are {listed(short, 20)}.")
    levels, spreads = levels_and_spreads(cut(values, starts, window))
    dead = np.isnan(levels) | is_flat(levels, spreads)
    for channel in np.flatnonzero(dead.any(0) & (dead.mean(0) < 0.5))[:8] if encoder is None else ():
        name, where = channels[channel], timeline.names_at(table, rows[starts[dead[:, channel]]])
        notes.append(f"Channel {name!r} is blank or never changes in {len(where):,} of {len(starts):,} windows.")
        details.append(f"Check the sensor of {name!r} in {listed(dict.fromkeys(where))}.")
    by_name = values[:, np.argsort(channels)].astype(np.float32)
    return Readings(
        kind=KIND,
        labels=sheet.labels.take(rows[starts + window - 1]),
        identity=identify(sheet, timeline, ordered, by_name, starts, window),
        given=None if sheet.given is None else sheet.given[rows[starts]],
        folded=sheet.folded,
        notes=notes,
        details=details,
        sheet=sheet,
        timeline=timeline,
        ordered=ordered,
        channels=channels,
        values=values,
        window=window,
        starts=starts,
    )


def _timeline(sheet: LabelledTable, options: DataOptions, encoder: RecordingEncoder | None) -> Timeline:
    """Columns that are found to tell the time leave the sheet's features."""
    table, time = sheet.table, options.time and sheets.key(options.time)
    if not time and not options.rate and encoder and encoder.timeline.time in table:
        time = encoder.timeline.time
    found = [] if time else [name for name in clocks.find(table) if name in sheet.features]
    if options.rate:
        sheet.leave_out(dict.fromkeys(found, "--rate gives the time"))
    elif not time:
        if len(found) != 1:
            doubt = f"the time may be {' or '.join(map(repr, found))}" if found else "no column is plainly the time"
            raise InputError(
                f"{table.attrs['path']}: {doubt}. Name one with --time COLUMN, or give the readings a second with "
                f"--rate HZ. The columns are {listed(sheet.features, 25)}."
            )
        time = found[0]
        sheet.notes.append(f"Column {time!r} is the time.")
        sheet.features.remove(time)
        sheet.leave_out({})
    group, recording = (name and sheets.key(name) for name in (options.group, options.recording))
    label = next(iter(sheet.label_names), None) if sheet.labels.discrete else None
    max_gap = options.max_gap or (encoder.timeline.max_gap if encoder and encoder.timeline.time == time else None)
    return Timeline(time, label, group, recording, max_gap, options.rate)


def _no_window(path: str, ordered: Ordered) -> InputError:
    lengths = np.bincount(ordered.stretches)
    usual = int(np.median(lengths))
    return InputError(
        f"{path} holds recordings, which need --window N: the rows that the model sees at once. They usually run for "
        f"{usual:,} rows (from {lengths.min():,} to {lengths.max():,}). Choose enough for the movement or event that "
        f"is to be told, such as --window {min(128, 2 ** int(np.log2(max(usual, 2))))}."
    )


def _why_no_channel(column: pd.Series, rows: np.ndarray, within: np.ndarray) -> str | None:
    """`within` marks the steps from one of the ordered `rows` to the next that stay in a stretch."""
    roles = "If it names a person or a recording, give it to --group or --recording"
    if not cells.is_numeric(column):
        return None if cells.mostly_numbers(column) else f"it is not a number. {roles}"
    steps = np.diff(column.to_numpy(np.float64)[rows])[within]
    if not column.min() < column.max():
        return "it is empty or constant"
    if not steps.any():
        return f"it never changes within a stretch of time. {roles}"
    if (steps > 0).mean() > 0.999 and steps.std() < steps.mean():
        return "it rises steadily, like a clock or a row number"
    return None

"""Sensor readings, in a long table or in a file for each recording -> windows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..folders import files_under
from ..notes import say
from ..samples import Rows
from ..tabular import acquisition, cells, clocks, joined, origins, sheets
from ..tabular.timeline import RATE_TOLERANCE, Ordered, Timeline, window_starts
from .series import SeriesEncoder


def readings(table: pd.DataFrame, channels: list[str], ordered: Ordered) -> np.ndarray:
    """[rows, channels] in the order of time; a blank repeats the reading before it."""
    columns = [sheets.require(table, name, "that the model needs") for name in channels]
    values = np.stack([cells.numbers(table, column)[ordered.rows] for column in columns], 1)
    return pd.DataFrame(values).groupby(ordered.stretches).ffill().to_numpy() if np.isnan(values).any() else values


def cut(values: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    return values[starts[:, None] + np.arange(window)]


@dataclass
class RecordingEncoder(SeriesEncoder, sheets.SheetEncoder):
    format = "recordings"
    nested = {**SeriesEncoder.nested, "timeline": Timeline, "conventions": sheets.Conventions}

    timeline: Timeline
    channels: list[str]
    step: float
    conventions: sheets.Conventions

    @property
    def channel_names(self) -> list[str]:
        return [repr(name) for name in self.channels]

    def ranges(self) -> dict[str, list[float]]:
        return self.scaling.ranges(self.channels)

    @property
    def columns(self) -> list[str]:
        """Those that a file must have."""
        return [*filter(None, [self.timeline.time]), *self.channels]

    def check_rate(self, step: float, path: object, rate: float | None = None) -> None:
        """`rate` says that the step is that of --rate, and not of a column."""
        ratio = step / self.step
        if (
            not step
            or not 1 / RATE_TOLERANCE
            < (clocks.in_nearest_unit(ratio) if bool(rate) != bool(self.timeline.rate) else ratio)
            < RATE_TOLERANCE
        ):
            what = f"column {self.timeline.time!r}" if self.timeline.time and not rate else "the time"
            raise InputError(
                f"{path}: {what} advances by {step:g} a row, but by {self.step:g} in "
                "training. Record at the same rate, and give the time in the same unit."
            )

    def _table(self, path: Path, sheet: str | None) -> pd.DataFrame:
        text = [name for name in (self.timeline.label, self.timeline.group, self.timeline.recording) if name]
        if not path.is_dir() and path.suffix.lower() not in acquisition.ENDINGS:
            return self.read(path, text, sheet)
        paths = list(filter(joined.is_recording, files_under(path))) if path.is_dir() else [str(path)]
        if not paths:
            raise InputError(f"{path} holds no recordings. Give table files, or Edge Impulse's JSON samples.")

        def parse(file: Path, content: bytes | None) -> pd.DataFrame:
            return sheets.read(file, text, may_be_empty=True, sheet=sheet, encoder=self, content=content)

        table = joined.read(path, paths, parse, self.columns.__contains__, self.channels)
        say(*(f"{path}: {note}" for note in table.attrs["notes"]))
        if others := joined.without_rows(table):
            say(f"Left out, as they hold no readings: {listed(others)}.")
        return table

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        window, timeline, table = self.shape[0], self.timeline, self._table(path, sheet)
        ordered = timeline.order(table)
        starts = window_starts(ordered.stretches, window, window)
        if not len(starts):
            raise InputError(f"{path} has no unbroken stretch of {window} rows, which one window needs.")
        self.check_rate(ordered.step, path, timeline.rate)
        if short := timeline.without_windows(table, ordered, starts):
            say(f"{path}: no answer for {listed(short, 50)}, for lack of an unbroken stretch of {window} rows.")
        starts = starts[np.argsort(ordered.rows[starts])]  # in the order of the file
        firsts, lasts = ordered.rows[starts], ordered.rows[starts + window - 1]
        if origins.is_joined(table):
            takes = timeline.names_at(table, firsts)
        elif timeline.recording in table:
            takes = [f"{path} {take}" for take in timeline.names_at(table, firsts)]
        else:
            takes = [str(path)] * len(starts)
        rows = origins.row_numbers(table)
        names = [
            f"{take} rows {first}-{last}"
            for take, first, last in zip(takes, rows[firsts].tolist(), rows[lasts].tolist())
        ]
        return self.answerable(cut(readings(table, self.channels, ordered), starts, window), names, path)


ENCODER = RecordingEncoder

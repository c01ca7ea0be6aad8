"""A long table of sensor readings -> windows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..notes import say
from ..samples import Rows
from ..tabular import cells, sheets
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

    def check_rate(self, step: float, path: Path) -> None:
        if not 1 / RATE_TOLERANCE < step / self.step < RATE_TOLERANCE:
            raise InputError(
                f"{path}: column {self.timeline.time!r} advances by {step:g} a row, but by {self.step:g} in "
                "training. Record at the same rate, and give the time in the same unit."
            )

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        window, timeline = self.shape[0], self.timeline
        table = self.read(path, [name for name in (timeline.label, timeline.group, timeline.recording) if name], sheet)
        ordered = timeline.order(table)
        starts = window_starts(ordered.stretches, window, window)
        if not len(starts):
            raise InputError(f"{path} has no unbroken stretch of {window} rows, which one window needs.")
        self.check_rate(ordered.step, path)
        if short := timeline.without_windows(table, ordered, starts):
            say(f"{path}: no answer for {listed(short, 50)}, for lack of an unbroken stretch of {window} rows.")
        starts = starts[np.argsort(ordered.rows[starts])]  # in the order of the file
        firsts, lasts = ordered.rows[starts], ordered.rows[starts + window - 1]
        takes = timeline.names_at(table, firsts) if timeline.recording in table else [""] * len(starts)
        ends = zip(takes, table.index[firsts], table.index[lasts])
        names = [f"{path}{take and ' '}{take} rows {first}-{last}" for take, first, last in ends]
        return self.answerable(cut(readings(table, self.channels, ordered), starts, window), names, path)


ENCODER = RecordingEncoder

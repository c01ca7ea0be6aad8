"""A long table of sensor readings -> windows."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from . import cells, sheets
from .errors import InputError
from .samples import Encoder, Rows, unlabelled
from .series import standardise

GAP = 3.0  # a step this many times the usual one is a gap


def text_columns(encoder: Encoder) -> list[str]:
    return [encoder[role] for role in ("label", "group", "recording") if encoder[role]]


def codes(table: pd.DataFrame, names: list[str | None]) -> np.ndarray:
    """A number for each combination of those named columns that the table has, in sorted order."""
    keys = [cells.categories(table[name]).fillna("") for name in names if name in table]
    return table.groupby(keys).ngroup().to_numpy() if keys else np.zeros(len(table), int)


def in_stretches(encoder: Encoder, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, float]:
    """The rows in time order, the number of each row's unbroken stretch, and the usual time step.

    A stretch ends with its recording, at a gap, where the clock starts again, and where the label changes.
    """
    column = sheets.require(table, encoder["time"], "for the time")
    times = cells.seconds(table, column) if cells.is_dates(column) else cells.numbers(table, column)
    if np.isnan(times).any():
        raise cells.fail(table, column, column.isna(), "has no time. Fill it in, or remove the row.")
    source = codes(table, [encoder["group"], encoder["recording"]])
    order = np.argsort(source, kind="stable")
    steps = np.diff(times[order])[np.diff(source[order]) == 0]
    if np.mean(steps < 0) > 0.05 if len(steps) else False:  # shuffled or newest first, not just restarts
        order = np.lexsort((times, source))
    table, steps, same = table.iloc[order], np.diff(times[order]), np.diff(source[order]) == 0
    forward = steps[same & (steps > 0)]
    usual = float(np.median(forward)) if len(forward) else 0.0
    gap = encoder["max_gap"] or GAP * usual
    if encoder["max_gap"] and (unbroken := same & (steps >= 0) & (steps <= gap)).any():
        usual = float(steps[unbroken].mean())  # readings come in bursts
    ends = ~same | (steps < 0) | (steps > gap) | (np.diff(codes(table, [encoder["label"]])) != 0)
    return table, np.concatenate([[0], np.cumsum(ends)]), usual


def window_starts(stretches: np.ndarray, window: int, hop: int) -> np.ndarray:
    """The first rows of the windows, `hop` apart, that lie within one stretch."""
    rows = np.arange(len(stretches))
    first = np.maximum.accumulate(np.where(np.diff(stretches, prepend=-1) != 0, rows, 0))
    starts = rows[: max(len(rows) - window + 1, 0)]
    return starts[((starts - first[starts]) % hop == 0) & (first[starts + window - 1] == first[starts])]


def channels(encoder: Encoder, table: pd.DataFrame, stretches: np.ndarray) -> np.ndarray:
    """[rows, channels]; a blank repeats the reading before it."""
    columns = [sheets.require(table, name, "that the model needs") for name in encoder["channels"]]
    values = np.stack([cells.numbers(table, column) for column in columns], 1)
    return pd.DataFrame(values).groupby(stretches).ffill().to_numpy() if np.isnan(values).any() else values


def cut(values: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    return values[starts[:, None] + np.arange(window)]


def check_rate(encoder: Encoder, step: float, path: Path) -> None:
    if not 0.75 < step / encoder["step"] < 1.33:
        raise InputError(
            f"{path}: column {encoder['time']!r} advances by {step:g} a row, but by {encoder['step']:g} in "
            "training. Record at the same rate, and give the time in the same unit."
        )


def load(encoder: Encoder, path: Path) -> tuple[Rows, list[str]]:
    window = encoder["shape"][0]
    table, stretches, step = in_stretches(encoder, sheets.read(path, text_columns(encoder), encoder["decimal_comma"]))
    starts = window_starts(stretches, window, window)
    if not len(starts):
        raise InputError(f"{path} has no unbroken stretch of {window} rows, which one window needs.")
    check_rate(encoder, step, path)
    starts = starts[np.argsort(table.index[starts])]  # in the order of the file
    x = cut(standardise(encoder, channels(encoder, table, stretches)), starts, window)
    names = [f"{path} rows {table.index[start]}-{table.index[start + window - 1]}" for start in starts]
    return Rows(x=x, labels=unlabelled(len(x))), names

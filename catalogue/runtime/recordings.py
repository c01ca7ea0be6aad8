"""A long table of sensor readings -> windows."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from . import cells, sheets
from .errors import InputError, listed
from .notes import say
from .samples import Encoder, Rows, unlabelled
from .sensors import check_sensors
from .series import standardise

GAP = 3.0  # a step this many times the usual one is a gap
RATE_TOLERANCE = 1.15
PIECE, MIN_PIECE = 256, 8  # steps whose rate is judged together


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
    relabelled = np.diff(codes(table, [encoder["label"]])) != 0
    _check_one_rate(encoder, table, steps, same & (steps >= 0) & ~relabelled)
    gap = encoder["max_gap"] or GAP * usual
    if encoder["max_gap"] and (unbroken := same & (steps >= 0) & (steps <= gap)).any():
        usual = float(steps[unbroken].mean())  # readings come in bursts
    ends = ~same | (steps < 0) | (steps > gap) | relabelled
    return table, np.concatenate([[0], np.cumsum(ends)]), usual


def _check_one_rate(encoder: Encoder, table: pd.DataFrame, steps: np.ndarray, joined: np.ndarray) -> None:
    """At another rate, the same movement fills another share of a window. `joined` marks steps within a recording."""
    rows = np.flatnonzero(joined & (steps <= (encoder["max_gap"] or np.inf)))
    if not steps[rows].any():
        return
    runs = np.cumsum(~joined)[rows]
    pieces = pd.Series(np.cumsum((np.arange(len(rows)) - np.searchsorted(runs, runs)) % PIECE == 0))
    lengths = pd.Series(steps[rows])
    medians = lengths.where(lengths > 0).groupby(pieces).median()
    if not encoder["max_gap"]:
        lengths = lengths.where(lengths <= GAP * pieces.map(medians))
    found = lengths.groupby(pieces).agg(["mean", "sem", "count", "max"]).query(f"count >= {MIN_PIECE} and mean > 0")
    usual, ticks = found["mean"].quantile(0.5, "lower"), np.mean(steps[rows] == 0) > 0.5  # many rows share each time
    error = 1.5 * found["max"] / found["count"] if ticks else 4 * found["sem"]
    off = np.abs(np.log(found["mean"] / usual)) > np.log(RATE_TOLERANCE) + error / found["mean"]
    if not (encoder["max_gap"] or ticks):  # lost readings move only the mean; another rate moves the median too
        off &= np.abs(np.log(medians[found.index] / medians.quantile(0.5, "lower"))) > np.log(RATE_TOLERANCE)
    if off.any():
        firsts = rows[np.searchsorted(pieces, found.index[off])]
        raise InputError(
            f"{table.attrs['path']}: column {encoder['time']!r} mostly advances by {usual:g} a row, but by "
            f"{found['mean'][off].iloc[0]:g} in {listed(dict.fromkeys(names_at(encoder, table, firsts)))}. "
            "Resample all recordings to one rate, or remove those."
        )


def names_at(encoder: Encoder, table: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """The name of the recording at each of these rows, or else its place in the file."""
    columns = [name for name in (encoder["group"], encoder["recording"]) if name in table]
    if encoder["recording"] not in table:
        return [f"the rows from {row}" for row in table.index[rows]]
    return [
        " ".join(f"{name} {value}" for name, value in zip(columns, one)) for one in table[columns].iloc[rows].to_numpy()
    ]


def without_windows(
    encoder: Encoder, table: pd.DataFrame, stretches: np.ndarray, starts: np.ndarray, wanted: np.ndarray
) -> list[str]:
    """The recordings (or unnamed stretches) that have `wanted` rows, but in which no window starts."""
    owners = codes(table, [encoder["group"], encoder["recording"]]) if encoder["recording"] in table else stretches
    rows = np.flatnonzero(wanted & ~np.isin(owners, owners[starts]))
    return names_at(encoder, table, rows[np.unique(owners[rows], return_index=True)[1]])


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
    if not 1 / RATE_TOLERANCE < step / encoder["step"] < RATE_TOLERANCE:
        raise InputError(
            f"{path}: column {encoder['time']!r} advances by {step:g} a row, but by {encoder['step']:g} in "
            "training. Record at the same rate, and give the time in the same unit."
        )


def load(encoder: Encoder, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
    window = encoder["shape"][0]
    table = sheets.read_input(encoder, path, text_columns(encoder), sheet)
    table, stretches, step = in_stretches(encoder, table)
    starts = window_starts(stretches, window, window)
    if not len(starts):
        raise InputError(f"{path} has no unbroken stretch of {window} rows, which one window needs.")
    check_rate(encoder, step, path)
    if short := without_windows(encoder, table, stretches, starts, np.ones(len(table), bool)):
        say(f"{path}: no answer for {listed(short, 50)}, for lack of an unbroken stretch of {window} rows.")
    starts = starts[np.argsort(table.index[starts])]  # in the order of the file
    x = cut(channels(encoder, table, stretches), starts, window)
    takes = (
        [f" {name}" for name in names_at(encoder, table, starts)] if encoder["recording"] in table else [""] * len(x)
    )
    ends = zip(takes, table.index[starts], table.index[starts + window - 1])
    names = [f"{path}{take} rows {first}-{last}" for take, first, last in ends]
    alive = np.flatnonzero(check_sensors(encoder, x, names, path))
    return Rows(x=standardise(encoder, x[alive]), labels=unlabelled(len(alive))), [names[index] for index in alive]

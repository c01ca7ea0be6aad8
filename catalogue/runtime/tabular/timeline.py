"""Putting the rows of a long table of readings in order, and finding the stretches in which time runs unbroken."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..notes import say
from . import cells, clocks, origins, sheets

GAP = 3.0  # a step this many times the usual one is a gap
RATE_TOLERANCE = 1.15
PIECE, MIN_PIECE = 256, 8  # steps whose rate is judged together


def codes(table: pd.DataFrame, names: list[str | None]) -> np.ndarray:
    """A number for each combination of those named columns that the table has, in sorted order."""
    combined = np.zeros(len(table), int)
    for name in (name for name in names if name in table):
        places, distinct = pd.factorize(table[name], use_na_sentinel=False)  # so that each name is tidied once
        ranks = pd.factorize(cells.categories(pd.Series(distinct)).fillna(""), sort=True)[0]
        combined = combined * len(distinct) + ranks[places]
    return pd.factorize(combined, sort=True)[0]


class Ordered(NamedTuple):
    rows: np.ndarray  # places in the table, in the order of time; the other arrays follow it
    stretches: np.ndarray  # the number of each row's unbroken stretch
    sources: np.ndarray  # the number of each row's recording
    step: float  # the usual time from one row to the next


@dataclass
class Timeline:
    """The columns that order and divide the rows."""

    time: str | None  # None where the rate takes its place
    label: str | None = None  # only where a change of label ends a stretch
    group: str | None = None
    recording: str | None = None
    max_gap: float | None = None
    rate: float | None = None

    def order(self, table: pd.DataFrame) -> Ordered:
        """A stretch ends with its recording, at a gap, where the clock starts again, and where the label changes."""
        source = codes(table, [self.group, self.recording])
        if origins.is_joined(table):
            files = origins.file_numbers(table)
            source = pd.factorize(source * (files.max() + 1) + files, sort=True)[0]
        order = np.argsort(source, kind="stable")
        same = np.diff(source[order]) == 0
        times = self._times(table, order, same)
        back, owners = np.diff(times[order])[same] < 0, source[order[1:]][same] * origins.is_joined(table)
        # Shuffled or newest first, not just restarts. Each file has an order of its own.
        unsorted = np.bincount(owners, back, source.max() + 1) > 0.05 * np.bincount(owners, minlength=source.max() + 1)
        if unsorted.any():
            order = np.lexsort((times * unsorted[source * origins.is_joined(table)], source))
        steps, same = np.diff(times[order]), np.diff(source[order]) == 0
        forward = steps[same & (steps > 0)]
        usual = float(np.median(forward)) if len(forward) else 0.0
        relabelled = np.diff(codes(table, [self.label])[order]) != 0
        if self.rate:
            self._compare_clock(table, order, source[order], self.rate)
        else:
            self._check_one_rate(table, order, steps, same & (steps >= 0) & ~relabelled)
        gap = self.max_gap or GAP * usual
        if self.max_gap and (unbroken := same & (steps >= 0) & (steps <= gap)).any():
            usual = float(steps[unbroken].mean())  # readings come in bursts
        ends = ~same | (steps < 0) | (steps > gap) | relabelled
        return Ordered(
            order, np.concatenate([[0], np.cumsum(ends)]), source[order], 1 / self.rate if self.rate else usual
        )

    def _times(self, table: pd.DataFrame, order: np.ndarray, same: np.ndarray) -> np.ndarray:
        if self.rate:  # by the rows' numbers, so that a recording that goes on further down has a gap
            rows = origins.row_numbers(table)
            return rows / (self.rate * (np.median(np.diff(rows[order])[same]) if same.any() else 1))
        column = sheets.require(table, str(self.time), "for the time")
        times = clocks.times_in(table, column)
        if np.isnan(times).any():
            raise cells.fail(table, column, column.isna(), "has no time. Fill it in, or remove the row.")
        return times

    def _compare_clock(self, table: pd.DataFrame, order: np.ndarray, sources: np.ndarray, rate: float) -> None:
        """Only a note, since a rate may be given because the clock is wrong."""
        for name in (name for name in clocks.find(table) if cells.is_numeric(table[name])):
            steps = table[name].iloc[order].groupby(sources).diff().groupby(sources).median()
            steps = steps[(steps > 0) & (steps != 1)]  # a counter tells no time
            off = steps[np.abs(np.log(clocks.in_nearest_unit(steps.to_numpy() * rate))) > np.log(RATE_TOLERANCE)]
            if len(off):
                where = listed(self.names_at(table, order[np.searchsorted(sources, off.index)]))
                say(f"Column {name!r} advances by {off.iloc[0]:g} a row in {where}, which is not {rate:g} a second.")

    def _check_one_rate(self, table: pd.DataFrame, order: np.ndarray, steps: np.ndarray, joined: np.ndarray) -> None:
        """At another rate, a movement fills another share of a window. `joined` marks steps within a recording."""
        rows = np.flatnonzero(joined & (steps <= (self.max_gap or np.inf)))
        if not steps[rows].any():
            return
        runs = np.cumsum(~joined)[rows]
        pieces = pd.Series(np.cumsum((np.arange(len(rows)) - np.searchsorted(runs, runs)) % PIECE == 0))
        lengths = pd.Series(steps[rows])
        medians = lengths.where(lengths > 0).groupby(pieces).median()
        if not self.max_gap:
            lengths = lengths.where(lengths <= GAP * pieces.map(medians))
        found = lengths.groupby(pieces).agg(["mean", "sem", "count", "max"]).query(f"count >= {MIN_PIECE} and mean > 0")
        usual, ticks = (
            found["mean"].quantile(0.5, "lower"),
            np.mean(steps[rows] == 0) > 0.5,
        )  # many rows share each time
        error = 1.5 * found["max"] / found["count"] if ticks else 4 * found["sem"]
        off = np.abs(np.log(found["mean"] / usual)) > np.log(RATE_TOLERANCE) + error / found["mean"]
        if not (self.max_gap or ticks):  # lost readings move only the mean; another rate moves the median too
            off &= np.abs(np.log(medians[found.index] / medians.quantile(0.5, "lower"))) > np.log(RATE_TOLERANCE)
        if off.any():
            firsts = order[rows[np.searchsorted(pieces, found.index[off])]]
            raise InputError(
                f"{table.attrs['path']}: column {self.time!r} mostly advances by {usual:g} a row, but by "
                f"{found['mean'][off].iloc[0]:g} in {listed(dict.fromkeys(self.names_at(table, firsts)))}. "
                "Resample all recordings to one rate, or remove those."
            )

    def names_at(self, table: pd.DataFrame, rows: np.ndarray) -> list[str]:
        """The file or the name of the recording at each of these rows, or else its place in the file."""
        if origins.is_joined(table):
            return [origins.file_of(table, index) for index in table.index[rows]]
        columns = [name for name in (self.group, self.recording) if name in table]
        if self.recording not in table:
            return [f"the rows from {row}" for row in table.index[rows]]
        named = ([f"{name} {value}" for value in table[name].iloc[rows].tolist()] for name in columns)
        return list(map(" ".join, zip(*named)))

    def without_windows(
        self, table: pd.DataFrame, ordered: Ordered, starts: np.ndarray, wanted: np.ndarray | bool = True
    ) -> list[str]:
        """The recordings (or unnamed stretches) that have `wanted` rows, but in which no window starts."""
        owners = ordered.sources if self.recording in table or origins.is_joined(table) else ordered.stretches
        rows = np.flatnonzero(wanted & (np.bincount(owners[starts], minlength=owners.max() + 1) == 0)[owners])
        return self.names_at(table, ordered.rows[rows[np.unique(owners[rows], return_index=True)[1]]])


def window_starts(stretches: np.ndarray, window: int, hop: int) -> np.ndarray:
    """The first rows of the windows, `hop` apart, that lie within one stretch."""
    rows = np.arange(len(stretches))
    first = np.maximum.accumulate(np.where(np.diff(stretches, prepend=-1) != 0, rows, 0))
    starts = rows[: max(len(rows) - window + 1, 0)]
    return starts[((starts - first[starts]) % hop == 0) & (first[starts + window - 1] == first[starts])]

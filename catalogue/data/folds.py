"""Stratified folds of whole units, filled in the order of their hashes.

A fold starts with the lowest hashes of each class, so a new sample moves few others: those next to a cut-off.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd


def folds(ranks: np.ndarray, labels: np.ndarray, count: int, cover: bool) -> Iterator[np.ndarray]:
    """A mask over the samples for each of `count` folds. Samples of equal rank stay together.

    No fold but the last takes all of a class. With `cover`, the first gets some of each class that can spare any.
    """
    totals, left = np.bincount(labels), np.arange(len(labels))
    for remaining in range(count, 0, -1):
        held = np.zeros(len(labels), bool)
        if remaining == 1:
            held[left] = True
        elif len(left):
            units = np.unique(ranks[left], return_inverse=True)[1]
            held[left] = _first_share(units, labels[left], totals, remaining, cover and remaining == count)[units]
        left = left[~held[left]]
        yield held


def _first_share(units: np.ndarray, labels: np.ndarray, totals: np.ndarray, shares: int, cover: bool) -> np.ndarray:
    """Which units, numbered in order, make up one of so many equal shares of each class."""
    cells, sizes = np.unique(units.astype(np.int64) * len(totals) + labels, return_counts=True)
    unit, label = np.divmod(cells, len(totals))
    counts = np.bincount(labels, minlength=len(totals))
    targets = np.diff(np.floor(np.cumsum(counts) / shares + 0.5), prepend=0).clip(max=totals - 1)

    over = pd.Series(sizes).groupby(label).cumsum().to_numpy() > targets[label]
    taken = np.bincount(unit, over) == 0
    held = np.bincount(label, sizes * taken[unit], len(totals))
    spans = np.searchsorted(unit, np.arange(len(taken) + 1))
    spare = len(taken) - (shares - 1) - taken.sum()  # each later fold needs a unit

    def take(number: int) -> bool:
        nonlocal spare
        own = slice(spans[number], spans[number + 1])
        if spare <= 0 or taken[number] or (held[label[own]] + sizes[own] >= totals[label[own]]).any():
            return False
        taken[number], spare = True, spare - 1
        held[label[own]] += sizes[own]
        return True

    def gains(own: slice) -> np.ndarray:
        """How much nearer these cells would bring their classes to the targets, by chi-square."""
        return sizes[own] * (2 * (targets - held)[label[own]] - sizes[own]) / counts[label[own]]

    # Units of several samples seldom meet a target exactly, so later ones fill what is left.
    hopeful = np.flatnonzero((np.bincount(unit, gains(slice(None))) > 0) & ~taken)
    for start, end in pairwise([*range(0, len(hopeful), 256), len(hopeful)]):
        block = hopeful[start:end]
        short = (targets - held)[label[spans[block]]] > 0
        for number in block[short | (spans[block + 1] - spans[block] > 1)]:
            if gains(slice(spans[number], spans[number + 1])).sum() > 0:
                take(number)

    weights = np.bincount(unit, sizes)
    for missing in np.flatnonzero((held == 0) & (totals > 1)) if cover else ():
        candidates = unit[(label == missing) & (held.sum() + weights[unit] <= len(labels) / 2)]
        if not held[missing]:
            any(map(take, candidates))
    if not taken.any():
        any(map(take, np.argsort(weights, kind="stable")))
    return taken

"""Noticing, before a model answers, that a sensor is dead or gives other units than in training."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .errors import InputError, listed
from .notes import say

FACTOR = 2  # by which a spread must pass those of training


def levels_and_spreads(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's mean and standard deviation in each channel; NaN where it is all blank."""
    x = x.reshape(len(x), -1, x.shape[-1])
    if not np.isnan(x).any():
        return x.mean(1, dtype=float), x.std(1, dtype=float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(x, 1, float), np.nanstd(x, 1, float)


def is_flat(levels: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return spreads <= 1e-12 * np.abs(levels)


@dataclass
class Usual:
    """For each channel in training: the range of a sample's level and spread, and how often it was flat or blank."""

    level: list[list[float]]
    spread: list[list[float]]
    flat: list[float]
    blank: list[bool]

    @classmethod
    def fit(cls, train: np.ndarray) -> Usual:
        levels, spreads = levels_and_spreads(train)
        flat = is_flat(levels, spreads)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            ranges = [np.nanpercentile(one, [0.5, 99.5], 0) for one in (levels, np.where(flat, np.nan, spreads))]
        level, spread = np.nan_to_num(ranges).tolist()
        return cls(level, spread, flat.mean(0).tolist(), np.isnan(levels).any(0).tolist())


def check_sensors(
    usual: Usual, scale: np.ndarray, channels: list[str], x: np.ndarray, names: Sequence[str], path: object
) -> np.ndarray:
    """Which of these unscaled samples can be answered. What is odd about the others is said too."""
    levels, spreads = levels_and_spreads(x)
    (low, high), (least, most) = np.array(usual.level), np.array(usual.spread)
    dead = np.isnan(levels) & ~np.array(usual.blank)
    dead &= x.ndim > 2 or (len(x) > 1 and dead.all(0))  # a row may have a blank
    if dead.any(1).all():
        blank = listed(np.array(channels)[dead.any(0)])
        raise InputError(f"{path}: channel {blank} is all blank, which it never was in training. Check the sensor.")
    margin = np.maximum(high - low, scale)
    flat = is_flat(levels, spreads)
    stuck = flat & (flat.mean(0) > 4 * np.array(usual.flat))
    unlike = (levels < low - margin) | (levels > high + margin) | (spreads > FACTOR * np.maximum(most, 0.1 * scale))
    problems = {
        "is blank, so there is no answer for them. Check the sensor": dead,
        "never changes, unlike in training. Check the sensor": stuck,
        "is unlike the training data. Check its unit": (unlike & ~stuck) | ((spreads < least / FACTOR) & ~flat),
    }
    for problem, found in problems.items():
        for channel in np.flatnonzero(found.any(0))[:8]:
            where = f"{names[found[:, channel].argmax()]} ({found[:, channel].sum()} of {len(x)} in all)"
            say(f"{where}: channel {channels[channel]} {problem}.")
    return ~dead.any(1)

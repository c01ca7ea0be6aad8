"""The statistics of training samples that `runtime.series` and `runtime.sensors` apply."""

import warnings

import numpy as np

from catalogue.runtime.sensors import is_flat, levels_and_spreads


def fit_scaling(train: np.ndarray) -> dict[str, list[float]]:
    """Statistics of the last axis, blanks aside. A constant feature keeps a scale of 1."""
    values = train.reshape(int(np.prod(train.shape[:-1])), train.shape[-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a feature that is all blanks
        mean, scale = np.nanmean(values, 0, np.float64), np.nanstd(values, 0, np.float64)
    mean = np.nan_to_num(mean)
    return {"mean": mean.tolist(), "scale": np.where(scale > 1e-13 * np.abs(mean), scale, 1).tolist()}


def fit_usual(train: np.ndarray) -> dict[str, dict[str, list]]:
    """For each channel of [samples, steps, channels]: the range of its level and spread, and how often it is flat."""
    levels, spreads = levels_and_spreads(train)
    flat = is_flat(levels, spreads)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        level, spread = (np.nanpercentile(one, [0.5, 99.5], 0) for one in (levels, np.where(flat, np.nan, spreads)))
    usual = {"level": np.nan_to_num(level), "spread": np.nan_to_num(spread), "flat": flat.mean(0)}
    return {"usual": {name: one.tolist() for name, one in {**usual, "blank": np.isnan(levels).any(0)}.items()}}

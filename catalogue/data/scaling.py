"""The statistics of training samples that `runtime.series` and `runtime.sensors` apply."""

import warnings

import numpy as np

from catalogue.runtime.sensors import levels_and_spreads


def fit_scaling(train: np.ndarray) -> dict[str, list[float]]:
    """Statistics of the last axis, blanks aside. A constant feature keeps a scale of 1."""
    values = train.reshape(int(np.prod(train.shape[:-1])), train.shape[-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a feature that is all blanks
        mean, scale = np.nanmean(values, 0, np.float64), np.nanstd(values, 0, np.float64)
    mean = np.nan_to_num(mean)
    return {"mean": mean.tolist(), "scale": np.where(scale > 1e-13 * np.abs(mean), scale, 1).tolist()}


def fit_usual(train: np.ndarray) -> dict[str, dict[str, list]]:
    """The least and greatest level and spread of each channel in [samples, steps, channels]."""
    levels, spreads = levels_and_spreads(train)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        ranges = {
            "level": np.nanpercentile(levels, [0.5, 99.5], 0),
            "spread": np.nanpercentile(spreads, [0.5, 99.5], 0),
        }
    usual = {name: np.nan_to_num(limits).tolist() for name, limits in ranges.items()}
    return {"usual": usual | {"blank": np.isnan(levels).any(0).tolist()}}

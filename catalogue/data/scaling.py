"""The mean and scale that `runtime.series.standardise` applies."""

import warnings

import numpy as np


def fit_scaling(train: np.ndarray) -> dict[str, list[float]]:
    """Statistics of the last axis, blanks aside. A constant feature keeps a scale of 1."""
    values = train.reshape(int(np.prod(train.shape[:-1])), train.shape[-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a feature that is all blanks
        mean, scale = np.nanmean(values, 0, np.float64), np.nanstd(values, 0, np.float64)
    mean = np.nan_to_num(mean)
    return {"mean": mean.tolist(), "scale": np.where(scale > 1e-13 * np.abs(mean), scale, 1).tolist()}

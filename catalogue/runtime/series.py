"""Ready-cut series (UEA/UCR `.ts` files) and numeric arrays -> standardised samples."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .arrays import as_batch, check_size, is_array_file, read_inputs
from .errors import InputError, reading
from .samples import Encoder, Rows, unlabelled
from .sensors import check_sensors

LIMIT = 10.0  # standard deviations; one wild value would otherwise use up the int8 input range


def standardise(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """Scale the last axis as in training. Blanks become the training mean."""
    scaled = np.empty(x.shape, np.float32)
    np.subtract(x, encoder["mean"], out=scaled, casting="unsafe")  # in float64: offsets can dwarf the signal
    scaled /= np.asarray(encoder["scale"], np.float32)
    return np.nan_to_num(scaled, copy=False).clip(-LIMIT, LIMIT, out=scaled)


def resample(values: np.ndarray, length: int) -> np.ndarray:
    """One channel stretched to `length`, with blanks interpolated."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(length, np.nan)
    return np.interp(np.linspace(0, len(values) - 1, length), known, values[known])


def stack(series: list[list[np.ndarray]], length: int) -> np.ndarray:
    """[series, length, channels]"""
    return np.stack([np.stack([resample(channel, length) for channel in one], 1) for one in series])


def read_ts(path: Path) -> tuple[list[list[np.ndarray]], list[str]]:
    """Each series as a list of channels, and the labels if the file has any."""
    with reading(path):
        check_size(path, 4 * path.stat().st_size)
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    tags = {words[0].lower(): words[1:] for line in lines if line.startswith("@") for words in [line.split()]}

    def says(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    if says("@timestamps") or says("@targetlabel"):
        raise InputError(f"{path} has time stamps or a continuous target. Only plain series with classes are read.")
    declared = {label.casefold() for label in tags.get("@classlabel", [])[1:]}
    series: list[list[np.ndarray]] = []
    labels = []
    first = next((index for index, line in enumerate(lines) if line.lower() == "@data"), len(lines)) + 1
    for number, line in enumerate(lines[first:], first + 1):
        if not line or line.startswith("#"):
            continue
        fields = line.split(":")
        if says("@classlabel"):
            labels.append(fields.pop().strip())
        with reading(f"{path}, row {number}", "Correct the value; write a blank as '?'."):
            channels = [np.array(field.replace("?", "nan").split(","), np.float64) for field in fields]
        if not channels or len(channels) != len((series or [channels])[0]):
            raise InputError(f"{path}, row {number} lacks a channel or its label. Is the file cut off? Mend the row.")
        if declared and labels[-1].casefold() not in declared:
            raise InputError(f"{path}, row {number}: {labels[-1][:20]!r} is not in @classLabel. Is the file cut off?")
        if any(np.isinf(channel).any() for channel in channels):
            raise InputError(f"{path}, row {number} has an infinite value. Correct it, or write '?'.")
        series.append(channels)
    if not series:
        raise InputError(f"{path} has no series after an @data line. Is it empty or cut off?")
    return series, labels


def load(encoder: Encoder, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
    shape = tuple(encoder["shape"])
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a .ts, .npy or .npz file.")
    x = read_inputs(path) if is_array_file(path) else stack(read_ts(path)[0], shape[0])
    if not is_array_file(path) and x.shape[-1] != shape[-1]:
        raise InputError(f"The model takes {shape[-1]} channels, but {path} has {x.shape[-1]}. Use matching series.")
    x = as_batch(x, shape, path)
    names = [f"{path}[{index}]" for index in range(len(x))]
    alive = np.flatnonzero(check_sensors(encoder, x, names, path))
    return Rows(x=standardise(encoder, x[alive]), labels=unlabelled(len(alive))), [names[index] for index in alive]

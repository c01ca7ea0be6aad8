"""Ready-cut series (UEA/UCR `.ts` files) and numeric arrays -> standardised samples."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import as_batch, check_size, is_array_file, read_inputs
from ..errors import InputError, reading
from ..samples import Rows, Samples, unlabelled
from ..scaling import Scaling
from ..sensors import Usual, check_sensors
from . import Encoder, TimedStep, noise


def resample(values: np.ndarray, length: int) -> np.ndarray:
    """One channel stretched to `length`, with blanks interpolated."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(length, np.nan)
    return np.interp(np.linspace(0, len(values) - 1, length), known, values[known])


def stack(series: list[list[np.ndarray]], length: int) -> np.ndarray:
    """[series, length, channels]"""
    return np.stack([np.stack([resample(channel, length) for channel in one], 1) for one in series])


class TsFile(NamedTuple):
    series: list[list[np.ndarray]]  # each is a list of channels
    labels: list[str]  # empty if the file has none
    continuous: bool


def read_ts(path: Path) -> TsFile:
    with reading(path):
        check_size(path, 4 * path.stat().st_size)
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    tags = {words[0].lower(): words[1:] for line in lines if line.startswith("@") for words in [line.split()]}

    def says(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    if says("@timestamps"):
        raise InputError(f"{path} has time stamps. Only plain series are read.")
    declared = {label.casefold() for label in tags.get("@classlabel", [])[1:]}
    series: list[list[np.ndarray]] = []
    labels = []
    first = next((index for index, line in enumerate(lines) if line.lower() == "@data"), len(lines)) + 1
    for number, line in enumerate(lines[first:], first + 1):
        if not line or line.startswith("#"):
            continue
        fields = line.split(":")
        if says("@classlabel") or says("@targetlabel"):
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
    return TsFile(series, labels, says("@targetlabel"))


@dataclass
class SeriesEncoder(Encoder):
    format = "series"
    nested = {"scaling": Scaling, "usual": Usual}

    shape: list[int]
    scaling: Scaling
    usual: Usual

    @property
    def channel_names(self) -> list[str]:
        return [str(number + 1) for number in range(self.shape[-1])]

    def check(self, x: np.ndarray, names: list[str], path: object) -> np.ndarray:
        """Which of these unscaled samples can be answered. Dead sensors and odd units get a note."""
        return check_sensors(self.usual, np.array(self.scaling.scale), self.channel_names, x, names, path)

    def answerable(self, x: np.ndarray, names: list[str], path: Path) -> tuple[Rows, list[str]]:
        """Those samples, encoded, and their names."""
        alive = np.flatnonzero(self.check(x, names, path))
        return Rows(x=self.scaling.apply(x[alive]), labels=unlabelled(len(alive))), [names[index] for index in alive]

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a .ts, .npy or .npz file.")
        x = read_inputs(path) if is_array_file(path) else stack(read_ts(path).series, self.shape[0])
        if not is_array_file(path) and x.shape[-1] != self.shape[-1]:
            raise InputError(
                f"The model takes {self.shape[-1]} channels, but {path} has {x.shape[-1]}. Use matching series."
            )
        x = as_batch(x, tuple(self.shape), path)
        return self.answerable(x, [f"{path}[{index}]" for index in range(len(x))], path)

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        readings = self.scaling.undo(noise(count, self.shape))
        return readings, self.scaling.apply(readings)

    def timed_step(self, sample: Samples) -> TimedStep:
        readings = self.scaling.undo(sample.arrays["x"])
        return "standardise the readings", lambda: Rows(x=self.scaling.apply(readings))


ENCODER = SeriesEncoder

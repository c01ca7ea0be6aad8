"""UEA/UCR `.ts` files: one file, or a `_TRAIN` and `_TEST` pair."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import reader
from catalogue.data.readers.arrays import read_arrays
from catalogue.runtime.encoders.series import SeriesEncoder, read_ts, stack
from catalogue.runtime.errors import InputError, listed


def _files(path: Path) -> list[Path]:
    """The `.ts` files in a folder, or a file together with its other half."""

    def name(file: Path) -> str:
        return re.sub(r"_(train|test)$", "", file.stem.lower())

    files = [
        file for file in sorted((path if path.is_dir() else path.parent).glob("[!.]*")) if file.suffix.lower() == ".ts"
    ]
    return (
        files if path.is_dir() else [file for file in files if name(file) == name(path) and path.suffix == file.suffix]
    )


@reader(lambda path, _: bool(_files(path)), "series")
def read_series(path: Path, options: DataOptions, encoder: SeriesEncoder | None) -> RawData:
    files = _files(path)
    has_training = len(files) > 1 or bool(encoder)  # a lone _TEST file can only be meant for splitting
    parts = {"test" if file.stem.lower().endswith("_test") and has_training else "train": file for file in files}
    if len(parts) < len(files):
        raise InputError(f"{path} holds several sets: {listed(file.name for file in files)}. Name one of the files.")
    read = {part: read_ts(file) for part, file in parts.items()}
    lengths = [len(channel) for series in read[max(read)].series for channel in series]  # train, if there is one
    length = encoder.shape[0] if encoder else int(np.percentile(lengths, 90))
    arrays: dict[str, np.ndarray] = {}
    for part, (series, labels, _) in read.items():
        if not labels:
            raise InputError(f"{parts[part]} has no labels. It needs '@classLabel true' and a label after each series.")
        arrays |= {f"x_{part}": stack(series, length), f"y_{part}": np.array(labels)}
    raw = read_arrays(arrays, options, encoder, series=True, continuous=read[max(read)].continuous or None)
    if min(lengths) < max(lengths):
        raw.notes.append(f"Series of {min(lengths)} to {max(lengths)} steps are stretched to {length}.")
    return raw

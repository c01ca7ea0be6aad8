"""Arrays, from Python, an `.npz` file or a folder of IDX files. Their shape tells the kind of data."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from catalogue.data import hashing
from catalogue.data.copies import Marks, lookalikes, shingles
from catalogue.data.dataset import Dataset
from catalogue.data.identity import Identity
from catalogue.data.labels import LabelColumns
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import reader
from catalogue.data.row_identity import RowHashes
from catalogue.data.splits import PARTS
from catalogue.kinds import images, recordings, tables
from catalogue.objectives import read_labels
from catalogue.runtime.arrays import as_batch, read_idx, read_npz
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.encoders.series import SeriesEncoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Arrays, Rows, Samples
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.sensors import Usual

MAX_COLUMNS = 200  # of an array that may be a table of records


@dataclass(kw_only=True)
class ImageArrays(RawData):
    x: np.ndarray

    def fit(self, train: np.ndarray) -> ImageEncoder:
        low, high = (0.0, 255.0) if self.x.dtype == np.uint8 else images.fit_range(self.x, train)
        for white in (1.0, 255.0):  # the usual conventions, so that photos match the arrays
            if low >= 0 and high <= white and high - low >= white / 4:
                low, high = 0.0, white
        side, shape = self.options.image_size, list(self.x.shape[1:])
        return ImageEncoder([side, side, shape[2]] if side else shape, [low, high], shape)

    def encode(self, encoder: ImageEncoder) -> Samples:
        return Rows(x=encoder.encode(self.x), labels=self.labels.values)

    def check(self, encoder: ImageEncoder) -> None:
        encoder.check(self.x, self.options.data)

    def as_stored(self) -> list[np.ndarray]:
        return [self.x]


@dataclass(kw_only=True)
class NumberArrays(RawData):
    x: np.ndarray

    def fit(self, train: np.ndarray) -> SeriesEncoder:
        x = self.x[train]
        return SeriesEncoder(list(x.shape[1:]), Scaling.fit(x), Usual.fit(x))

    def encode(self, encoder: SeriesEncoder) -> Samples:
        x = as_batch(self.x, tuple(encoder.shape), self.options.data)
        return Rows(x=encoder.scaling.apply(x), labels=self.labels.values)

    def check(self, encoder: SeriesEncoder) -> None:
        x, path = as_batch(self.x, tuple(encoder.shape), self.options.data), self.options.data
        encoder.check(x, [f"{path}[{index}]" for index in range(len(x))], path)

    def as_stored(self) -> list[np.ndarray]:
        return [self.x]


def from_arrays(
    x: ArrayLike, y: ArrayLike, *, name: str = "arrays", task: str | None = None, **held_out: ArrayLike
) -> Dataset:
    """A data set from samples and labels. `x_val`, `y_val`, `x_test` and `y_test` may fix the split."""
    arrays = {key: np.asarray(value) for key, value in {"x": x, "y": y, **held_out}.items()}
    options = DataOptions(name, task=task)
    return Dataset.of(replace(read_arrays(arrays, options, None), name=name, options=options))


def read_arrays(
    arrays: Arrays, options: DataOptions, encoder: Encoder | None, series: bool = False, continuous: bool | None = None
) -> RawData:
    """`series` says that three axes mean recordings, whatever they look like. See `LabelColumns` for `continuous`."""
    where = str(options.data)
    x, y, given = _concatenate(arrays, where)
    labels = read_labels(LabelColumns.of(y, f"{where}: y", continuous), options.task)
    notes = [f"Left out {blank:,} samples without a label."] if (blank := int((~labels.known).sum())) else []
    pictures = isinstance(encoder, ImageEncoder) if encoder else not series and _looks_like_images(x)
    options.allow("arrays", *(["image_size"] if pictures else []))
    x = _channels_last(x, where) if pictures else x
    kind = images.KIND if pictures else recordings.KIND if x.ndim == 3 else tables.KIND
    identity = _identity(x, search="test" not in given or bool(options.fold))
    data = ImageArrays if pictures else NumberArrays
    return data(kind=kind, x=x, labels=labels, identity=identity, given=given, notes=notes)


def _identity(x: np.ndarray, search: bool) -> Identity:
    """With `search`, near-copies are looked for too."""
    contents = hashing.of_samples(x)
    marks = [lookalikes(x, contents)] if search else []
    if x.ndim == 3:  # windows that were cut with overlap
        runs = shingles(x.reshape(-1, x.shape[2]).astype(np.float32), np.arange(len(x)).repeat(x.shape[1]), x.shape[1])
        marks.append(Marks(runs.hashes, runs.owners // x.shape[1]))
    if x.ndim > 2 or x.shape[1] > MAX_COLUMNS:
        return Identity(contents, Marks.joined(*marks))
    rows = RowHashes({str(place): hashing.of_numbers(column) for place, column in enumerate(x.T)}).identity()
    return replace(rows, contents=contents, marks=Marks.joined(*marks, rows.marks))


def _concatenate(arrays: Arrays, where: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All samples and labels, and the part that each came in."""
    names = {"x": "x_train", "y": "y_train"}
    arrays = {names.get(key, re.sub("_valid(ation)?$", "_val", key)): value for key, value in arrays.items()}
    parts = [part for part in PARTS if f"x_{part}" in arrays or f"y_{part}" in arrays] or ["train"]
    xs: list[np.ndarray] = []
    ys: list[np.ndarray] = []
    for part in parts:
        x, y = arrays.get(f"x_{part}"), arrays.get(f"y_{part}")
        if x is None or y is None:
            raise InputError(f"{where} needs x and y, or x_train, y_train, x_test and y_test; it has {listed(arrays)}.")
        if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            y = y.argmax(1)
        if not 2 <= x.ndim <= 4 or x.dtype.kind not in "biuf" or not x.size or x.shape[1:] != (xs or [x])[0].shape[1:]:
            raise InputError(
                f"{where}: x_{part} is {x.dtype} of shape {x.shape}. Give numbers, alike in every part: [rows, "
                "columns], [series, steps, channels] or [images, height, width, channels]."
            )
        if y.ndim not in (1, 2) or len(y) != len(x) or y.size // len(x) != (ys or [y])[0].size // len((xs or [x])[0]):
            raise InputError(f"{where}: x_{part} has {len(x)} samples, but y_{part} is {y.shape}. Give one label each.")
        if x.dtype.kind == "f" and np.isinf(x).any():
            raise InputError(f"{where}: sample {np.argwhere(np.isinf(x))[0, 0]} of x_{part} is infinite. Correct it.")
        xs.append(x)
        ys.append((y.astype(str) if y.dtype.kind == "S" else y).reshape(len(x), -1))
    return (
        np.concatenate(xs) if len(xs) > 1 else xs[0],
        np.concatenate(ys),
        np.repeat(parts, [len(x) for x in xs]),
    )


def _looks_like_images(x: np.ndarray) -> bool:
    return x.ndim == 4 or (x.ndim == 3 and min(x.shape[1:]) >= 8 and (x.dtype == np.uint8 or x.shape[1] == x.shape[2]))


def _channels_last(x: np.ndarray, where: str) -> np.ndarray:
    x = x[..., None] if x.ndim == 3 else x
    if x.ndim == 4 and x.shape[-1] > 4 and x.shape[1] in (1, 3, 4):  # as PyTorch keeps them
        x = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
    if x.ndim != 4 or x.shape[-1] > 4:
        raise InputError(f"{where}: images are [images, height, width, channels], not {x.shape}. Transpose them.")
    if x.dtype.kind == "f" and np.isnan(x).any():
        raise InputError(f"{where}: image {np.argwhere(np.isnan(x))[0, 0]} has NaN pixels. Fill them in.")
    return x


@reader(lambda path, _: path.suffix.lower() == ".npz", "series", "images")
def read_npz_file(path: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    return read_arrays(read_npz(path), options, encoder)


def _idx_files(folder: Path) -> dict[str, Path]:
    found = {}
    for path in sorted(folder.glob("[!.]*"), reverse=True):
        if match := re.search(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$", path.name.lower()):
            found[f"{'y' if match[2] == 'labels' else 'x'}_{'train' if match[1] == 'train' else 'test'}"] = path
    return found


@reader(lambda path, _: bool(_idx_files(path)), "series", "images", priority=2)
def read_idx_folder(folder: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    return read_arrays({name: read_idx(path) for name, path in _idx_files(folder).items()}, options, encoder)

"""Arrays, from Python, an `.npz` file or a folder of IDX files. Their shape tells the kind of data."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from catalogue.data.dataset import Dataset
from catalogue.data.images import IMAGES
from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.readers.registry import expect, reader
from catalogue.data.recordings import RECORDINGS
from catalogue.data.scaling import fit_scaling
from catalogue.data.splits import PARTS, duplicates, split
from catalogue.data.tables import TABLES
from catalogue.runtime.arrays import as_batch, read_idx, read_npz
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.images import encode_arrays
from catalogue.runtime.samples import Arrays, Encoder, Rows
from catalogue.runtime.series import standardise


def from_arrays(x: ArrayLike, y: ArrayLike, *, name: str = "arrays", **held_out: ArrayLike) -> Dataset:
    """A data set from samples and labels. `x_val`, `y_val`, `x_test` and `y_test` may fix the split."""
    arrays = {key: np.asarray(value) for key, value in {"x": x, "y": y, **held_out}.items()}
    return replace(assemble(arrays, DataOptions(name), None), name=name)


def assemble(arrays: Arrays, options: DataOptions, encoder: Encoder | None, series: bool = False) -> Dataset:
    """`series` says that three axes mean recordings, whatever they look like."""
    expect(encoder, options, "series", "images")
    where = str(options.data)
    x, y, given = _concatenate(arrays, where)
    labels, classes = index_labels(y, f"{where}: y")
    notes = [f"Left out {blank:,} samples without a label."] if (blank := int((labels < 0).sum())) else []
    splits = split(labels, classes, options, notes, copies=duplicates(x), given=given, trained=bool(encoder))
    pictures = encoder["format"] == "images" if encoder else not series and _looks_like_images(x)
    options.allow("arrays", *(["image_size"] if pictures else []))
    if pictures:
        x = _channels_last(x, where)
        encoder = encoder or _fit_pixels(x, splits["train"], options)
        x = encode_arrays(encoder, x)
    else:
        encoder = encoder or {
            "format": "series",
            "shape": list(x.shape[1:]),
            **fit_scaling(x[splits["train"]]),
        }
        x = standardise(encoder, as_batch(x, tuple(encoder["shape"]), Path(where)))
    kind = IMAGES if pictures else RECORDINGS if x.ndim == 3 else TABLES
    return Dataset(kind, Rows(x=x, labels=labels), classes, splits, encoder, notes)


def _concatenate(arrays: Arrays, where: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All samples and labels, and the part that each came in."""
    names = {"x": "x_train", "y": "y_train"}
    arrays = {names.get(key, re.sub("_valid(ation)?$", "_val", key)): value for key, value in arrays.items()}
    parts = [part for part in PARTS if part == "train" or f"x_{part}" in arrays or f"y_{part}" in arrays]
    xs: list[np.ndarray] = []
    ys = []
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
        if y.size != len(x):
            raise InputError(f"{where}: x_{part} has {len(x)} samples, but y_{part} is {y.shape}. Give one label each.")
        if x.dtype.kind == "f" and np.isinf(x).any():
            raise InputError(f"{where}: sample {np.argwhere(np.isinf(x))[0, 0]} of x_{part} is infinite. Correct it.")
        xs.append(x)
        ys.append(y.ravel().astype(str) if y.dtype.kind == "S" else y.ravel())
    return (
        np.concatenate(xs) if len(xs) > 1 else xs[0],
        np.concatenate(ys),
        np.repeat(parts, [len(x) for x in xs]),
    )


def _looks_like_images(x: np.ndarray) -> bool:
    return x.ndim == 4 or (x.ndim == 3 and min(x.shape[1:]) >= 8 and (x.dtype == np.uint8 or x.shape[1] == x.shape[2]))


def _channels_last(x: np.ndarray, where: str) -> np.ndarray:
    x = x[..., None] if x.ndim == 3 else x
    if x.ndim != 4 or x.shape[-1] > 4:
        raise InputError(f"{where}: images are [images, height, width, channels], not {x.shape}. Transpose them.")
    if x.dtype.kind == "f" and np.isnan(x).any():
        raise InputError(f"{where}: image {np.argwhere(np.isnan(x))[0, 0]} has NaN pixels. Fill them in.")
    return x


def _fit_pixels(x: np.ndarray, train: np.ndarray, options: DataOptions) -> Encoder:
    low, high = 0.0, 255.0
    if x.dtype != np.uint8:
        rows = x.reshape(len(x), -1)
        low, high = float(rows.min(1)[train].min()), float(rows.max(1)[train].max())
        if low >= 0 and high <= 255:  # the usual conventions, so that photos match the arrays
            low, high = 0.0, 1.0 if high <= 1 else 255.0 if high > 32 else high
    shape = [options.image_size, options.image_size, x.shape[3]] if options.image_size else list(x.shape[1:])
    return {
        "format": "images",
        "shape": shape,
        "array_shape": list(x.shape[1:]),
        "range": [low, max(high, low + 1e-9)],
    }


@reader(lambda path: path.suffix.lower() == ".npz")
def read_npz_file(path: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    return assemble(read_npz(path), options, encoder)


def _idx_files(folder: Path) -> dict[str, Path]:
    found = {}
    for path in sorted(folder.glob("[!.]*"), reverse=True):
        if match := re.search(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$", path.name.lower()):
            found[f"{'x' if match[2] == 'images' else 'y'}_{'train' if match[1] == 'train' else 'test'}"] = path
    return found


@reader(lambda path: bool(_idx_files(path)))
def read_idx_folder(folder: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    return assemble({name: read_idx(path) for name, path in _idx_files(folder).items()}, options, encoder)

"""Array files: `.npy`, `.npz` and IDX."""

from __future__ import annotations

import gzip
import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from .errors import InputError, listed, reading
from .samples import Arrays

MAX_BYTES = 8 * 2**30


def open_bytes(path: Path) -> IO[bytes]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rb")


def check_size(path: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} needs {size / 2**30:.0f} GB in memory; the limit is 8 GB. Use a part of it.")


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz") or "-ubyte" in path.name.lower()


def read_idx(path: Path) -> np.ndarray:
    with reading(path), open_bytes(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:3] != b"\0\0\x08":
            raise InputError(f"{path} is empty, or not an IDX file of bytes. Copy or download it again.")
        shape = np.frombuffer(file.read(4 * magic[3]), ">u4").tolist()
        check_size(path, math.prod(shape))
        return np.frombuffer(file.read(), np.uint8).reshape(shape)


def read_npz(path: Path) -> Arrays:
    """The arrays of an `.npz` file under lower-case names. Pickles are refused, as they can run code."""
    with reading(path), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
    with reading(path), np.load(path, allow_pickle=False) as file:
        arrays = {}
        for name in file.files:
            try:
                arrays[name.lower()] = file[name]
            except ValueError as error:
                if "pickle" not in str(error):
                    raise
                raise InputError(
                    f"{path}: array {name!r} holds pickled Python objects, which are never loaded. "
                    "Save it with .astype('float32') or .astype(str)."
                ) from error
        return arrays


def read_inputs(path: Path) -> np.ndarray:
    """The samples to predict from in an array file."""
    if path.suffix.lower() == ".npy":
        with reading(path, "Save it as a plain numeric array."):
            return np.load(path, allow_pickle=False)
    if path.suffix.lower() != ".npz":
        return read_idx(path)
    arrays = read_npz(path)
    for name in ("x", "x_test"):
        if name in arrays:
            return arrays[name]
    raise InputError(f"{path} has no array 'x' or 'x_test', only {listed(arrays)}. Save the samples as 'x'.")


def as_batch(x: np.ndarray, shape: tuple[int, ...], path: object) -> np.ndarray:
    """One sample or many, with or without axes of length 1, as [samples, *shape]."""
    if len(shape) == 3 and x.shape[-3:] != shape and x.shape[-3:] == (shape[2], *shape[:2]):
        x = np.moveaxis(x, -3, -1)  # channels first, as PyTorch keeps images
    wanted = [size for size in shape if size != 1]
    if (
        x.dtype.kind not in "biuf"
        or not x.size
        or wanted
        not in (
            [size for size in x.shape if size != 1],
            [size for size in x.shape[1:] if size != 1],
        )
    ):
        raise InputError(f"{path} holds {x.dtype} of shape {x.shape}; the model takes numbers of shape {shape}.")
    return x.reshape(-1, *shape)

"""64-bit hashes of samples. Runs and bundles rely on these values, so changing one needs a new format."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd


def mix(*arrays: np.ndarray) -> np.ndarray:
    """One hash for each position of these integer arrays, by SplitMix64's finaliser. Their order counts."""
    state = np.zeros(np.broadcast_shapes(*map(np.shape, arrays)), np.uint64)
    for array in arrays:
        state += np.asarray(array).astype(np.uint64, copy=False)
        state += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
        state ^= state >> np.uint64(31)
    return state


def numbered(hashes: np.ndarray) -> np.ndarray:
    """Equal hashes made distinct, by how many came before."""
    return mix(hashes, pd.Series(hashes).groupby(hashes).cumcount().to_numpy())


def distinct(hashes: np.ndarray) -> np.ndarray:
    """As `np.unique`, which takes ten times as long on millions of different integers."""
    hashes = np.sort(hashes)
    return hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]


def of_bytes(items: Iterable[bytes]) -> np.ndarray:
    digests = b"".join(hashlib.sha1(item, usedforsecurity=False).digest()[:8] for item in items)
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def of_texts(texts: Iterable[object]) -> np.ndarray:
    codes, unique = pd.factorize(pd.Series(texts).astype("string").fillna(""))
    return of_bytes(text.encode(errors="surrogatepass") for text in unique)[codes]


def _canonical(values: np.ndarray) -> np.ndarray:
    """In float32, so that the format of a file does not count, and with one form of zero and of a blank."""
    with np.errstate(over="ignore"):
        values = values.astype("<f4") + np.float32(0)
    values[np.isnan(values)] = np.nan
    return values


def of_numbers(values: np.ndarray) -> np.ndarray:
    return mix(_canonical(values).view("<u4"))


def of_samples(x: np.ndarray) -> np.ndarray:
    """A hash for each item along the first axis."""
    blocks = np.array_split(x, 1 + x.size // 2**20)
    return of_bytes(one.tobytes() for block in blocks for one in (block if x.dtype == np.uint8 else _canonical(block)))

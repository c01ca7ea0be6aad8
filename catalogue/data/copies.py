"""Finding samples that are the same thing saved twice: trimmed, rounded, compressed or dated anew."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from catalogue.data import hashing

SKETCH_SIZE = 16
GRID = 16  # an image is sketched from this many blocks a side, which compression and resizing leave alone
PROBES = 200
CHANCE = 1e-3  # that a sample passes for the copy of an unrelated one
NEARER, CROWD = 0.25, 6  # a copy is this much nearer than the neighbour of this rank
SHINGLE_BITS = 56  # of information, so that no two recordings share a shingle by chance


class Marks(NamedTuple):
    """Hashes that a sample shares with its near-copies, and with no other sample."""

    hashes: np.ndarray = np.zeros(0, np.uint64)
    owners: np.ndarray = np.zeros(0, np.intp)

    @classmethod
    def each(cls, hashes: np.ndarray) -> Marks:
        """One mark for each sample."""
        return cls(hashes, np.arange(len(hashes)))

    @classmethod
    def joined(cls, *several: Marks) -> Marks:
        return cls(*map(np.concatenate, zip(cls(), *several, strict=True)))

    def where(self, kept: np.ndarray) -> Marks:
        return Marks(self.hashes[kept], self.owners[kept])

    def shared(self) -> Marks:
        ordered = np.sort(self.hashes)  # far quicker than a hash table of them all
        return self.where(pd.Series(self.hashes).isin(ordered[1:][ordered[1:] == ordered[:-1]]).to_numpy())


def components(marks: Marks, count: int) -> np.ndarray:
    """A number for each of `count` samples, shared by those that a chain of marks connects."""
    marks = marks.shared()
    if not len(marks.hashes):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    codes = count + pd.factorize(marks.hashes)[0]
    graph = coo_array((np.ones(len(codes), bool), (marks.owners, codes)), shape=(codes.max() + 1,) * 2)
    return csgraph.connected_components(graph, directed=False)[1][:count]


def shingles(values: np.ndarray, stretches: np.ndarray, window: int) -> Marks:
    """Hashes of runs of consecutive readings, owned by the row where each starts. They survive any trimming.

    `values` is [rows, channels]; no run crosses from one of the `stretches` to the next.
    """
    length = int(np.clip(window // 2, 8, 32))
    if len(values) < length:
        return Marks()
    steps = np.nan_to_num(np.diff(values, axis=0, prepend=values[:1]))
    codes = pd.factorize(steps @ np.sqrt(np.arange(2, 2 + steps.shape[1])))[0]
    bits = np.where(steps.any(1), np.log2(len(codes) / np.bincount(codes)[codes]), 0)
    telling = sliding_window_view(bits, length)[:, 1:].sum(1) >= SHINGLE_BITS
    rows = hashing.mix(*(hashing.of_numbers(channel) for channel in values.T))
    hashes = sliding_window_view(rows, length) @ (hashing.mix(np.arange(length)) | np.uint64(1))
    starts = np.flatnonzero(telling & (stretches[: len(hashes)] == stretches[length - 1 :]))
    return Marks(hashes[starts], starts)


def sketches(x: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """A random projection of some samples, which keeps the distances between them."""

    def flat(block: np.ndarray) -> np.ndarray:
        for axis in (1, 2) if block.ndim == 4 and min(block.shape[1:3]) >= 2 * GRID else ():
            block = np.add.reduceat(block, np.arange(GRID) * block.shape[axis] // GRID, axis, np.float32)
        return (np.nan_to_num(block) if block.dtype.kind == "f" else block).reshape(len(block), -1).astype(np.float32)

    size = flat(x[:1]).size
    signs = hashing.mix(np.arange(size * SKETCH_SIZE)).view(np.int64) / 2**63
    projection = signs.reshape(size, -1).astype(np.float32)
    blocks = np.array_split(indices, min(len(indices), 1 + len(indices) * x[0].size // 2**20))
    return np.concatenate([flat(x[block]) @ projection for block in blocks])


def copy_radius(points: np.ndarray) -> float:
    """The distance below which two of these distinct sketches are far nearer than neighbours come by chance."""
    if len(points) < 10:
        return 0.0
    far = min(32, len(points) - 1)
    near = far // 4
    centred = points - points.mean(0, float)
    probes, norms = centred[:: 1 + len(points) // min(PROBES, 2**23 // len(points) + 8)], np.square(centred).sum(1)
    squares = np.square(probes).sum(1, keepdims=True) - 2 * probes @ centred.T + norms
    inner, outer = np.sqrt(np.median(np.sort(np.partition(squares, far)[:, : far + 1])[:, [near, far]], 0).clip(0))
    if not 0 < inner < outer:
        return 0.0
    dimensions = np.log(far / near) / np.log(outer / inner)  # neighbours grow in number with this power of distance
    return float(inner * min(NEARER, (CHANCE / near) ** (1 / dimensions)))


def nearest(points: np.ndarray, queries: np.ndarray, rank: int = 1) -> np.ndarray:
    """For each query, the index of the `rank`th nearest point if it is a near-copy, or else -1."""
    from scipy.spatial import KDTree

    tree, radius = KDTree(points, 32, balanced_tree=False), copy_radius(points)
    order = tree.indices if queries is points else np.arange(len(queries))  # neighbours in turn share the cache
    distances, found = tree.query(queries[order], [rank], eps=1, distance_upper_bound=radius + 1e-30, workers=-1)
    close = np.flatnonzero(distances[:, 0] <= radius)
    # In a dense spot, such as the windows of a sensor at rest, every neighbour is that near.
    crowd = tree.query(queries[order[close]], [rank + CROWD], eps=1, workers=-1)[0]
    close = close[distances[close, 0] <= NEARER * crowd[:, 0]]
    result = np.full(len(queries), -1)
    result[order[close]] = found[close, 0]
    return result


def lookalikes(x: np.ndarray, contents: np.ndarray) -> Marks:
    """Marks for the pairs of samples that differ only by rounding or compression."""
    first = np.unique(contents, return_index=True)[1]  # in an order that the file's does not change
    points = sketches(x, first)
    found = nearest(points, points, rank=2)
    ours, theirs = first[found >= 0], first[found[found >= 0]]
    return Marks(np.tile(hashing.mix(contents[ours] + contents[theirs]), 2), np.concatenate([ours, theirs]))

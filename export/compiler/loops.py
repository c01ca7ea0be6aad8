"""Nested loops over strided views of flat tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


def positions(shape: Sequence[int]) -> np.ndarray:
    """Each element's place in its tensor. NumPy's slices, transposes and broadcasts of this describe a loop."""
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


class View(NamedTuple):
    offset: int
    strides: tuple[int, ...]  # in elements, for each loop


class Loops(NamedTuple):
    counts: tuple[int, ...]  # the outermost first
    views: tuple[View, ...]

    @classmethod
    def over(cls, *arrays: np.ndarray) -> Loops:
        """The fewest loops that walk these views of `positions` side by side."""
        if len({one.shape for one in arrays}) > 1:
            raise ValueError(f"the shapes {' and '.join(str(list(one.shape)) for one in arrays)} should be equal")
        counts: list[int] = []
        strides: list[np.ndarray] = []
        for axis, count in enumerate(arrays[0].shape):
            steps = np.array([one.strides[axis] // one.itemsize for one in arrays])
            if count == 1:
                continue
            if counts and (strides[-1] == steps * count).all():
                count *= counts.pop()
                strides.pop()
            counts.append(count)
            strides.append(steps)
        views = (View(int(one.flat[0]), tuple(int(row[i]) for row in strides)) for i, one in enumerate(arrays))
        return cls(tuple(counts), tuple(views))

    def places(self, view: int) -> np.ndarray:
        """Those that one of the views visits, in order."""
        offset, strides = self.views[view]
        steps = (index * stride for index, stride in zip(np.indices(self.counts, sparse=True), strides, strict=True))
        return np.ravel(sum(steps, offset))

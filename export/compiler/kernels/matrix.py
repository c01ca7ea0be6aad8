"""int8 weights, laid out for multiplying with 16-bit values.

Two filters share each 16-bit weight, as 256 * odd + even. Multiplying by that gives 256 * the odd filter's sum plus the
even one's; its low byte alone gives the even one's; and so both are known. That saves half the unpacking, and every
register that it would need. The odd filter's sum must fit in 24 bits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

BLOCK = 4  # filters that are summed side by side
BATCH = 32  # sums that wait to be requantized
MAX_UNROLLED = 16  # pairs of values; more would outgrow the 1 KB instruction cache of common chips


def fits(weights: np.ndarray) -> bool:
    """The quantization specification rules out -128, which would overflow the 16 bits."""
    return bool(weights.min() > -128)


def sums_fit(weights: np.ndarray) -> bool:
    """For [filters, ..., depth]."""
    return bool(128 * np.abs(weights[1::2].astype(np.int32)).sum(-1).max(initial=0) < 2**23)


def padded(array: np.ndarray, *multiples: int) -> np.ndarray:
    """With zeros, to a multiple on each axis."""
    return np.pad(array, [(0, -size % multiple) for size, multiple in zip(array.shape, multiples, strict=True)])


def in_widened_order(weights: np.ndarray) -> np.ndarray:
    """[filters, runs, run] -> [filters, depth], in the order in which templates/shared/widen leaves the values.

    Whole words of every run come first, each as its bytes 0, 2, 1 and 3; then what is left of each run.
    """
    filters, whole = len(weights), weights.shape[-1] // 4 * 4
    words = weights[..., :whole].reshape(filters, weights.shape[1] * whole // 4, 4)[..., [0, 2, 1, 3]]
    return np.hstack([words.reshape(filters, -1), weights[..., whole:].reshape(filters, -1)])


def packed(weights: np.ndarray) -> np.ndarray:
    """[filters, depth] -> [blocks, pairs of values, pairs of filters, 2]."""
    shared = (256 * weights[1::2].astype(np.int16) + weights[::2]).astype(np.int16)
    return shared.reshape(len(weights) // BLOCK, BLOCK // 2, -1, 2).swapaxes(1, 2)


def folded_bias(weights: np.ndarray, bias: np.ndarray, input_zero: int) -> np.ndarray:
    """The bias for inputs that still have their zero point."""
    return (bias - input_zero * weights.reshape(len(weights), -1).sum(1, np.int64)).astype(np.int32)


class Unrolling(NamedTuple):
    """Some steps in line, then a loop."""

    head: int
    body: int
    rounds: int

    @classmethod
    def of(cls, steps: int, calls: int, step_cost: float, least_head: int = 0, most: int = MAX_UNROLLED) -> Unrolling:
        """The best trade of the loop's cycles, some 8 a round, against what the flash of a step is worth in cycles."""
        loops = [
            cls(head, body, (steps - head) // body) for head in range(least_head, 4) for body in range(1, most + 1)
        ]
        choices = [one for one in loops if one.rounds > 1 and one.head + one.body * one.rounds == steps]
        choices += [cls(steps, 0, 0)] * (steps <= most + 2)
        return min(choices, key=lambda one: 8 * one.rounds * calls + step_cost * (one.head + one.body))


class Matrix(NamedTuple):
    """For one vector at a time. Its depth is cut into chunks, within which the sums fit."""

    weights: np.ndarray  # for each batch of filters, each chunk's blocks
    bias: np.ndarray
    chunks: int
    depth: int  # with padding
    batch: int  # filters at a time

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray, input_zero: int, chunks: int = 1, batch: int = BATCH) -> Matrix:
        """From [filters, run] or [filters, runs, run]."""
        rows = in_widened_order(weights.reshape(len(weights), -1, weights.shape[-1]))
        while not sums_fit((cut := padded(rows, BLOCK, 4 * chunks)).reshape(len(cut), chunks, -1)):
            chunks += 1 + chunks // 4
        parts = [part for at in range(0, len(cut), batch) for part in np.hsplit(cut[at : at + batch], chunks)]
        bias = padded(folded_bias(weights, bias, input_zero), BLOCK)
        return cls(
            np.concatenate([packed(part).ravel() for part in parts]), bias, chunks, cut.shape[1], min(batch, len(cut))
        )

    @property
    def chunk(self) -> int:
        return self.depth // self.chunks

    def unrolling(self, vectors: int, byte_cost: float) -> Unrolling:
        """In steps of four values."""
        calls = vectors * self.chunks * len(self.bias) // BLOCK
        return Unrolling.of(self.chunk // 4, calls, 60 * byte_cost, most=MAX_UNROLLED * 3 // 4)

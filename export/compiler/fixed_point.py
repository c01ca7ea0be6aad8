"""The integer arithmetic of quantized ops, on arrays of int64, rounded as TFLite Micro's reference kernels round."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

ONE = 2**31 - 1  # the nearest to 1 with 31 fraction bits


def nearest(value: ArrayLike) -> Any:
    """Halves go away from zero, as in C."""
    exact = np.asarray(value, float)
    return np.copysign(np.floor(np.abs(exact) + 0.5), exact).clip(-(2**62), 2**62).astype(np.int64)


def fixed(value: float, fraction_bits: int = 31) -> int:
    return int(nearest(value * 2**fraction_bits))


def high_mul(a: Any, b: Any, bits: int = 31) -> Any:
    """a * b / 2**bits; halves go up."""
    return (a * b + (1 << bits - 1)) >> bits


def round_shift(x: Any, count: Any) -> Any:
    """x / 2**count; halves go away from zero."""
    return np.sign(x) * ((np.abs(x) + (1 << count >> 1)) >> count)


def saturating_shift(x: Any, count: int, bits: int = 31) -> Any:
    return np.clip(x << count, -(2**bits), 2**bits - 1)


class Rescale(NamedTuple):
    """Multiplying by `multiplier` / 2**31 * 2**shift. The fields are integers, or arrays with one for each channel."""

    multiplier: Any
    shift: Any

    @classmethod
    def of(cls, factor: ArrayLike) -> Rescale:
        fraction, shift = np.frexp(np.asarray(factor, float))
        multiplier = nearest(fraction * 2**31)
        carried = multiplier == 2**31
        multiplier, shift = multiplier >> carried, shift.astype(np.int64) + carried
        if not np.isfinite(fraction).all() or (shift > 31).any():
            raise ValueError("its scales are billions of times apart")
        return cls(multiplier * (shift >= -31), shift * (shift >= -31))

    def normal(self) -> Rescale:
        """With every multiplier from 2**30 up, as the assembly needs. A zero becomes a shift of 32."""
        zero = self.multiplier == 0
        return Rescale(self.multiplier + 2**30 * zero, self.shift - 32 * zero)

    def doubled(self) -> np.ndarray:
        """For each channel, what templates/shared/requantize takes: the multiplier doubled, and the right shift."""
        multiplier, shift = self.normal()
        return np.stack([2 * multiplier - 2**32, -shift], -1)

    def apply(self, x: Any) -> Any:
        widened = np.asarray(x << np.maximum(self.shift, 0)).astype(np.int32).astype(np.int64)
        return round_shift(high_mul(widened, self.multiplier), np.maximum(-self.shift, 0))


def exp_of_negative(x: np.ndarray, fraction_bits: int) -> np.ndarray:
    """e**x for x <= 0, with 31 fraction bits: a Taylor series about -1/8, and a factor for each higher bit."""
    quarter = 1 << fraction_bits - 2
    rest = (x & quarter - 1) - quarter
    t = (rest << 31 - fraction_bits) + fixed(1 / 8)
    t2 = high_mul(t, t)
    higher = high_mul(round_shift(high_mul(t2, t2), 2) + high_mul(t2, t), fixed(1 / 3))
    centre = fixed(np.exp(-1 / 8))
    result = centre + high_mul(centre, t + round_shift(higher + t2, 1))
    for power in range(-2, 31 - fraction_bits):
        factor = fixed(np.exp(-(2.0**power)))
        result = np.where((rest - x) >> fraction_bits + power & 1, high_mul(result, factor), result)
    return np.where(x == 0, ONE, result)


def two_over_one_plus(x: np.ndarray) -> np.ndarray:
    """For x from 0 to 1, by three of Newton's steps. It takes 31 fraction bits, and gives 29."""
    half = (x + ONE + 1) >> 1
    guess = fixed(48 / 17, 29) + high_mul(half, fixed(-32 / 17, 29))
    for _ in range(3):
        guess = guess + saturating_shift(high_mul(guess, fixed(1, 29) - high_mul(half, guess)), 2)
    return guess


def inverse_root(x: int) -> Rescale:
    """1 / sqrt(x) for a small natural number, by five of Newton's steps with 28 fraction bits."""
    if x <= 1:
        return Rescale(ONE, 0)
    doublings = (29 - x.bit_length()) // 2
    half, guess = round_shift((x << 2 * doublings) >> 1, 1), fixed(1, 28)
    for _ in range(5):
        cube = saturating_shift(high_mul(high_mul(guess, guess), guess), 6)
        guess = saturating_shift(high_mul(fixed(1.5, 28), guess) - high_mul(half, cube), 3)
    return Rescale(high_mul(guess, fixed(0.5**0.5)) << max(doublings - 11, 0), min(doublings - 11, 0))


def interpolation_table(function: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    """Its values at even steps, each moved by half the error that a straight line makes midway to the next."""
    step, values = points[1] - points[0], nearest(function(points))
    error = nearest((values + function(points + step)) / 2) - nearest(function(points + step / 2))
    return values - nearest(error / 2) * (points < points[-1])


def sigmoid_table() -> np.ndarray:
    """65536 * sigmoid(i / 24), likewise moved, for the sigmoid and tanh of 16-bit values."""
    here, midway, then = (65536 / (1 + np.exp(-(np.arange(255) + part) / 24)) for part in (0, 0.5, 1))
    return np.append(nearest(here + (midway - (here + then) / 2) / 2), 65535).astype(np.uint16)

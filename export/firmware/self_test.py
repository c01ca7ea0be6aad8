"""The data of the firmware's self-test.

A made-up input is a palette of a few pixels or readings, which a seeded generator spreads over all its places. So it
takes some dozen bytes of flash, however large the input is, and the board needs no buffer for it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catalogue.runtime.bundle import self_test_tolerance
from catalogue.runtime.model import Model, quantize
from catalogue.runtime.samples import Rows
from export.manifest import Manifest
from export.targets import TARGETS
from export.tflite.anatomy import computes_in_integers

CANDIDATES, DOUBTFUL, CASES = 48, 2, 4
PALETTE_BYTES, LARGEST_PALETTE = 128, 8
REPEATS = (1, 3, 11, 37)  # places in a row that get the same entry: from noise to stripes
WATCHED = 16  # outputs at most
MULTIPLIER, INCREMENT = 1664525, 1013904223  # of a linear congruential generator, modulo 2**32


class Case(NamedTuple):
    repeats: int
    raw: np.ndarray  # the palette: [entries, raw channels]
    encoded: np.ndarray  # the same, as the file takes it
    expected: np.ndarray  # the watched outputs, before any softmax of the readout


@dataclass(frozen=True)
class SelfTest:
    cases: list[Case]
    watched: list[int]
    tolerance: float
    multiplier, increment = MULTIPLIER, INCREMENT


def self_test(manifest: Manifest, model: Model, exact: bool) -> SelfTest:
    """Made-up inputs, and the target's answers. `exact` says that a board runs the very code that gives these."""
    places, adapter = math.prod(manifest.shape[:-1]), model.adapter
    raw, x = (one.reshape(CANDIDATES, places, -1) for one in manifest.encoder.examples(CANDIDATES))
    entries = min(places, LARGEST_PALETTE, max(2, PALETTE_BYTES // raw[0, 0].nbytes))
    raw, x, picks = raw[:, :entries], x[:, :entries], _random_numbers(places) % entries
    repeats = np.resize(REPEATS, CANDIDATES).tolist()
    spread = np.stack([one[picks[np.arange(places) // count]] for one, count in zip(x, repeats, strict=True)])
    linear = replace(adapter, readout=replace(adapter.readout, softmax=False))  # which would hide errors
    samples = Rows(x=spread.reshape(CANDIDATES, *manifest.shape))
    (outputs,) = TARGETS[manifest.target].run(model.path, samples, adapter=manifest.adapter and linear).outputs

    chosen = _telling(outputs)
    watched = np.sort(np.argsort(-np.ptp(outputs[chosen], axis=0), kind="stable")[:WATCHED])
    fed = replace(adapter.feed, channels_first=False, shape=[]).apply(x) if adapter.feed else x
    encoded = quantize(fed, model.inputs[adapter.input])
    cases = [Case(repeats[one], raw[one], encoded[one], outputs[one, watched]) for one in chosen]
    return SelfTest(cases, watched.tolist(), _tolerance(model, outputs[chosen], exact))


def _random_numbers(count: int) -> np.ndarray:
    """The same that the template draws."""
    numbers, state = [], 0
    for _ in range(count):
        state = (state * MULTIPLIER + INCREMENT) % 2**32
        numbers.append(state >> 24)
    return np.array(numbers)


def _telling(outputs: np.ndarray) -> list[int]:
    """Doubtful answers, which any wrong weight moves; then answers far from those, so that no constant passes."""
    chosen = np.argsort(outputs.max(1), kind="stable")[:DOUBTFUL].tolist()
    while len(chosen) < CASES:
        chosen.append(int(np.abs(outputs[:, None] - outputs[chosen]).max(2).min(1).argmax()))
    return chosen


def _tolerance(model: Model, expected: np.ndarray, exact: bool) -> float:
    readout, content = model.adapter.readout, model.path.read_bytes()
    magnitude = max(float(np.abs(expected).max()), *map(abs, readout.offsets))
    if exact and computes_in_integers(content):
        return 1e-5 * magnitude  # under one step of int16
    if exact and not any(one["quantization"][0] for one in model.interpreter.get_tensor_details()):
        return 1e-3 * magnitude  # compilers and math libraries round floats differently
    return self_test_tolerance(model, expected) * (4 if readout.softmax else 1)  # a softmax's steepest slope is 1/4

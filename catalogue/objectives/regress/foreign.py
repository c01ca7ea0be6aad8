"""The outputs of a model that was trained elsewhere: the unit that they are in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catalogue.objectives import Interpretation, OutputHints
from catalogue.runtime.adapter import Readout
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.errors import InputError, listed

CLEARLY = 0.5  # the share of the squared error below which another unit must come
POWERS = (2, 3, 4, 5, 6)  # of ten, by which people divide large targets


class Unit(NamedTuple):
    """A value is `output * gain + offset`."""

    words: str
    gain: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0


def interpret(data: ValueDecoder, outputs: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Interpretation:
    if hints.binding:
        raise InputError("--classes is for a classifier. Leave it out, or add --task classify.")
    if outputs.shape[1] != len(data.names):
        raise InputError(
            f"{hints.model} has {outputs.shape[1]} outputs, but the targets are {listed(data.names)}. Give a --label "
            "for each output, in their order; or for a classifier, --task classify."
        )
    mean, scale = np.array(data.mean), np.array(data.scale)
    units = list(_units(mean, scale, labels, hints))
    errors = np.array([np.square((outputs * one.gain + one.offset - labels) / scale).mean() for one in units])
    unit = units[errors.argmin() if errors.min() < CLEARLY * errors[0] else 0]
    readout = Readout((unit.gain / scale).tolist(), ((unit.offset - mean) / scale).tolist())
    return Interpretation(data, readout, [f"{hints.model} gives {listed(data.names)} {unit.words}."])


def _units(mean: np.ndarray, scale: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Iterator[Unit]:
    """Those that the hints allow, the likeliest first."""
    form = hints.form_among("values", "standardised")
    if hints.mean or hints.std:
        if not {len(hints.mean), len(hints.std)} <= {0, 1, len(mean)}:
            raise InputError(f"--output-mean and --output-std take one number, or one for each of {len(mean)} targets.")
        yield Unit("standardised as stated", np.array(hints.std or 1.0), np.array(hints.mean or 0.0))
        return
    if form != "standardised":
        yield Unit("in the data's own units")
    if form != "values":
        yield Unit(
            "standardised. For the exact figures of its training, add --output-mean and --output-std", scale, mean
        )
    if form is None:
        yield from (Unit(f"in units of {10**power:,}", 10.0**power) for power in POWERS)
        yield Unit("scaled from 0 to 1", np.ptp(labels, axis=0), labels.min(0))

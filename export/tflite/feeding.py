"""Samples as a file stores them, for runtimes that take bare tensors; and its stored outputs as answers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from catalogue.runtime.model import Model, dequantize, quantize
from catalogue.runtime.samples import Samples


def stored_inputs(model: Model, parts: Sequence[Samples]) -> list[np.ndarray]:
    """For each of the file's inputs, in its order, the samples of all parts."""
    fed = list(map(model.fed, parts))
    model.bind(next(fed[0].calls()))  # checks the shape
    names = {tensor["index"]: name for name, tensor in model.inputs.items()}
    return [
        np.concatenate([quantize(part.arrays[names[one["index"]]], one).reshape(-1, *one["shape"]) for part in fed])
        for one in model.interpreter.get_input_details()
    ]


def answers(model: Model, stored: np.ndarray, parts: Sequence[Samples]) -> list[np.ndarray]:
    """For each part."""
    outputs = model.adapter.readout.apply(dequantize(stored, model.output).reshape(len(stored), -1))
    return np.split(outputs, np.cumsum([len(next(iter(part.arrays.values()))) for part in parts])[:-1])

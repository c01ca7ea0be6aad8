"""What differs between kinds of data once they are encoded: batching, augmentation and preview."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catalogue.runtime.samples import Encoder, Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from catalogue.data.dataset import Dataset

Inputs = dict[str, Any]


class Sparse(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    size: np.ndarray


class Kind:
    name: str
    usual: tuple[str, ...]  # builders that suit most data of this kind, the quickest first
    stacks = True  # a batch is samples stacked on the first axis, so it can be cut anywhere
    full_batch = False  # every step sees all samples

    def candidates(self, dataset: Dataset) -> tuple[str, ...]:
        """The builders that `compare` tries unasked."""
        return self.usual

    def batch(self, samples: Samples, indices: np.ndarray) -> tuple[Inputs, np.ndarray]:
        """The model's inputs, and a label (or -1) for each row of its output."""
        return {"x": samples.arrays["x"].take(indices, axis=0)}, samples.labels[indices]

    def augment(self, inputs: Inputs, strength: float, random: np.random.Generator) -> Inputs:
        return inputs

    def preview(self, axes: Axes, sample: Samples, encoder: Encoder) -> None:
        """Draw the one sample in `sample`."""
        raise NotImplementedError

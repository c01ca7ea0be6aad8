"""What the input is. Each kind is a folder here, with its encoder in `runtime/encoders`.

A folder has its `Kind` in `__init__.py`, its readers in `readers.py`, and its part of the model card and of the
firmware in a template. This module is imported for --help, so it must not import NumPy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from catalogue.runtime.registry import Registry

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes

    from catalogue.runtime.encoders import Encoder
    from catalogue.runtime.samples import Samples

Inputs = dict[str, Any]  # arrays, or `Sparse` ones, by the names of the model's inputs


class Sparse(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    size: np.ndarray


class Kind:
    name: str
    usual: tuple[str, ...]  # builders that suit most data of this kind, the quickest first
    stacks = True  # a batch is samples stacked on the first axis, so it can be cut anywhere
    full_batch = False  # every step sees all samples, and the model has an output for each
    pixels = False  # the values are whole numbers from 0 to 255, which int8 holds exactly
    simpler: str | None = None  # a kind whose builders can take this data too, through `simplified`
    hint = ""  # for someone who gives a builder of this kind a plain table

    def candidates(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        """The builders that `compare` tries unasked."""
        return self.usual

    def batch(self, samples: Samples, indices: np.ndarray) -> Inputs:
        return {"x": samples.arrays["x"].take(indices, axis=0)}

    def augment(self, inputs: Inputs, strength: float, random: np.random.Generator) -> Inputs:
        return inputs

    @property
    def augments(self) -> bool:
        return type(self).augment is not Kind.augment

    def simplified(self, samples: Samples, encoder: Any) -> tuple[Samples, Encoder]:
        raise NotImplementedError

    def tree_features(self, samples: Samples) -> np.ndarray | None:
        """A row for each sample, if a tree ensemble is a serious rival on this kind of data."""
        return None

    def for_bundle(self, encoder: Encoder) -> tuple[Encoder, list[str]]:
        """The encoder without anything that must not be shipped, and a note on each such thing."""
        return encoder, []

    def preview(self, axes: Axes, sample: Samples) -> None:
        """Draw the one sample in `sample`."""
        raise NotImplementedError


KINDS: Registry[Kind] = Registry(__name__, "KIND")

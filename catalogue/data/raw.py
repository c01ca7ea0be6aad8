"""What a reader gives: samples that are not yet split or scaled."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from catalogue.data.identity import Identity
from catalogue.data.labels import Labels
from catalogue.data.options import DataOptions
from catalogue.kinds import Kind
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.samples import Samples

Parts = dict[str, np.ndarray]  # the indices of "train", "val" and "test"


@dataclass(kw_only=True)
class RawData:
    """Each reader has a subclass that holds its samples. Its methods take the type of encoder that its `fit` gives."""

    kind: Kind
    labels: Labels
    identity: Identity
    given: np.ndarray | None = None  # each sample's part, where the user chose; "" for none
    folded: bool = False  # --fold chose those parts, from the data's own folds
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # notes that name files or people, which no bundle gets
    name: str = "arrays"
    options: DataOptions = DataOptions()
    source: DataOptions | None = None  # how to read it again

    @property
    def grouped(self) -> bool:
        """Whether samples come in groups, such as people or recordings, within which they are much alike."""
        return bool(self.options.grouped or self.identity.merge_groups)

    def fit(self, train: np.ndarray) -> Encoder:
        """An encoder whose statistics come from these samples."""
        raise NotImplementedError

    def encode(self, encoder: Any) -> Samples:
        raise NotImplementedError

    def encode_for_training(self, encoder: Any, train: np.ndarray) -> Samples:
        """All samples, followed by any more that can be made from those at `train`."""
        return self.encode(encoder)

    def remarks(self, parts: Parts, encoder: Any) -> tuple[list[str], list[str]]:
        """More `notes` and `details`, which depend on the split."""
        return [], []

    def as_stored(self) -> list[np.ndarray]:
        """The samples' own numbers, in each form that someone else's model may have been given them."""
        return []

    def check(self, encoder: Any) -> None:
        """Say where these samples are unlike those that the encoder was fitted to, as `predict.py` does."""

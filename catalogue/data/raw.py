"""What a reader gives: samples that are not yet split or scaled."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from catalogue.data.cutoffs import Cutoffs
from catalogue.data.dataset import Dataset
from catalogue.data.identity import Identity
from catalogue.data.kind import Kind
from catalogue.data.options import DataOptions
from catalogue.data.splits import Parts, given_parts, split
from catalogue.runtime.samples import Encoder, Samples


@dataclass(kw_only=True)
class RawData:
    """Each reader has a subclass that holds its samples."""

    kind: Kind
    labels: np.ndarray  # -1 for none
    classes: list[str]
    identity: Identity
    given: np.ndarray | None = None  # each sample's part, where the user chose; "" for none
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # notes that name files or people, which no bundle gets
    name: str = "arrays"
    options: DataOptions = DataOptions()
    source: DataOptions | None = None  # how to read it again

    def fit(self, train: np.ndarray) -> Encoder:
        """An encoder whose statistics come from these samples."""
        raise NotImplementedError

    def encode(self, encoder: Encoder) -> Samples:
        raise NotImplementedError

    def as_stored(self) -> list[np.ndarray]:
        """The samples' own numbers, in each form that someone else's model may have been given them."""
        return []

    def point_out_unlike(self, encoder: Encoder) -> None:
        """Say where these samples are unlike those that the encoder was fitted to, as `predict.py` does."""

    def assemble(self, parts: Parts, encoder: Encoder) -> Dataset:
        """The data set with these parts. A reader may add training samples, or notes on the parts."""
        return Dataset(
            self.kind,
            self.encode(encoder),
            self.classes,
            parts,
            encoder,
            notes=list(self.notes),
            details=list(self.details),
            name=self.name,
            source=self.source,
        )

    def dataset(self, val_fold: int | None = None) -> Dataset:
        """Split the samples, fit an encoder to the training part, and encode them all."""
        options, notes = replace(self.options, val_fold=val_fold or self.options.val_fold), list[str]()
        parts, units = split(self, options, notes)
        dataset = self.assemble(parts, self.fit(parts["train"]))
        seen = np.zeros(len(self.labels), bool)
        seen[parts["train"]] = seen[parts["val"]] = True
        hashes = [
            units.keys[seen],
            *(
                marks.hashes[seen[marks.owners]]
                for marks in (units.marks, self.identity.marks, self.identity.edits(False))
            ),
        ]
        return replace(
            dataset,
            notes=dataset.notes + notes,
            source=self.source and replace(self.source, val_fold=options.val_fold),
            groups=units.ranks if self.options.group or self.identity.merge_groups else None,
            cutoffs=Cutoffs.of(self, parts, units, own_test=len(given_parts(self, options)["test"]) > 0),
            seen=np.unique(np.concatenate(hashes)),
            raw=self,
        )

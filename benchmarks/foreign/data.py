"""The user's data, as it is handed to the process that tries a file out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from catalogue.data import loading
from catalogue.data.options import MAX_IMAGE_SIZE, DataOptions
from catalogue.data.readers import reader_for
from catalogue.data.splits import given_parts, split
from catalogue.kinds.images.readers import read_photos
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Rows, Samples

if TYPE_CHECKING:
    from catalogue.data.unseen import Part

TRIED = 1000  # validation samples on which each way of feeding is tried
STATISTICS = 20_000  # training samples that give a mean and a range


@dataclass(frozen=True)
class Offer:
    """`forms` holds the same samples as stored and as we encode them: training, then validation, then test samples."""

    name: str
    classes: list[str]
    images: bool
    forms: list[Samples]
    counts: list[int]  # of those three parts; without validation samples, the test samples must stand in

    @classmethod
    def read(cls, options: DataOptions, part: Part, side: int | None = None) -> Offer:
        """Photos are decoded at this side: shrunk to ours and enlarged again, they would lose their detail."""
        if side and not options.image_size and reader_for(Path(str(options.data)).expanduser(), options) is read_photos:
            options = replace(options, image_size=min(side, MAX_IMAGE_SIZE))
        raw = loading.read(options)
        notes, labelled, parts = [*raw.notes, *raw.details], np.flatnonzero(raw.labels.known), given_parts(raw, options)
        if part == "all" or not len(parts["train"]):
            test = labelled if part == "all" or not len(parts["test"]) else parts["test"]
            parts = {"train": test, "val": np.setdiff1d(labelled, test), "test": test}
        else:
            parts = split(raw, options, notes)[0]
            notes.append("A file that was trained elsewhere may have seen these test samples, and then looks too good.")
        random = np.random.default_rng(0)
        train = random.permutation(parts["train"])[: TRIED if raw.kind.pixels else STATISTICS]
        val = random.permutation(parts["val"])[:TRIED]
        if len(val) < TRIED and not np.isin(train, parts["test"]).any():  # its class order needs some of each class
            val = np.concatenate([val, train])[:TRIED]
        order = np.concatenate([train, val, parts["test"]])
        forms: list[Samples] = [raw.encode(raw.fit(parts["train"])).take(order).compact()]
        forms += [Rows(x=x[order], labels=raw.labels.values[order]) for x in raw.as_stored()]
        if len(forms) > 1 and len(forms[1].shape) == 1:
            notes.append("Such a file gets the columns in the order in which they stand in the data.")
        say(*notes)
        return cls(raw.name, raw.labels.names, raw.kind.pixels, forms, [len(train), len(val), len(parts["test"])])

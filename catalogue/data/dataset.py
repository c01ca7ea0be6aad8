"""Split and encoded samples: what training takes."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from catalogue import objectives, registry
from catalogue.data import hashing
from catalogue.data.cutoffs import Cutoffs
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.splits import given_parts, split
from catalogue.kinds import KINDS, Kind
from catalogue.records import Record, StoredDecoder, StoredEncoder
from catalogue.runtime.decoders import Decoder
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Samples
from catalogue.task import Task

CALIBRATION_SAMPLES = 300


class DataRecord(Record):
    """A data set without its arrays."""

    name: str
    kind: str
    shape: tuple[int, ...]
    encoder: StoredEncoder
    decoder: StoredDecoder
    fingerprint: str
    notes: list[str]
    details: list[str]
    source: DataOptions | None
    cutoffs: Cutoffs | None


@dataclass
class Dataset:
    kind: Kind
    samples: Samples
    splits: Parts
    encoder: Encoder
    decoder: Decoder
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # notes that name files or people, which no bundle gets
    name: str = "arrays"
    source: DataOptions | None = None  # how to read it again
    groups: np.ndarray | None = None  # held-out samples that share a number are not independent
    cutoffs: Cutoffs | None = None
    seen: np.ndarray | None = None  # the hashes of training and validation samples, of their groups and marks
    raw: RawData | None = None  # to cut other validation folds from

    @classmethod
    def of(cls, raw: RawData, val_fold: int | None = None) -> Dataset:
        """Split the samples, fit an encoder to the training part, and encode them all."""
        options, notes = replace(raw.options, val_fold=val_fold or raw.options.val_fold), list[str]()
        parts, units = split(raw, options, notes)
        dataset = cls.from_parts(raw, parts, raw.fit(parts["train"]))
        seen = np.zeros(len(raw.labels), bool)
        seen[parts["train"]] = seen[parts["val"]] = True
        marks = (units.marks, raw.identity.marks, raw.identity.edits(False))
        return replace(
            dataset,
            notes=dataset.notes + notes,
            source=raw.source and replace(raw.source, val_fold=options.val_fold),
            groups=units.ranks if raw.grouped else None,
            cutoffs=Cutoffs.of(raw, parts, units, own_test=len(given_parts(raw, options)["test"]) > 0),
            seen=hashing.distinct(np.concatenate([units.keys[seen], *(one.hashes[seen[one.owners]] for one in marks)])),
            raw=raw,
        )

    @classmethod
    def from_parts(cls, raw: RawData, parts: Parts, encoder: Encoder) -> Dataset:
        samples, (notes, details) = raw.encode_for_training(encoder, parts["train"]), raw.remarks(parts, encoder)
        train = np.concatenate([parts["train"], np.arange(len(raw.labels), len(samples))])
        decoder = replace(raw.labels, values=samples.labels[train]).fit()
        about = raw.notes + notes, raw.details + details, raw.name, raw.source
        return cls(raw.kind, samples, parts | {"train": train}, encoder, decoder, *about)

    @cached_property
    def objective(self) -> objectives.Objective:
        return objectives.fitted(self.decoder)

    @property
    def task(self) -> Task:
        return Task(self.kind.name, self.samples.shape, len(self.decoder.names), self.decoder.task)

    @property
    def slug(self) -> str:
        fold = self.source and self.source.folds()
        return re.sub(r"[^\w.-]+", "_", self.name) + ("-fold{}of{}".format(*fold) if fold else "")

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the samples, the labels, the split or the encoding."""
        return self.digest([self.decoder.record(), self.encoder.record()])

    def digest(self, about: object) -> str:
        digest = hashlib.sha256(json.dumps(about).encode())
        for array in (*self.samples.arrays.values(), *self.splits.values()):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def labels(self, part: str) -> np.ndarray:
        return self.samples.labels[self.splits[part]]

    def groups_of(self, part: str) -> np.ndarray | None:
        return None if self.groups is None else self.groups[self.splits[part]]

    @property
    def untested(self) -> list[str]:
        return self.objective.untested(self.labels("test"))

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *self.details, *objectives.untested_note(self.decoder.names, self.untested)]

    def calibration(self) -> np.ndarray:
        """Training samples that set the ranges for quantization."""
        train = np.random.default_rng(0).permutation(self.splits["train"])
        return train[self.objective.calibration(self.samples.labels[train], CALIBRATION_SAMPLES)]

    def for_builder(self, builder: registry.Builder) -> Dataset:
        """This data as the builder takes it: models for tables get a graph's nodes without the edges."""
        kinds = filter(None, (self.kind.name, self.kind.simpler))
        able = [name for kind in kinds for name in registry.names(kind, self.decoder.task)]
        if builder.name not in able:
            hints = "".join(KINDS[kind].hint for kind in builder.takes if len(self.samples.shape) == 1)
            raise InputError(
                f"{builder.name} can't {self.decoder.task} {self.kind.name}, which {self.name} holds. "
                f"These can: {listed(able, 30)}.{hints}"
            )
        return self if self.kind.name in builder.takes else self.simplified()

    def simplified(self) -> Dataset:
        samples, encoder = self.kind.simplified(self.samples, self.encoder)
        return replace(self, kind=KINDS[str(self.kind.simpler)], samples=samples, encoder=encoder)

    def record(self) -> DataRecord:
        own = {name: getattr(self, name) for name in DataRecord.model_fields.keys() - {"kind", "shape"}}
        return DataRecord(kind=self.kind.name, shape=self.samples.shape, **own)

    def summary(self) -> str:
        counts = {part: len(indices) for part, indices in self.splits.items()}
        size = (
            f"Data: {self.name} ({self.kind.name}), {sum(counts.values()):,} samples of shape "
            f"{' x '.join(map(str, self.samples.shape))}: {counts['train']:,} to train, "
            f"{counts['val']:,} to validate, {counts['test']:,} to test."
        )
        return "\n  ".join([size, *self.objective.describe(), *self.all_notes])

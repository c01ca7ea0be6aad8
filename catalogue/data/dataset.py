"""The one type that every reader gives and training takes."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from catalogue import registry
from catalogue.data.kind import Kind
from catalogue.data.options import DataOptions
from catalogue.runtime import scores
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Encoder, Rows, Samples
from catalogue.task import Task

if TYPE_CHECKING:
    from catalogue.data.cutoffs import Cutoffs
    from catalogue.data.raw import RawData

CALIBRATION_SAMPLES = 300
HINTS = {  # for a table that was meant as something else
    "recordings": "If its rows are sensor readings, add --time and --window.",
    "nodes": "For a graph, name the folder with nodes.csv and edges.csv.",
}


@dataclass
class Dataset:
    kind: Kind
    samples: Samples
    classes: list[str]
    splits: dict[str, np.ndarray]  # train, val and test indices
    encoder: Encoder
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # notes that name files or people, which no bundle gets
    name: str = "arrays"
    source: DataOptions | None = None  # how to read it again
    groups: np.ndarray | None = None  # held-out samples that share a number are not independent
    cutoffs: Cutoffs | None = None
    seen: np.ndarray | None = None  # the hashes of training and validation samples, of their groups and marks
    raw: RawData | None = None  # to cut other validation folds from

    @property
    def task(self) -> Task:
        return Task(self.kind.name, self.samples.shape, len(self.classes))

    @property
    def slug(self) -> str:
        fold = self.source and self.source.folds()
        return re.sub(r"[^\w.-]+", "_", self.name) + ("-fold{}of{}".format(*fold) if fold else "")

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the samples, the labels, the split or the encoding."""
        digest = hashlib.sha256(json.dumps([self.classes, self.encoder]).encode())
        for array in (*self.samples.arrays.values(), *self.splits.values()):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    @cached_property
    def train_counts(self) -> np.ndarray:
        return np.bincount(self.samples.labels[self.splits["train"]], minlength=len(self.classes))

    @property
    def unbalanced(self) -> bool:
        return bool((self.class_weights != 1).any())

    @cached_property
    def class_weights(self) -> np.ndarray:
        return scores.class_weights(self.train_counts)

    @property
    def untested_classes(self) -> list[str]:
        return scores.untested(self.classes, self.samples.labels[self.splits["test"]])

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *self.details, *scores.coverage(self.classes, self.untested_classes)]

    def calibration(self) -> np.ndarray:
        """Training samples that set the ranges for quantization, drawn from every class alike."""
        train = np.random.default_rng(0).permutation(self.splits["train"])
        labels, share = self.samples.labels[train], max(2, CALIBRATION_SAMPLES // len(self.classes))
        return np.concatenate([train[labels == label][:share] for label in range(len(self.classes))])

    def builders(self) -> list[str]:
        return registry.names(self.kind.name) + (registry.names("tables") if self.kind.name == "nodes" else [])

    def for_builder(self, builder: registry.Builder) -> Dataset:
        """This data as the builder takes it: models for tables get a graph's nodes without the edges."""
        if builder.name not in self.builders():
            hints = [text for kind, text in HINTS.items() if kind in builder.takes and self.kind.name == "tables"]
            hint = "".join(f" {text}" for text in hints)
            raise InputError(
                f"{builder.name} can't take {self.kind.name}, which {self.name} holds. "
                f"These can: {listed(self.builders(), 30)}.{hint}"
            )
        return self if self.kind.name in builder.takes else self.without_edges()

    def without_edges(self) -> Dataset:
        from catalogue.data.tables import TABLES

        rows = Rows(x=self.samples.arrays["features"], labels=self.samples.labels)
        return replace(self, kind=TABLES, samples=rows, encoder={**self.encoder, "edges": False})

    def check_devices(self, count: int) -> None:
        if count > 1 and not self.kind.stacks:
            raise InputError("A batch of graphs can't be shared among devices. Leave out --devices.")

    def describe(self) -> dict[str, Any]:
        """What a run records of its data."""
        return {
            "kind": self.kind.name,
            "shape": self.samples.shape,
            "encoder": self.encoder,
            "train_counts": self.train_counts.tolist(),
            "notes": self.notes,
            "details": self.details,
            "cutoffs": self.cutoffs and asdict(self.cutoffs),
            "source": asdict(self.source) if self.source else None,
        }

    def summary(self) -> str:
        counts = {part: len(indices) for part, indices in self.splits.items()}
        lines = [
            f"Data: {self.name} ({self.kind.name}), {sum(counts.values()):,} samples of shape "
            f"{' x '.join(map(str, self.samples.shape))}: {counts['train']:,} to train, "
            f"{counts['val']:,} to validate, {counts['test']:,} to test.",
            f"{len(self.classes)} classes: {listed(self.classes, 12)}.",
            *self.all_notes,
        ]
        if self.unbalanced:
            lines.append("The classes are unbalanced, so training weights each of them equally.")
        return "\n  ".join(lines)

"""Other people's models, each with the samples to measure it on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from benchmarks.devices import Job
from catalogue import objectives
from catalogue.data import loading
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.splits import given_parts, split
from catalogue.runtime.adapter import Adapter
from catalogue.runtime.decoders import DECODERS
from catalogue.runtime.errors import WorkError
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from export import export
from export.foreign.model import ForeignModel
from export.foreign.options import ModelOptions
from export.foreign.search import MAY_HAVE_SEEN, Search

if TYPE_CHECKING:
    from catalogue.data.unseen import Part


class ModelFile(NamedTuple):
    job: Job
    dataset: str | None = None
    val_score: float | None = None
    untested_classes: list[str] = []


def scored_file(job: Job, dataset: str, val_score: float | None) -> ModelFile:
    untested = objectives.fitted(job.decoder).untested(job.samples.labels)
    say(*objectives.untested_note(job.decoder.names, untested))
    return ModelFile(job, dataset, val_score, untested)


class ForeignFiles:
    """The data is read once, when the first file needs it."""

    def __init__(self, data: DataOptions, part: Part, stated: ModelOptions, builders: Sequence[Path | str]) -> None:
        self.data, self.part, self.stated, self.builders = data, part, stated, builders

    @cached_property
    def split_data(self) -> tuple[RawData, Parts]:
        """The test part is the one to score."""
        raw = loading.read(self.data)
        notes, labelled, parts = (
            [*raw.notes, *raw.details],
            np.flatnonzero(raw.labels.known),
            given_parts(raw, self.data),
        )
        if self.part == "all" or not len(parts["train"]):
            test = labelled if self.part == "all" or not len(parts["test"]) else parts["test"]
            parts = {"train": test, "val": np.setdiff1d(labelled, test), "test": test}
        else:
            parts = split(raw, self.data, notes)[0]
        say(*notes)
        return raw, parts

    def exported(self, path: Path, target: str) -> Path:
        """The bundle of a Keras model."""
        result = export(path, data=self.data, builders=self.builders, target=target, **vars(self.stated))
        say(
            *result["notes"], *(f"{path} has no {one['precision']} file: {one['reason']}" for one in result["rejected"])
        )
        if not result["bundle"]:
            raise WorkError(f"{path} can't be exported: {result['rejected'][0]['reason']}")
        return Path(result["bundle"])

    def tried_out(self, path: Path) -> ModelFile:
        """A `.tflite` file, once a child process has run it on every sample: a crash may wait for one of them."""
        with closing(ForeignModel(path, str(path))) as model:
            file = self._searched(model) if self.data.data else self._on_noise(model)
            model.predict(file.job.samples, file.job.adapter or Adapter())
        return file

    def _on_noise(self, model: ForeignModel) -> ModelFile:
        self.stated.refuse("without --data it is only timed")
        say(*model.notes, f"{model.path} comes without samples, so it is timed on noise. For its score, add --data.")
        decoder = DECODERS[objectives.DEFAULT].from_record({"task": objectives.DEFAULT, "names": []})
        return ModelFile(Job(model.path, made_up(Model(model.path), pixels=False), decoder, None, Adapter()))

    def _searched(self, model: ForeignModel) -> ModelFile:
        raw, parts = self.split_data
        found = Search(model, raw, parts, self.stated).run()
        say(*found.notes, *[MAY_HAVE_SEEN.format(model.name)] * (self.part == "test"))
        job = Job(
            model.path,
            found.samples.take(parts["test"]).compact(),
            found.decoder,
            found.encoder.record(),
            found.adapter,
        )
        return scored_file(job, raw.name, found.score if len(parts["val"]) else None)

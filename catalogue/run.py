"""The run folder: all that training hands to export and to benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from catalogue import keras_files, objectives
from catalogue.backend import keras
from catalogue.data.dataset import DataRecord
from catalogue.files import atomic
from catalogue.kinds import KINDS, Kind
from catalogue.records import Figures, Machine, Record, StoredRecord
from catalogue.runtime.adapter import Adapter
from catalogue.runtime.decoders import Decoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.migrations import encoder_from_1, options_from_1, scores_from_1
from catalogue.runtime.records import Json, checksum, verified
from catalogue.runtime.samples import Samples
from catalogue.training.checkpoint import Progress
from catalogue.training.recipes import Plan, Settings

STORED_PARTS = ("calibration", "val", "test")


class Tensors(Kind):
    """The input of a model that came without data. No reader gives it, so it is not among the `KINDS`."""

    name = "tensors"


TENSORS = Tensors()


def kind_named(name: str) -> Kind:
    return TENSORS if name == TENSORS.name else KINDS[name]


class OptionalScores(Figures):
    """None for a model that came without data."""

    val_score: float | None
    test_score: float | None


class Result(OptionalScores):
    model: str
    samples: dict[str, int]
    params: int
    baseline_score: float | None  # on the test samples


class Layer(Record):
    name: str
    type: str
    shape: list[int | None]
    params: int
    masked: bool = False


class Training(Progress):
    settings: Settings
    options: dict[str, JsonValue]  # the builder's
    plan: Plan
    fit_seconds: float
    device: str
    precision: str
    peak_memory_bytes: int | None
    peak_gpu_bytes: int | None

    @property
    def epoch_seconds(self) -> float:
        """The usual time of a pass over all training samples, with its share of validation."""
        if self.plan.skip_below:
            return self.history[-1].seconds * self.plan.steps_an_epoch / sum(row.steps for row in self.history)
        epochs, seconds = np.diff([(0, 0), *((row.epoch, row.seconds) for row in self.history)], axis=0).T
        return float(np.median(seconds / epochs))


class Origin(Record):
    """A model that was trained elsewhere. The run holds a copy of its file."""

    file: str
    sha256: str
    precision: str | None  # of a .tflite file; None for Keras
    adapter: Adapter  # of the original
    around: Adapter | None  # the part of it that is not built into the exported files
    notes: list[str]  # the adapter in words

    @property
    def copy_name(self) -> str:
        return "model.tflite" if self.precision else "model.keras"


def _run_from_1(old: Json) -> Json:
    result, data, training, settings = (dict(old[name]) for name in ("result", "data", "training", "settings"))
    training |= {name: result.pop(name) for name in ("fit_seconds", "device", "precision")}
    training["history"] = [
        {"steps": 0, **row, "score": row["accuracy"], "val_score": row["val_accuracy"], "val_merit": row["val_score"]}
        for row in training["history"]
    ]
    plan = {"skip_below": 0, **old["plan"]}
    data |= {
        "name": result.pop("dataset"),
        "encoder": encoder_from_1(data["encoder"]),
        "decoder": {"task": "classify", "names": result.pop("classes"), "train_counts": data["train_counts"]},
        "fingerprint": settings["data"],
        "notes": [],
        "details": data["notes"],  # any of them may name files or people
        "source": data["source"] and options_from_1(data["source"]),
        "cutoffs": None,
    }
    return old | {
        "result": scores_from_1(result) | {"baseline_score": result["majority_accuracy"]},
        "data": data,
        "training": training | {"settings": settings, "options": settings["options"], "plan": plan},
    }


class RunRecord(StoredRecord):
    migrations = [_run_from_1]

    result: Result
    data: DataRecord
    parts: dict[str, int]  # the size of each of STORED_PARTS
    val_groups: list[int] | None = None  # where validation samples come in groups, the number of each one's
    training: Training | None  # None for a model that was trained elsewhere
    origin: Origin | None = None  # only for such a model
    layers: list[Layer]
    machine: Machine
    versions: dict[str, str]
    checksums: dict[str, str]


@dataclass(frozen=True)
class Run:
    """A finished run. `record` is its `run.json`, which is written last."""

    folder: Path
    record: RunRecord

    @classmethod
    def open(cls, folder: Path | str) -> Run:
        folder = Path(folder)
        if not (folder / "run.json").is_file():
            if (folder / "settings.json").is_file():
                raise InputError(f"Training in {folder} has not finished. Repeat its command to go on.")
            if folder.suffix.lower() in (".keras", ".tflite"):
                raise InputError(f"{folder} is not a run folder. Make one with: python -m export {folder} --data ...")
            raise InputError(f"{folder} is not a run folder. Make one with: python -m catalogue.train MODEL")
        remedy = "Restore it, or train into a new folder."
        record = RunRecord.read(folder / "run.json", remedy)
        for name, expected in record.checksums.items():
            verified(folder / name, expected, remedy)
        return cls(folder, record)

    @classmethod
    def write(cls, folder: Path, record: RunRecord, writers: Mapping[str, Callable[[Path], object]]) -> Run:
        """`writers` make the other files, by their names."""
        for name, write in writers.items():
            with atomic(folder / name) as draft:
                write(draft)
        record.checksums = {name: checksum(folder / name) for name in writers}
        record.write(folder / "run.json")
        return cls(folder, record)

    @property
    def kind(self) -> Kind:
        return kind_named(self.record.data.kind)

    @property
    def decoder(self) -> Decoder:
        return self.record.data.decoder

    @cached_property
    def objective(self) -> objectives.Objective:
        return objectives.fitted(self.decoder)

    @property
    def training(self) -> Training:
        if self.record.training is None:
            raise InputError(f"The model in {self.folder} was trained elsewhere, so its training is not on record.")
        return self.record.training

    @property
    def has_data(self) -> bool:
        """Otherwise its samples are made up and unlabelled, and it has no objective."""
        return self.record.result.val_score is not None

    @property
    def adapter(self) -> Adapter | None:
        """What its `.tflite` files need around them."""
        return self.record.origin.around if self.record.origin else None

    @property
    def only_precision(self) -> str | None:
        """That of the `.tflite` file from which it was made, and which is exported as it is."""
        return self.record.origin.precision if self.record.origin else None

    @cached_property
    def untested(self) -> list[str]:
        return self.objective.untested(self.labels("test")) if self.has_data else []

    @property
    def notes(self) -> list[str]:
        data, about_model = self.record.data, self.record.origin.notes if self.record.origin else []
        return [*data.notes, *data.details, *objectives.untested_note(self.decoder.names, self.untested), *about_model]

    @cached_property
    def result(self) -> Json:
        """What `train --json` prints."""
        data, training = self.record.data, self.record.training
        return {
            "run": str(self.folder),
            "dataset": data.name,
            self.decoder.names_key: self.decoder.names,
            **self.objective.with_aliases(self.record.result.as_json()),
            **{name: training and getattr(training, name) for name in ("fit_seconds", "device", "precision")},
            "untested_classes": self.untested,
            "notes": self.notes,
        }

    def _rows(self, part: str) -> slice:
        start = sum(self.record.parts[name] for name in STORED_PARTS[: STORED_PARTS.index(part)])
        return slice(start, start + self.record.parts[part])

    @cached_property
    def _samples(self) -> Samples:
        return Samples.load(self.folder / "samples.npz")

    def samples(self, part: str) -> Samples:
        """The encoded "calibration" (drawn from training), "val" or "test" samples."""
        return self._samples.take(self._rows(part))

    def labels(self, part: str) -> np.ndarray:
        """Their labels, without loading the samples."""
        with np.load(self.folder / "samples.npz", allow_pickle=False) as file:
            return file["labels"][self._rows(part)]

    @property
    def val_groups(self) -> np.ndarray | None:
        return np.array(self.record.val_groups) if self.record.val_groups else None

    def outputs(self, part: str) -> np.ndarray:
        """What the original model gives for those samples."""
        return np.load(self.folder / "outputs.npy", allow_pickle=False)[self._rows(part)]

    def seen(self) -> dict[str, np.ndarray] | None:
        """The fields of `unseen.Seen`; None in format 1."""
        if "seen.npz" not in self.record.checksums:
            return None
        with np.load(self.folder / "seen.npz", allow_pickle=False) as file:
            return dict(file)

    def model(self) -> keras.Model:
        return keras_files.load(self.folder / "model.keras", in_float32=bool(self.record.origin))

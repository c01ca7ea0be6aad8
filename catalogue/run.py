"""The run folder: all that training hands to export and to benchmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catalogue.backend import keras
from catalogue.files import atomic, read_json, write_json
from catalogue.runtime import scores
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import checksum, stored, verified
from catalogue.runtime.samples import Samples

if TYPE_CHECKING:
    from catalogue.data.dataset import Dataset

FORMAT = 2
STORED_PARTS = ("calibration", "val", "test")
SECTIONS = {"settings", "result", "data", "parts", "plan", "training", "layers", "versions"}  # of run.json


@dataclass(frozen=True)
class Run:
    """A finished training run. `record` is its `run.json`, which is written last."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def open(cls, folder: Path | str) -> Run:
        folder = Path(folder)
        if not (folder / "run.json").is_file():
            if (folder / "settings.json").is_file():
                raise InputError(f"Training in {folder} has not finished. Repeat its command to go on.")
            raise InputError(f"{folder} is not a run folder. Make one with: python -m catalogue.train MODEL")
        remedy = "Restore it, or train into a new folder."
        with stored(folder / "run.json", FORMAT, remedy) as record:
            if missing := SECTIONS - record.keys():
                raise ValueError(f"it lacks {', '.join(sorted(missing))}")
            for name, expected in record["checksums"].items():
                verified(folder / name, expected, remedy)
        return cls(folder, record)

    @classmethod
    def write(
        cls,
        folder: Path,
        record: dict[str, Any],
        model: keras.Model,
        samples: Samples,
        outputs: np.ndarray,
        dataset: Dataset,
    ) -> Run:
        """`samples` and the model's `outputs` for them hold the STORED_PARTS in order, counted in record["parts"]."""
        from catalogue.data.unseen import Seen

        writers = {
            "model.keras": model.save,
            "samples.npz": samples.save,
            "outputs.npy": lambda to: np.save(to, outputs),
        }
        if seen := Seen.of(dataset):
            writers["seen.npz"] = lambda to: np.savez(to, **seen._asdict())
        for name, write in writers.items():
            with atomic(folder / name) as draft:
                write(draft)
        record = {
            "format": FORMAT,
            **record,
            "checksums": {name: checksum(folder / name) for name in writers},
        }
        write_json(folder / "run.json", record)
        return cls(folder, read_json(folder / "run.json"))

    @cached_property
    def result(self) -> dict[str, Any]:
        """What `train --json` prints."""
        untested = scores.untested(self.classes, self.labels("test"))
        notes = [*self.record["data"]["notes"], *self.record["data"].get("details", ())]
        notes += scores.coverage(self.classes, untested)
        return {"run": str(self.folder), **self.record["result"], "untested_classes": untested, "notes": notes}

    @property
    def public_notes(self) -> list[str]:
        """What was said of the data, less the notes that may name files or people. Format 1 did not tell them apart."""
        return self.record["data"]["notes"] if self.record["format"] > 1 else []

    @property
    def classes(self) -> list[str]:
        return self.record["result"]["classes"]

    @property
    def epoch_seconds(self) -> float:
        """The usual time of a pass over all training samples, with its share of validation."""
        plan, history = self.record["plan"], self.record["training"]["history"]
        if plan.get("skip_below"):
            return history[-1]["seconds"] * plan["steps_an_epoch"] / sum(row["steps"] for row in history)
        marks = [(0, 0), *((row["epoch"], row["seconds"]) for row in history)]
        epochs, seconds = np.diff(marks, axis=0).T
        return float(np.median(seconds / epochs))

    @property
    def train_counts(self) -> np.ndarray:
        """The training samples of each class."""
        return np.array(self.record["data"]["train_counts"])

    def _rows(self, part: str) -> slice:
        start = sum(self.record["parts"][name] for name in STORED_PARTS[: STORED_PARTS.index(part)])
        return slice(start, start + self.record["parts"][part])

    @cached_property
    def _samples(self) -> Samples:
        return Samples.load(self.folder / "samples.npz")

    def samples(self, part: str) -> Samples:
        """The encoded "calibration" (drawn from training), "val" or "test" samples."""
        return self._samples.take(self._rows(part))

    def labels(self, part: str) -> np.ndarray:
        """Their class indices, without loading the samples."""
        with np.load(self.folder / "samples.npz", allow_pickle=False) as file:
            return file["labels"][self._rows(part)]

    def probabilities(self, part: str) -> np.ndarray:
        """What the Keras model gives for those samples."""
        return np.load(self.folder / "outputs.npy", allow_pickle=False)[self._rows(part)]

    def seen(self) -> dict[str, np.ndarray] | None:
        """The fields of `unseen.Seen`; None in format 1."""
        if "seen.npz" not in self.record["checksums"]:
            return None
        with np.load(self.folder / "seen.npz", allow_pickle=False) as file:
            return dict(file)

    def model(self) -> keras.Model:
        import catalogue.layers  # noqa: F401 (registers our layers with Keras)

        remedy = "If it has layers of your own, name their file with --builders."
        try:
            return keras.saving.load_model(self.folder / "model.keras", compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            cause = str(error).rpartition("Exception encountered: ")[2].partition(". ")[0][:200]
            raise InputError(f"Can't load {self.folder / 'model.keras'}: {cause}. {remedy}") from error

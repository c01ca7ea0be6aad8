"""The run folder: all that training hands to export and to benchmarks."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.files import atomic, read_json, write_json
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.samples import Samples

FORMAT = 1
PARTS = ("calibration", "val", "test")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        record = read_json(folder / "run.json")
        with reading(folder / "run.json", "It is damaged: train again into a new folder."):
            if record["format"] > FORMAT:
                raise InputError(f"{folder} was made by a newer edge-catalogue. Upgrade to open it.")
            for name, expected in record["checksums"].items():
                if not (folder / name).is_file() or checksum(folder / name) != expected:
                    raise InputError(f"{folder / name} is missing or damaged. Restore it, or train into a new folder.")
        return cls(folder, record)

    @classmethod
    def write(
        cls, folder: Path, record: dict[str, Any], model: keras.Model, samples: Samples, outputs: np.ndarray
    ) -> Run:
        """`samples` and the model's `outputs` for them hold the PARTS in order, as counted in record["parts"]."""
        writers = {
            "model.keras": model.save,
            "samples.npz": samples.save,
            "outputs.npy": lambda to: np.save(to, outputs),
        }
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

    @property
    def result(self) -> dict[str, Any]:
        """What `train --json` prints."""
        return {"run": str(self.folder), **self.record["result"]}

    @property
    def classes(self) -> list[str]:
        return self.record["result"]["classes"]

    @property
    def epoch_seconds(self) -> float:
        """The usual time of an epoch, with its share of validation."""
        marks = [(0, 0), *((row["epoch"], row["seconds"]) for row in self.record["training"]["history"])]
        epochs, seconds = np.diff(marks, axis=0).T
        return float(np.median(seconds / epochs))

    def _rows(self, part: str) -> np.ndarray:
        counts = [self.record["parts"][name] for name in PARTS]
        start = sum(counts[: PARTS.index(part)])
        return np.arange(start, start + self.record["parts"][part])

    @cached_property
    def _samples(self) -> Samples:
        return Samples.load(self.folder / "samples.npz")

    def samples(self, part: str) -> Samples:
        """The encoded "calibration" (drawn from training), "val" or "test" samples."""
        return self._samples.take(self._rows(part))

    def probabilities(self, part: str) -> np.ndarray:
        """What the Keras model gives for those samples."""
        return np.load(self.folder / "outputs.npy", allow_pickle=False)[self._rows(part)]

    def model(self) -> keras.Model:
        import catalogue.layers  # noqa: F401 (registers our layers with Keras)

        remedy = "If it has layers of your own, name their file with --builders."
        try:
            return keras.saving.load_model(self.folder / "model.keras", compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            cause = str(error).rpartition("Exception encountered: ")[2].partition(". ")[0][:200]
            raise InputError(f"Can't load {self.folder / 'model.keras'}: {cause}. {remedy}") from error

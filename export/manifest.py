"""A bundle's `bundle.json`."""

from __future__ import annotations

from pathlib import Path

from catalogue import objectives
from catalogue.data.cutoffs import Cutoffs
from catalogue.data.options import DataOptions
from catalogue.records import Record, StoredDecoder, StoredEncoder, StoredRecord
from catalogue.run import OptionalScores, Origin
from catalogue.runtime.adapter import Adapter
from catalogue.runtime.decoders import Decoder
from catalogue.runtime.migrations import BUNDLE_MIGRATIONS
from catalogue.runtime.records import Json, verified
from export.firmware.names import DEFAULT_NAME
from export.tflite.anatomy import Anatomy


class Memory(Record):
    """What a file needs in a runtime that has an arena."""

    ram_bytes: int | None = None  # enough for any library of kernels
    arena_bytes: dict[str, int] = {}  # by library
    smallest_arena_bytes: int | None = None


class Artifact(OptionalScores, Anatomy, Memory):
    """A checked `.tflite` file."""

    precision: str
    file: str
    sha256: str
    max_difference: float  # from the original model's outputs, on validation data
    self_test: list[list[float]] = []  # its outputs for `self_test.npz`
    decoder: StoredDecoder | None = None  # where its own errors make that differ from the bundle's

    def firmware(self, bundle: Path) -> Path:
        """The folder of its sources, for a target that has any."""
        return bundle / "firmware" / self.precision

    def paths(self, bundle: Path) -> dict[str, str]:
        firmware = self.firmware(bundle)
        return {"path": str(bundle / self.file)} | ({"firmware": str(firmware)} if firmware.is_dir() else {})


class Rejection(Record):
    precision: str
    reason: str


class Manifest(StoredRecord):
    migrations = BUNDLE_MIGRATIONS

    model: str
    dataset: str
    samples: dict[str, int]
    kind: str
    shape: tuple[int, ...]
    encoder: StoredEncoder
    decoder: StoredDecoder
    origin: Origin | None = None  # of a model that was trained elsewhere
    adapter: Adapter | None = None  # what the runtime applies around its file, unless that is built in
    keras: OptionalScores  # of the original model
    baseline_score: float | None
    target: str
    name: str = DEFAULT_NAME  # of the model in its firmware
    recommended: str
    artifacts: list[Artifact]
    rejected: list[Rejection]
    notes: list[str]
    data_notes: list[str] = []
    untested_classes: list[str] = []
    cutoffs: Cutoffs | None = None
    split: DataOptions  # how to read the data, without its path
    versions: dict[str, str]

    @classmethod
    def open(cls, folder: Path) -> Manifest:
        """Once the bundle's files have proved whole."""
        remedy = f"Delete {folder} and export again."
        manifest = cls.read(folder / "bundle.json", remedy)
        for artifact in manifest.artifacts:
            artifact.file = verified(folder / Path(artifact.file).name, artifact.sha256, remedy).name
        return manifest

    def decoder_of(self, precision: str) -> Decoder:
        """The decoder of one file, with its own calibration where it has one."""
        return next(one.decoder for one in self.artifacts if one.precision == precision) or self.decoder

    def result(self, folder: Path) -> Json:
        """What `export --json` prints."""
        hidden = ("file", "sha256", "self_test", "decoder")
        shown = {"model", "dataset", "target", "keras", "rejected", "recommended", "untested_classes"}
        coverage = objectives.untested_note(self.decoder.names, self.untested_classes)
        return {
            "bundle": str(folder),
            **self.model_dump(mode="json", include=shown),
            "task": self.keras.task,
            "metric": self.keras.metric,
            "artifacts": [one.as_json(*hidden) | one.paths(folder) for one in self.artifacts],
            **({"origin": self.origin.as_json("notes", "around")} if self.origin else {}),
            "notes": [*self.data_notes, *coverage, *(self.origin.notes if self.origin else []), *self.notes],
        }

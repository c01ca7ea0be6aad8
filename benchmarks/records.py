"""What a benchmark gives: the JSON of `python -m benchmarks --json`, and of a bundle's `benchmark.py`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from catalogue.messages import note
from catalogue.records import Figures, Machine, Record, StoredRecord
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.migrations import scores_from_1
from catalogue.runtime.records import checksum
from export.manifest import Memory
from export.tflite.anatomy import Anatomy


class Latency(Record):
    p50: float
    p95: float
    p99: float


class LayerCycles(Record):
    function: str  # in the generated C
    ops: list[str]
    cycles: int

    @property
    def title(self) -> str:
        return listed(dict.fromkeys(self.ops), 3)


class CoreCosts(Record):
    """The figures that only an emulated core gives."""

    cycles: int | None = None
    instructions: int | None = None
    clock_hz: float | None = None
    flash_bytes: int | None = None
    static_ram_bytes: int | None = None
    stack_bytes: int | None = None
    layers: list[LayerCycles] = []

    def slowest_layers(self, count: int = 16) -> list[LayerCycles]:
        """In the order in which they run, and then one entry for all the others."""
        slowest = sorted(self.layers, key=lambda layer: -layer.cycles)[:count]
        if len(self.layers) <= count + 1:
            return self.layers
        others = [layer.cycles for layer in self.layers if layer not in slowest]
        rest = LayerCycles(function=f"{len(others)} others", ops=[], cycles=sum(others))
        return [*(layer for layer in self.layers if layer in slowest), rest]


class Costs(CoreCosts, Anatomy, Memory):
    """What a file takes on a device."""

    latency_us: Latency | None = None
    machine: Machine

    @property
    def stored_bytes(self) -> int:
        """What "smallest" means: the flash of its compiled code where the device tells it, or else the file's size."""
        return self.flash_bytes or self.bytes


class Measurement(Figures, Costs):
    """One file on one device. docs/devices.md explains the fields."""

    path: str
    sha256: str
    dataset: str | None
    device: str
    threads: int
    score: float | None
    val_score: float | None = None
    test_samples: int | None = None
    untested_classes: list[str] = []
    load_ms: float | None = None
    end_to_end_us: Latency | None = None
    latency_by_threads: dict[str, Latency] = {}
    preprocessing: str | None = None
    method: str | None = None
    temperature_c: float | None = None
    throttled: bool | None = None
    unbeaten: bool = False
    recorded_in: str | None = None


class SkippedFile(Record):
    path: str
    reason: str


class Benchmark(StoredRecord):
    migrations = [lambda old: {**old, "results": [scores_from_1(one) for one in old["results"]]}]

    results: list[Measurement]
    skipped: list[SkippedFile] = []
    notes: list[str] = []


def read(path: Path, known: Sequence[Path]) -> list[Measurement]:
    """The results in a file. Each `path` becomes that of the same model here: among `known`, or beside the file."""
    remedy = "Is it what a bundle's benchmark.py wrote?"
    if not (results := Benchmark.read(path, remedy).results):
        raise InputError(f"{path} has no results. {remedy}")
    here = {checksum(file): file for file in [*path.parent.glob("*.tflite"), *known] if file.is_file()}
    for result in results:
        result.path, result.recorded_in = str(here.get(result.sha256, result.path)), str(path)
    if strangers := [one.path for one in results if not Path(one.path).is_file()]:
        note(f"{strangers[0]} is a path on the board. For the paths here, name the run beside {path}.")
    return results

"""The benchmark of a set of files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.notes import collected
from catalogue.runtime.records import Json

if TYPE_CHECKING:
    from benchmarks.devices import Device
    from benchmarks.foreign_files import ModelFile
    from benchmarks.records import Measurement


class Unfinished(WorkError):
    """A device failed part of the way; `report` has what was measured until then."""

    def __init__(self, message: str, report: Json) -> None:
        super().__init__(message)
        self.report = report


def benchmark(
    *paths: Path | str,
    data: DataOptions | Path | str | None = None,
    part: Literal["test", "all"] = "test",
    device: str = "local",
    clock: str | None = None,
    threads: int = 1,
    builders: Sequence[Path | str] = (),
    **stated: Any,
) -> Json:
    """Measure `.tflite` files, or all those of runs, bundles and `.keras` files. A `.json` path adds other results.

    Args:
        data: Score on this data's test part. By default a run's files use the run's own test samples.
        part: With "all", score on the whole of data that is new to the models.
        device: Where to measure: local, micro, cortex-m4, cortex-m0plus or ssh://USER@HOST[:PORT].
        clock: The clock of an emulated core, such as "80MHz".
        threads: The threads that the runtime may use.
        builders: Files that define layers of your own.
        stated: Fields of `ModelOptions`, for files of your own.

    Returns:
        What `python -m benchmarks --json` prints.
    """
    from benchmarks import records
    from benchmarks.devices import open_device
    from benchmarks.foreign_files import ForeignFiles
    from benchmarks.model_files import find
    from export.foreign.options import ModelOptions

    if not paths or not 1 <= threads <= 256:
        raise InputError("Give at least one run, bundle, .keras or .tflite file, and --threads from 1 to 256.")
    if part not in ("test", "all"):
        raise InputError(f"--part takes test or all, not {part!r}.")
    board = open_device(device, clock)
    foreign = ForeignFiles(DataOptions.of(data), part, ModelOptions(**stated), builders)
    recorded = [path for path in map(Path, paths) if path.suffix.lower() == ".json" and not path.is_dir()]
    named = [path for path in map(Path, paths) if path not in recorded]
    with collected() as notes:
        files, failures = find(named, foreign, board.target)
    if failures and not files:
        raise next(iter(failures.values()))
    for error in failures.values():
        note(f"Skipping a file: {error}")
    earlier = [one for path in recorded for one in records.read(path, [file.job.path for file in files])]
    if files:
        board.check()
    files, refused = _runnable(files, named, board)
    skipped = [
        records.SkippedFile(path=str(path), reason=str(reason)) for path, reason in {**refused, **failures}.items()
    ]
    results: list[Json] = [_about(one) | {"device": device, "threads": threads} for one in files]

    def report() -> Json:
        measured = [
            records.Measurement.model_validate({"score": one.get(one["metric"]), **one})
            for one in results
            if "machine" in one
        ] + earlier
        mark_unbeaten(measured)
        return records.Benchmark(results=measured, skipped=skipped, notes=notes).as_json()

    if files:
        note(f"Measuring {len(results)} {'file' if len(results) == 1 else 'files'} on {device}.")
        try:
            for index, figures in board.measure([one.job for one in files], threads):
                results[index] |= figures
        except WorkError as error:
            if not any("machine" in one for one in results):
                raise
            raise Unfinished(str(error), report() | {"error": str(error)}) from error
    return report()


def _runnable(files: list[ModelFile], named: list[Path], board: Device) -> tuple[list[ModelFile], dict[Path, str]]:
    """Leave out the files of a run that the device can't run; one asked for by name is an error."""
    refused = {one.job.path: reason for one in files if (reason := board.refusal(one.job))}
    for path, reason in refused.items():
        if path in named or len(refused) == len(files):
            raise WorkError(f"{path} can't run on {board.address}: {reason}")
        note(f"Skipping {path}: {reason}")
    return [one for one in files if one.job.path not in refused], refused


def _about(file: ModelFile) -> Json:
    from catalogue.runtime.records import checksum
    from export.tflite.anatomy import describe

    path = file.job.path
    return {
        "path": str(path),
        "sha256": checksum(path),
        "task": file.job.decoder.task,
        "metric": file.job.decoder.metric.name,
        "dataset": file.dataset,
        "test_samples": len(file.job.samples) if file.dataset else None,
        "untested_classes": file.untested_classes,
        **dict.fromkeys(("val_score", f"val_{file.job.decoder.metric.name}"), file.val_score),
        **describe(path).as_json(),
        "latency_us": None,
    }


def mark_unbeaten(results: Sequence[Measurement]) -> None:
    """A file is beaten by one that is as good on validation data, as small and as fast, and better in one way.

    Files without a validation score are compared among themselves, by size and speed. On an emulated core, small
    means both flash and RAM.
    """
    known = {one.sha256: one.measure.sign * one.val_score for one in results if one.val_score is not None}

    def field(result: Measurement) -> tuple[object, ...]:
        return result.dataset, result.metric, result.device, result.sha256 in known

    def costs(result: Measurement) -> tuple[float, ...]:
        shared = -known.get(result.sha256, 0), result.stored_bytes
        if result.cycles:
            return *shared, result.cycles, result.ram_bytes or 0
        return *shared, result.latency_us.p50 if result.latency_us else math.inf, 0

    for result in results:
        own = costs(result)
        rivals = [costs(one) for one in results if field(one) == field(result)]
        result.unbeaten = not any(
            rival != own and all(theirs <= ours for theirs, ours in zip(rival, own, strict=True)) for rival in rivals
        )

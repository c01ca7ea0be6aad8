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

if TYPE_CHECKING:
    from benchmarks.devices import Device
    from benchmarks.subjects import Subject


class Unfinished(WorkError):
    """A device failed part of the way; `report` has what was measured until then."""

    def __init__(self, message: str, report: dict[str, Any]) -> None:
        super().__init__(message)
        self.report = report


def benchmark(
    *paths: Path | str,
    data: DataOptions | Path | str | None = None,
    part: Literal["test", "all"] = "test",
    device: str = "local",
    threads: int = 1,
) -> dict[str, Any]:
    """Measure `.tflite` files, or all those of runs and bundles. A `.json` path adds results measured elsewhere.

    Args:
        data: Score on this data's test part. By default a run's files use the run's own test samples.
        part: With "all", score on the whole of data that is new to the models.
        device: Where to measure: local, micro or ssh://USER@HOST[:PORT].
        threads: The threads that the runtime may use.

    Returns:
        What `python -m benchmarks --json` prints.
    """
    from benchmarks import recorded
    from benchmarks.devices import open_device
    from benchmarks.subjects import find
    from catalogue.runtime.benchmark import FORMAT

    if not paths or not 1 <= threads <= 256:
        raise InputError("Give at least one run, bundle or .tflite file, and --threads from 1 to 256.")
    if part not in ("test", "all"):
        raise InputError(f"--part takes test or all, not {part!r}.")
    board = open_device(device)
    options = DataOptions.of(data)
    records = [path for path in map(Path, paths) if path.suffix.lower() == ".json" and not path.is_dir()]
    named = [path for path in map(Path, paths) if path not in records]
    with collected() as notes:
        subjects, failures = find(named, options, part)
    if failures and not subjects:
        raise next(iter(failures.values()))
    for error in failures.values():
        note(f"Skipping a file: {error}")
    earlier = [one for path in records for one in recorded.read(path, [subject.job.path for subject in subjects])]
    if subjects:
        board.check()
    subjects, skipped = _runnable(subjects, named, board)
    skipped += [{"path": str(path), "reason": str(error)} for path, error in failures.items()]
    results = [_about(one) | {"device": device, "threads": threads} for one in subjects]

    def report() -> dict[str, Any]:
        measured = [one for one in results if "machine" in one] + earlier
        mark_unbeaten(measured)
        return {"format": FORMAT, "results": measured, "skipped": skipped, "notes": notes}

    if subjects:
        note(f"Measuring {len(results)} {'file' if len(results) == 1 else 'files'} on {device}.")
        try:
            for index, figures in board.measure([one.job for one in subjects], threads):
                results[index] |= figures
        except WorkError as error:
            if not any("machine" in one for one in results):
                raise
            raise Unfinished(str(error), report() | {"error": str(error)}) from error
    return report()


def _runnable(subjects: list[Subject], named: list[Path], board: Device) -> tuple[list[Subject], list[dict[str, str]]]:
    """Leave out the files of a run that the device can't run; one asked for by name is an error."""
    refused = {one.job.path: reason for one in subjects if (reason := board.refusal(one.job))}
    for path, reason in refused.items():
        if path in named or len(refused) == len(subjects):
            raise WorkError(f"{path} can't run on {board.address}: {reason}")
        note(f"Skipping {path}: {reason}")
    skipped = [{"path": str(path), "reason": reason} for path, reason in refused.items()]
    return [one for one in subjects if one.job.path not in refused], skipped


def _about(subject: Subject) -> dict[str, Any]:
    from catalogue.runtime.records import checksum
    from export.anatomy import describe

    path = subject.job.path
    return {
        "path": str(path),
        "sha256": checksum(path),
        "dataset": subject.dataset,
        "test_samples": len(subject.job.samples) if subject.dataset else None,
        "untested_classes": subject.untested_classes,
        "val_accuracy": subject.val_accuracy,
        **describe(path),
        "latency_us": None,
    }


def mark_unbeaten(results: Sequence[dict[str, Any]]) -> None:
    """A file is beaten by one that is as accurate on validation data, as small and as fast, and better in one way.

    Files without a validation accuracy are compared among themselves, by size and speed.
    """
    known = {one["sha256"]: one["val_accuracy"] for one in results if one.get("val_accuracy") is not None}

    def field(result: dict[str, Any]) -> tuple[object, ...]:
        return result["dataset"], result["device"], result["sha256"] in known

    def costs(result: dict[str, Any]) -> tuple[float, ...]:
        return -known.get(result["sha256"], 0), result["bytes"], (result["latency_us"] or {"p50": math.inf})["p50"]

    for result in results:
        own = costs(result)
        rivals = [costs(one) for one in results if field(one) == field(result)]
        result["unbeaten"] = not any(
            rival != own and all(theirs <= ours for theirs, ours in zip(rival, own, strict=True)) for rival in rivals
        )

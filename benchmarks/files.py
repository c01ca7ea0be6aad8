"""The benchmark of a set of files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import InputError

FORMAT = 1


def benchmark(
    *paths: Path | str, data: DataOptions | Path | str | None = None, device: str = "local", threads: int = 1
) -> dict[str, Any]:
    """Measure `.tflite` files, or all those of runs and bundles.

    Args:
        data: Score on this data's test part. By default a run's files use the run's own test samples.
        device: Where to measure.
        threads: The threads that the runtime may use.

    Returns:
        What `python -m benchmarks --json` prints.
    """
    from benchmarks.devices import open_device
    from benchmarks.subjects import find
    from export.anatomy import describe

    if not paths or not 1 <= threads <= 256:
        raise InputError("Give at least one run, bundle or .tflite file, and --threads from 1 to 256.")
    board = open_device(device)
    options = data if isinstance(data, DataOptions) else DataOptions(None if data is None else str(data))
    subjects = find([Path(path) for path in paths], options)
    results = [
        {
            "path": str(one.job.path),
            "dataset": one.dataset,
            "device": device,
            "threads": threads,
            **describe(one.job.path),
        }
        for one in subjects
    ]
    note(f"Measuring {len(results)} {'file' if len(results) == 1 else 'files'} on {device}.")
    for index, figures in board.measure([one.job for one in subjects], threads):
        results[index] |= figures
    mark_unbeaten(results)
    return {"format": FORMAT, "results": results}


def mark_unbeaten(results: Sequence[dict[str, Any]]) -> None:
    """A file is beaten by one on the same data that is as accurate, small and fast, and better in one way."""

    def costs(result: dict[str, Any]) -> tuple[float, ...]:
        return -(result["accuracy"] or 0), result["bytes"], (result["latency_us"] or {"p50": 0})["p50"]

    for result in results:
        own = costs(result)
        rivals = [
            costs(one) for one in results if (one["dataset"], one["device"]) == (result["dataset"], result["device"])
        ]
        result["unbeaten"] = not any(
            rival != own and all(theirs <= ours for theirs, ours in zip(rival, own, strict=True)) for rival in rivals
        )

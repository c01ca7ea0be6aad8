"""Results measured elsewhere: the JSON of a bundle's `benchmark.py`, or of `python -m benchmarks --json`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catalogue.messages import note
from catalogue.runtime.benchmark import FORMAT
from catalogue.runtime.records import checksum, stored

NUMBER, MAYBE_NUMBER = int | float, int | float | None
FIELDS: dict[str, Any] = {
    **dict.fromkeys(("path", "sha256", "device"), str),
    **dict.fromkeys(("bytes", "threads"), int),
    **dict.fromkeys(("accuracy", "gzip_bytes", "ram_bytes", "load_ms", "params", "multiply_adds"), MAYBE_NUMBER),
    **dict.fromkeys(("latency_us", "end_to_end_us", "latency_by_threads"), dict | None),
    **dict.fromkeys(("temperature_c", "val_accuracy"), MAYBE_NUMBER),
    **dict.fromkeys(("dataset", "method", "preprocessing"), str | None),
    "machine": dict,
}


def read(path: Path, known: Sequence[Path]) -> list[dict[str, Any]]:
    """The results in a file. Each `path` becomes that of the same model here: among `known`, or beside the file."""
    with stored(path, FORMAT, "Is it what a bundle's benchmark.py wrote?") as report:
        if not report.get("results"):
            raise ValueError("it has no results")
        results = [_checked(result) for result in report["results"]]
    here = {checksum(file): file for file in [*path.parent.glob("*.tflite"), *known] if file.is_file()}
    for result in results:
        result["path"] = str(here.get(result["sha256"], result["path"]))
        result["recorded_in"] = str(path)
    if strangers := [one["path"] for one in results if not Path(one["path"]).is_file()]:
        note(f"{strangers[0]} is a path on the board. For the paths here, name the run beside {path}.")
    return results


def _checked(result: dict[str, Any]) -> dict[str, Any]:
    result = dict.fromkeys(FIELDS) | result
    wrong = [key for key, kind in FIELDS.items() if not isinstance(result[key], kind)]
    if wrong or not {"cpu", "runtime"} <= result["machine"].keys():
        raise ValueError(f"a result has no valid {(wrong or ['machine'])[0]!r}")
    for timing in [result["latency_us"], result["end_to_end_us"], *(result["latency_by_threads"] or {}).values()]:
        if timing is not None and not all(isinstance(timing.get(key), NUMBER) for key in ("p50", "p95", "p99")):
            raise ValueError("a latency lacks p50, p95 or p99")
    return result

"""python -m benchmarks"""

from pathlib import Path
from typing import Any, Literal

from benchmarks.measuring import Unfinished, benchmark
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.messages import cpu_name, number, percent, size
from catalogue.runtime.errors import listed


def command(
    *paths: Path,
    data: cli.Data = DataOptions(),
    part: Literal["test", "all"] = "test",
    device: str = "local",
    threads: int = 1,
    common: cli.Common = cli.Common(),
) -> None:
    """Measure the accuracy, size, memory and latency of .tflite files.

    Args:
        paths: Run folders, bundles, anyone's .tflite files, or the JSON that a bundle's benchmark.py wrote.
        part: The part of --data to score: its test part, or all of data that is new to the models.
        device: Where to measure: local, micro (TFLite Micro) or ssh://USER@HOST[:PORT].
        threads: The threads that the runtime may use.
    """
    try:
        print_report(benchmark(*paths, data=data, part=part, device=device, threads=threads), common.json)
    except Unfinished as failure:
        print_report(failure.report, common.json)
        raise


def print_report(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        cli.print_json(report)
    else:
        print_results(report["results"])


def print_results(results: list[dict[str, Any]]) -> None:
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for result in results:
        groups.setdefault((str(Path(result["path"]).parent), result["device"]), []).append(result)
    rows = []
    for (folder, device), members in groups.items():
        print(f"{folder}: {members[0]['dataset'] or 'no data'} on {device} ({_conditions(members[-1])})")
        for one in members:
            latency = one["latency_us"] or {}
            name = one["path"] if len(groups) > 1 else Path(one["path"]).stem.removeprefix("model-")
            name += f" on {device}" * (len({result["device"] for result in results}) > 1)
            rows.append(
                [
                    name + " *" * one["unbeaten"],
                    percent(one["accuracy"]),
                    *(size(one[key]) for key in ("bytes", "gzip_bytes", "ram_bytes")),
                    *(number(latency.get(key), 1) for key in ("p50", "p95", "p99")),
                    number((one.get("end_to_end_us") or {}).get("p50"), 1),
                    number(one["load_ms"], 1),
                    *(number(one[key]) for key in ("params", "multiply_adds")),
                ]
            )
    header = [
        "File",
        "Accuracy",
        "Size",
        "Gzipped",
        "Memory",
        "p50 µs",
        "p95 µs",
        "p99 µs",
        "From raw µs",
        "Load ms",
        "Params",
        "Mult-adds",
    ]
    cli.print_table(header, rows)
    print("* No other file is at least as accurate on validation data, as small and as fast.")
    for untested in dict.fromkeys(listed(one["untested_classes"]) for one in results if one.get("untested_classes")):
        print(f"Accuracy leaves out the classes without test samples: {untested}.")
    if steps := dict.fromkeys(one["preprocessing"] for one in results if one.get("preprocessing")):
        print(f"From raw adds quantizing, and this preprocessing: {'; '.join(steps)}.")
    for method in dict.fromkeys(one["method"] for one in results if one.get("method") and one["device"] != "local"):
        print(f"Method: {method}.")
    for one in results:
        if len(sweep := one.get("latency_by_threads") or {}) > 1:
            timings = ", ".join(f"{count}: {timing['p50']:,.1f}" for count, timing in sweep.items() if timing)
            print(f"{one['path']} on {one['device']}, p50 µs by threads: {timings}")


def _conditions(result: dict[str, Any]) -> str:
    machine, degrees = result["machine"], result.get("temperature_c")
    parts = [machine.get("board"), cpu_name(machine), machine["runtime"], f"threads: {result['threads']}"]
    parts += [degrees and f"{degrees:.0f} °C", result.get("throttled") and "THROTTLED"]
    return ", ".join(str(part) for part in parts if part)


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks")

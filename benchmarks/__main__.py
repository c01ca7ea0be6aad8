"""python -m benchmarks"""

from pathlib import Path
from typing import Any

from benchmarks import benchmark
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.messages import number, percent, size


def command(
    *paths: Path,
    data: cli.Data = DataOptions(),
    device: str = "local",
    threads: int = 1,
    common: cli.Common = cli.Common(),
) -> None:
    """Measure the accuracy, size, memory and latency of .tflite files.

    Args:
        paths: Run folders, bundles or anyone's .tflite files.
        device: Where to measure.
        threads: The threads that the runtime may use.
    """
    report = benchmark(*paths, data=data, device=device, threads=threads)
    if common.json:
        cli.print_json(report)
    else:
        print_results(report["results"])


def print_results(results: list[dict[str, Any]]) -> None:
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for result in results:
        groups.setdefault((str(Path(result["path"]).parent), result["device"]), []).append(result)
    rows = []
    for (folder, device), members in groups.items():
        first = members[0]
        print(
            f"{folder}: {first['dataset'] or 'no data'} on {device} ({first['machine']['cpu']}, "
            f"{first['machine']['runtime']}, threads: {first['threads']})"
        )
        for one in members:
            latency = one["latency_us"] or {}
            name = one["path"] if len(groups) > 1 else Path(one["path"]).stem.removeprefix("model-")
            rows.append(
                [
                    name + " *" * one["unbeaten"],
                    percent(one["accuracy"]),
                    *(size(one[key]) for key in ("bytes", "gzip_bytes", "ram_bytes")),
                    *(number(latency.get(key), 1) for key in ("p50", "p95", "p99")),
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
        "Load ms",
        "Params",
        "Mult-adds",
    ]
    cli.print_table(header, rows)
    print("* No other file is at least as accurate, as small and as fast.")


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks")

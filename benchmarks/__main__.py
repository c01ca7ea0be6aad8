"""python -m benchmarks"""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchmarks.measuring import Unfinished, benchmark
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.messages import number, size
from catalogue.runtime.errors import listed
from catalogue.runtime.records import Json
from export.foreign.options import NOTHING_STATED, ModelFlags

if TYPE_CHECKING:
    from benchmarks.records import Measurement


def command(
    *paths: Path,
    data: cli.Data = DataOptions(),
    part: Literal["test", "all"] = "test",
    device: str = "local",
    threads: int = 1,
    stated: ModelFlags = NOTHING_STATED,
    common: cli.Common = cli.Common(),
) -> None:
    """Measure the accuracy, size, memory and latency of .tflite files.

    Args:
        paths: Run folders, bundles, anyone's .keras or .tflite files, or the JSON that a bundle's benchmark.py wrote.
        part: The part of --data to score: its test part, or all of data that is new to the models.
        device: Where to measure: local, micro (TFLite Micro) or ssh://USER@HOST[:PORT].
        threads: The threads that the runtime may use.
    """
    try:
        report = benchmark(
            *paths, data=data, part=part, device=device, threads=threads, builders=common.builders, **vars(stated)
        )
        print_report(report, common.json)
    except Unfinished as failure:
        print_report(failure.report, common.json)
        raise


def print_report(report: Json, as_json: bool) -> None:
    from benchmarks.records import Benchmark

    if as_json:
        cli.print_json(report)
    else:
        print_results(Benchmark(**report).results)


def print_results(results: "list[Measurement]") -> None:
    groups: dict[tuple[str, ...], list[Measurement]] = {}
    for result in results:
        groups.setdefault((str(Path(result.path).parent), result.device), []).append(result)
    rows = []
    for (folder, device), members in groups.items():
        print(f"{folder}: {members[0].dataset or 'no data'} on {device} ({_conditions(members[-1])})")
        for one in members:
            name = one.path if len(groups) > 1 else Path(one.path).stem.removeprefix("model-")
            name += f" on {device}" * (len({result.device for result in results}) > 1)
            rows.append(
                [
                    name + " *" * one.unbeaten,
                    one.measure.show(one.score),
                    *map(size, (one.bytes, one.gzip_bytes, one.ram_bytes)),
                    *(number(getattr(one.latency_us, key, None), 1) for key in ("p50", "p95", "p99")),
                    *(number(value, 1) for value in (getattr(one.end_to_end_us, "p50", None), one.load_ms)),
                    *map(number, (one.params, one.multiply_adds)),
                ]
            )
    metrics = " or ".join(dict.fromkeys(one.measure.heading for one in results))
    times = ["p50 µs", "p95 µs", "p99 µs", "From raw µs", "Load ms"]
    header = ["File", metrics, "Size", "Gzipped", "Memory", *times, "Params", "Mult-adds"]
    cli.print_table(header, rows)
    print("* No other file is at least as good on validation data, as small and as fast.")
    for untested in dict.fromkeys(listed(one.untested_classes) for one in results if one.untested_classes):
        print(f"Accuracy leaves out the classes without test samples: {untested}.")
    if steps := dict.fromkeys(one.preprocessing for one in results if one.preprocessing):
        print(f"From raw adds quantizing, and this preprocessing: {'; '.join(steps)}.")
    for method in dict.fromkeys(one.method for one in results if one.method and one.device != "local"):
        print(f"Method: {method}.")
    for one in results:
        if len(sweep := one.latency_by_threads) > 1:
            timings = ", ".join(f"{count}: {timing.p50:,.1f}" for count, timing in sweep.items())
            print(f"{one.path} on {one.device}, p50 µs by threads: {timings}")


def _conditions(result: "Measurement") -> str:
    machine, degrees = result.machine, result.temperature_c
    parts: list[object] = [machine.board, machine.cpu_name, machine.runtime, f"threads: {result.threads}"]
    parts += [degrees and f"{degrees:.0f} °C", result.throttled and "THROTTLED"]
    return ", ".join(str(part) for part in parts if part)


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks")

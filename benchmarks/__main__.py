"""python -m benchmarks"""

from pathlib import Path
from typing import Literal

from benchmarks.measuring import Unfinished, benchmark
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.runtime.records import Json
from export.foreign.options import NOTHING_STATED, ModelFlags


def command(
    *paths: Path,
    data: cli.Data = DataOptions(),
    part: Literal["test", "all"] = "test",
    device: str = "local",
    clock: str | None = None,
    threads: int = 1,
    stated: ModelFlags = NOTHING_STATED,
    common: cli.Common = cli.Common(),
) -> None:
    """Measure the accuracy, size, memory and latency of .tflite files.

    Args:
        paths: Run folders, bundles, anyone's .keras or .tflite files, or the JSON that a bundle's benchmark.py wrote.
        part: The part of --data to score: its test part, or all of data that is new to the models.
        device: Where to measure: local, micro (TFLite Micro), cortex-m4 or cortex-m0plus (emulated), or
            ssh://USER@HOST[:PORT].
        clock: The clock of an emulated core, such as 80MHz (default: one that is usual for the core).
        threads: The threads that the runtime may use.
    """
    try:
        report = benchmark(
            *paths,
            data=data,
            part=part,
            device=device,
            clock=clock,
            threads=threads,
            builders=common.builders,
            **vars(stated),
        )
        print_report(report, common.json)
    except Unfinished as failure:
        print_report(failure.report, common.json)
        raise


def print_report(report: Json, as_json: bool) -> None:
    from benchmarks.records import Benchmark
    from benchmarks.tables import print_results

    if as_json:
        cli.print_json(report)
    else:
        print_results(Benchmark(**report).results)


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks")

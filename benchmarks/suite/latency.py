"""python -m benchmarks.suite.latency"""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import benchmark
from benchmarks.suite.processes import peer, share
from benchmarks.suite.records import record
from catalogue import cli
from catalogue.data.loading import load
from catalogue.messages import note
from catalogue.training.recipes import Settings


def command(*runs: Path, convnet: Path | None = None, rounds: int = 3, csv: Path | None = None) -> None:
    """The latency that we report, beside that of a bare invoke loop in a fresh process.

    Args:
        runs: Exported runs, bundles or .tflite files.
        convnet: A folder for the files of keras.io's MNIST convnet, to measure too. Making them takes minutes, once.
        rounds: Times to take both measurements, in turn.
        csv: A file in which to record the figures.
    """
    files = _convnet_files(convnet) if convnet else []
    rows = []
    for _ in range(rounds):
        for one in benchmark(*files, *runs, data="mnist" if convnet else None)["results"]:
            ours, bare = one["latency_us"]["p50"], peer("bare_invoke", path=one["path"])["microseconds"]
            about = {"file": one["path"], "bytes": one["bytes"], "test_accuracy": one["accuracy"]}
            rows.append({**about, "p50_us": ours, "bare_us": bare, "ratio": ours / bare})
    record(rows, "benchmarks.suite.latency", csv)
    figures = {"bytes": "max", "p50_us": "median", "bare_us": "median", "ratio": ["median", "min", "max"]}
    print(pd.DataFrame(rows).groupby("file", sort=False).agg(figures).round(3).to_string())


def _convnet_files(folder: Path) -> list[Path]:
    if not any(folder.glob("convnet-*.tflite")):
        note("Training keras.io's convnet.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            share(load("mnist"), Path(scratch))
            peer("stock_keras", name="convnet", folder=scratch, seed=Settings.seed, files=folder)
    return sorted(folder.glob("convnet-*.tflite"))


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.latency")

"""python -m benchmarks.suite.speed"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import benchmark
from benchmarks.suite.records import record
from catalogue import cli
from catalogue.data.dataset import Dataset
from catalogue.data.loading import load
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError, suggest
from catalogue.training.recipes import Settings

PEERS = {name: name for name in ("mlp", "mlp_deep", "fnn", "cnn", "cnn_gap", "lstm")}
PEERS |= {"cnn_quick": "train_mnist_fast", "gcn": "dense_gcn"}


def command(
    *models: str, data: str = "mnist", rounds: int = 1, beside: tuple[Path, ...] = (), csv: Path | None = None
) -> None:
    """Time our training and a peer's in turn, each in a fresh process. Let nothing else run meanwhile.

    Args:
        models: mlp, mlp_deep, fnn, cnn, cnn_gap and lstm meet stock model.fit; cnn_quick meets PyTorch, which
            needs the peers extra; gcn, on node labels, meets a dense layer, epoch for epoch.
        data: MNIST, or for gcn a graph.
        rounds: Pairs of runs, from seed 42 on.
        beside: A run whose files to measure beside those of keras.io's convnet; may be repeated.
        csv: A file in which to record the figures.
    """
    for model in set(models) - set(PEERS):
        raise InputError(f"{model} has no peer. {suggest(model, PEERS)}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        _share(load(data), Path(scratch))
        for seed in range(Settings.seed, Settings.seed + rounds):
            rows += [_race(model, data, seed, Path(scratch)) for model in models]
        if beside:
            rows += _files(beside, data, Path(scratch))
    record(rows, "benchmarks.suite.speed", csv)
    print(pd.DataFrame(rows).to_string(index=False))
    if models and rounds > 1:
        print(pd.DataFrame(rows).groupby("model")["ratio"].agg(["median", "min", "max"]).to_string())


def _share(dataset: Dataset, folder: Path) -> None:
    """The peers get our very split."""
    arrays: dict[str, Any] = {**dataset.samples.arrays, **dataset.splits}
    if (x := arrays.pop("x", None)) is not None:
        for part, indices in dataset.splits.items():
            arrays |= {f"x_{part}": x[indices], f"y_{part}": dataset.samples.labels[indices]}
    np.savez(folder / "data.npz", **arrays)


def _python(*arguments: object) -> str:
    stock = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"}
    done = subprocess.run([sys.executable, *map(str, arguments)], env=stock, capture_output=True, text=True)
    if done.returncode:
        raise WorkError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout


def _peer(name: str, seed: int, folder: Path) -> dict[str, Any]:
    note(f"Training the peer {name}.")
    return json.loads(_python("-P", Path(__file__).with_name("peers.py"), name, seed, folder).splitlines()[-1])


def _race(model: str, data: str, seed: int, folder: Path) -> dict[str, Any]:
    note(f"Training {model}.")
    _python("-m", "catalogue.train", model, "--data", data, "--seed", seed, "--out", folder / f"{model}{seed}")
    run, peer = Run.open(folder / f"{model}{seed}"), _peer(PEERS[model], seed, folder)
    seconds = run.epoch_seconds if model == "gcn" else run.result["fit_seconds"]
    ours = {"model": model, "seed": seed, "seconds": seconds, "test_accuracy": run.result["test_accuracy"]}
    return {**ours, **{f"peer_{key}": value for key, value in peer.items()}, "ratio": peer["seconds"] / seconds}


def _files(runs: tuple[Path, ...], data: str, folder: Path) -> list[dict[str, Any]]:
    """Every file's latency, as a ratio to that of the convnet's fastest."""
    kept = runs[0].parent  # the convnet takes minutes to train, so its files stay beside the runs
    if not list(kept.glob("convnet-*.tflite")):
        _peer("convnet", Settings.seed, folder)
        for file in folder.glob("convnet-*.tflite"):
            shutil.move(file, kept)
    theirs = sorted(kept.glob("convnet-*.tflite"))
    results = benchmark(*theirs, *runs, data=data)["results"]
    fastest = min(one["latency_us"]["p50"] for one in results[: len(theirs)])
    return [
        {
            "file": one["path"],
            "bytes": one["bytes"],
            "test_accuracy": one["accuracy"],
            "p50_us": one["latency_us"]["p50"],
            "ratio": fastest / one["latency_us"]["p50"],
        }
        for one in results
    ]


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.speed")

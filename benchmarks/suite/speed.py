"""python -m benchmarks.suite.speed"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.suite.processes import peer, python, share
from benchmarks.suite.records import record
from catalogue import cli
from catalogue.data.loading import load
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, suggest
from catalogue.training.recipes import Settings

REFERENCE = ("mlp", "mlp_deep", "fnn", "cnn", "cnn_gap", "lstm")
PEERS = {**dict.fromkeys(REFERENCE, "stock_keras"), "cnn_quick": "train_mnist_fast", "gcn": "dense_gcn"}


def command(*models: str, data: str = "mnist", rounds: int = 1, csv: Path | None = None) -> None:
    """Time to accuracy: our training and a peer's in turn, each in a fresh process. Let nothing else run meanwhile.

    Args:
        models: mlp, mlp_deep, fnn, cnn, cnn_gap and lstm (the default) meet stock model.fit; cnn_quick meets
            PyTorch, which needs the peers extra; gcn, on node labels, meets a dense layer, epoch for epoch.
        data: MNIST, or for gcn a graph.
        rounds: Pairs of runs, from seed 42 on.
        csv: A file in which to record the figures.
    """
    for model in set(models) - set(PEERS):
        raise InputError(f"{model} has no peer. {suggest(model, PEERS)}")
    with tempfile.TemporaryDirectory() as scratch:
        share(load(data), Path(scratch))
        seeds = range(Settings.seed, Settings.seed + rounds)
        rows = [_race(model, data, seed, Path(scratch)) for seed in seeds for model in models or REFERENCE]
    record(rows, "benchmarks.suite.speed", csv)
    table = pd.DataFrame(rows)
    means = dict.fromkeys(("seconds", "test_accuracy", "peer_seconds", "peer_test_accuracy"), "mean")
    print(table.groupby("model", sort=False).agg({**means, "ratio": ["median", "min", "max"]}).round(4).to_string())
    by_round = np.exp(np.log(table["ratio"]).groupby(table["seed"]).mean())
    print(f"Geometric mean of the ratios, by round: {', '.join(f'{ratio:.1f}' for ratio in by_round)}")


def _race(model: str, data: str, seed: int, folder: Path) -> dict[str, Any]:
    note(f"Training {model} and its peer, seed {seed}.")
    python("-m", "catalogue.train", model, "--data", data, "--seed", seed, "--out", folder / f"{model}{seed}")
    run = Run.open(folder / f"{model}{seed}")
    theirs = peer(PEERS[model], folder=folder, seed=seed, **({"name": model} if model in REFERENCE else {}))
    seconds = run.epoch_seconds if model == "gcn" else run.result["fit_seconds"]
    ours = {"model": model, "seed": seed, "seconds": seconds, "test_accuracy": run.result["test_accuracy"]}
    return {**ours, **{f"peer_{key}": value for key, value in theirs.items()}, "ratio": theirs["seconds"] / seconds}


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.speed")

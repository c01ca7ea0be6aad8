"""python -m benchmarks.suite.speed"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.suite.peers import PLATEAU
from benchmarks.suite.processes import best_kernels, peer, python, share
from benchmarks.suite.records import record
from catalogue import cli
from catalogue.data.loading import load
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, suggest
from catalogue.training.recipes import Settings

REFERENCE = ("mlp", "mlp_deep", "fnn", "cnn", "cnn_gap", "lstm")
PEERS = {**dict.fromkeys(REFERENCE, "stock_keras"), "cnn_quick": "train_mnist_fast", "gcn": "sparse_gcn"}
SHORT = 3  # epochs that time our driver under the peer's recipe


def command(*models: str, data: str = "mnist", rounds: int = 1, csv: Path | None = None) -> None:
    """Time to accuracy: our training and a peer's in turn, each in a fresh process. Let nothing else run meanwhile.

    Beside model.fit, the ratio is the product of two shares. The driver's is the ratio of an epoch under the peer's
    own recipe; the recipe's is the rest, which model.fit could gain too.

    Args:
        models: mlp, mlp_deep, fnn, cnn, cnn_gap and lstm (the default) meet stock model.fit; cnn_quick meets
            PyTorch, which needs the peers extra; gcn, on node labels, meets a sparse GCN, epoch for epoch.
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
    shares = dict.fromkeys(table.filter(like="_share"), "median")
    print(
        table.groupby("model", sort=False)
        .agg({**means, "ratio": ["median", "min", "max"], **shares})
        .round(4)
        .to_string()
    )
    by_round = np.exp(np.log(table["ratio"]).groupby(table["seed"]).mean())
    print(f"Geometric mean of the ratios, by round: {', '.join(f'{ratio:.1f}' for ratio in by_round)}")


def _race(model: str, data: str, seed: int, folder: Path) -> dict[str, Any]:
    def trained(name: str, *options: object) -> Run:
        out = folder / f"{model}-{name}-{seed}"
        python("-m", "catalogue.train", model, "--data", data, "--seed", seed, "--out", out, *options)
        return Run.open(out)

    note(f"Training {model} and its peer, seed {seed}.")
    run = trained("tuned")
    seconds = run.training.epoch_seconds if model == "gcn" else run.result["fit_seconds"]
    row = {"model": model, "seed": seed, "seconds": seconds, "test_accuracy": run.result["test_accuracy"]}
    if model in REFERENCE:
        alike = trained("alike", "--recipe", "plateau" if model in PLATEAU else "constant", "--epochs", SHORT)
        kernels = best_kernels(model, folder, alike.training.plan.batch_size)
        theirs = peer("stock_keras", name=model, folder=folder, seed=seed, **kernels._asdict())
        driver = theirs.pop("epoch_seconds") / alike.training.epoch_seconds
        row |= {
            "peer_kernels": str(kernels),
            "driver_share": driver,
            "recipe_share": theirs["seconds"] / seconds / driver,
        }
    else:
        ways = [
            peer(PEERS[model], onednn, folder=folder, seed=seed) for onednn in (True, False)[: 1 + (model == "gcn")]
        ]
        theirs = min(ways, key=lambda figures: figures["seconds"])
    return {**row, **{f"peer_{key}": value for key, value in theirs.items()}, "ratio": theirs["seconds"] / seconds}


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.speed")

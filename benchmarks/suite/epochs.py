"""python -m benchmarks.suite.epochs"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from benchmarks.suite.peers import PLATEAU
from benchmarks.suite.processes import Kernels, best_kernels, peer, share
from benchmarks.suite.records import record
from catalogue import cli, registry
from catalogue.data.dataset import Dataset
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import read_arrays
from catalogue.train import train

EPOCHS = 4
DENSE = ("logistic", "mlp", "mlp_deep", "fnn")
# Of the samples, so that an epoch takes a second or two. The dense builders get all.
SHARES = {"cnn_large": 1 / 20, "ds_cnn": 1 / 40, "resnet8": 1 / 40, "mobilenet_v2": 1 / 100}
USUAL_SHARE = 1 / 10


def command(
    *models: str,
    data: str = "mnist",
    recipe: Literal["plateau", "constant"] | None = None,
    rounds: int = 1,
    csv: Path | None = None,
) -> None:
    """The driver's epochs beside those of model.fit at its best: the same model, samples, recipe and validation.

    Args:
        models: Builders' names (default: all).
        data: Gray images. Builders for recordings get their rows as steps.
        recipe: The recipe for all (default: plateau for fnn, cnn_gap and lstm, and constant for the rest).
        rounds: Times to run both, in turn.
        csv: A file in which to record the figures.
    """
    images, kernels = load(data), dict[str, Kernels]()
    rows = [
        _race(model, _suited(images, model), recipe, kernels)
        for _ in range(rounds)
        for model in models or registry.names()
    ]
    record(rows, "benchmarks.suite.epochs", csv)
    figures = {"samples": "max", "seconds": "median", "peer_seconds": "median", "ratio": ["median", "min", "max"]}
    print(pd.DataFrame(rows).groupby("model", sort=False).agg(figures).round(2).to_string())


def _suited(images: Dataset, model: str) -> Dataset:
    if images.kind.name not in registry.get(model).takes:
        arrays = {"x": images.samples.arrays["x"][..., 0], "y": images.samples.labels}
        images = Dataset.of(read_arrays(arrays, DataOptions(images.name), None, series=True))
    every = 1 if model in DENSE else round(1 / SHARES.get(model, USUAL_SHARE))
    return replace(images, splits={part: indices[::every] for part, indices in images.splits.items()})


def _race(model: str, dataset: Dataset, recipe: str | None, kernels: dict[str, Kernels]) -> dict[str, Any]:
    """The first epoch, with its tracing, is left out. `kernels` remembers the peer's best for each model."""
    recipe = recipe or ("plateau" if model in PLATEAU else "constant")
    with tempfile.TemporaryDirectory() as scratch:
        run = train(model, dataset, out=Path(scratch, "run"), recipe=recipe, epochs=EPOCHS)
        share(dataset, Path(scratch))
        plan = {key: getattr(run.training.plan, key) for key in ("batch_size", "epochs")}
        file = run.folder / "model.keras"
        if model not in kernels:
            kernels[model] = best_kernels(file, scratch, plan["batch_size"])
        peer_seconds = peer("stock_epochs", folder=scratch, model=file, **plan, **kernels[model]._asdict())["seconds"]
    seconds = float(np.median(np.diff([row.seconds for row in run.training.history])))
    row = {
        "model": model,
        "recipe": recipe,
        "samples": len(dataset.splits["train"]),
        "seconds": seconds,
        "peer_seconds": peer_seconds,
        "peer_kernels": str(kernels[model]),
    }
    return row | {"ratio": peer_seconds / seconds}


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.epochs")

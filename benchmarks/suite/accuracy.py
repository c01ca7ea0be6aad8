"""python -m benchmarks.suite.accuracy"""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
from cyclopts import Parameter

from benchmarks.compare.yardsticks import trees
from benchmarks.suite.records import record
from catalogue import cli
from catalogue.data.dataset import Dataset
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime.records import Json
from catalogue.train import train
from catalogue.training.recipes import Settings
from export import export
from export.request import Precision


def command(
    *models: str,
    data: cli.Data = DataOptions(),
    seeds: int = 3,
    folds: int | None = None,
    assignments: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    precision: tuple[Precision, ...] = (),
    keep: Path | None = None,
    csv: Path | None = None,
) -> None:
    """The mean score of plain train and export commands.

    Args:
        models: Builders' names, or forest for the tree ensemble.
        seeds: Runs of each model, from seed 42 on.
        folds: Test on each of this many folds in turn.
        assignments: NAME=VALUE for a builder's option.
        precision: Also export in this precision, and score the file; may be repeated.
        keep: A folder in which to keep the runs.
        csv: A file in which to record every run.
    """
    variants = [replace(data, fold=f"{fold + 1}/{folds}") for fold in range(folds)] if folds else [data]
    options, rows = cli.pairs(assignments, "--set"), []
    with tempfile.TemporaryDirectory() as scratch:
        for dataset in map(load, variants):
            for model, seed in itertools.product(models, range(Settings.seed, Settings.seed + seeds)):
                name = "-".join([model, *assignments, dataset.slug, str(seed)])
                found = _scores(model, dataset, options, seed, precision, Path(keep or scratch, name))
                about = {"data": dataset.name, "model": " ".join([model, *assignments]), "seed": seed}
                rows += [{**about, "fold": dataset.source and dataset.source.fold, **scores} for scores in found]
    record(rows, "benchmarks.suite.accuracy", csv)
    metric = dataset.decoder.metric.name
    figures = {f"val_{metric}": "mean", f"test_{metric}": ["mean", "sem", "count"], "bytes": "max"}
    print(pd.DataFrame(rows).groupby(["data", "model", "form"], sort=False).agg(figures).round(4).to_string())


def _scores(
    model: str, dataset: Dataset, options: dict[str, str], seed: int, precisions: tuple[str, ...], out: Path
) -> list[Json]:
    name = dataset.decoder.metric.name
    if model == "forest":
        found = {
            part: dataset.decoder.figures(one, dataset.labels(part)) for part, one in (trees(dataset) or {}).items()
        }
        forms: dict[str, Json] = {"scikit-learn": {f"{part}_{name}": one[name] for part, one in found.items()}}
    else:
        run = train(model, dataset, out=out, options=options, seed=seed)
        forms = {"keras": run.result}
        if precisions:  # every file counts, even one that export would reject
            forms |= {one["precision"]: one for one in export(run, precision=precisions, tolerance=100)["artifacts"]}
    keys = (f"val_{name}", f"test_{name}", "params", "bytes")
    return [
        {"form": form, **{key: one.get(key, float("nan")) for key in keys}}
        | {key: value for key, value in one.items() if key.startswith("test_") and key != "test_score"}
        for form, one in forms.items()
    ]


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.accuracy")

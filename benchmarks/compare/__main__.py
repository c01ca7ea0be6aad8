"""python -m benchmarks.compare"""

from pathlib import Path

from benchmarks.compare import compare
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.messages import duration, size
from catalogue.runtime.errors import WorkError, listed
from catalogue.runtime.records import Json
from catalogue.training.recipes import Recipe
from export.foreign.options import NOTHING_STATED, ModelFlags
from export.request import Precision


def command(
    *models: str,
    data: cli.Data = DataOptions(),
    out: Path | None = None,
    seeds: int = 3,
    recipe: Recipe = "tuned",
    epochs: int | None = None,
    vary: tuple[str, ...] = (),
    precision: tuple[Precision, ...] = (),
    max_size: str | None = None,
    max_ram: str | None = None,
    max_latency: str | None = None,
    device: str = "local",
    scheduler: str | None = None,
    jobs: int | None = None,
    stated: ModelFlags = NOTHING_STATED,
    common: cli.Common = cli.Common(),
) -> None:
    """Compare models on your data, and get the best one that fits your budget, ready to ship.

    Args:
        models: Builders' names (default: a set that suits the data), and .keras or .tflite files of your own.
        out: The folder for the report, the bundle and the runs (default: one under runs/).
        seeds: Trainings of each candidate.
        recipe: One recipe for all; under tuned, each builder has its own settings.
        epochs: One number of epochs for all (default: the recipe's).
        vary: NAME=A,B,C tries each value of lr, batch_size, epochs, augment, clipnorm, skip_below, recipe or a
            builder's option.
        precision: A precision to consider; may be repeated (default: all).
        max_size: The largest file, such as 32KB.
        max_ram: The most memory, such as 64KB.
        max_latency: The longest p95 latency, such as 2ms.
        device: Where to measure: local, micro or ssh://USER@HOST[:PORT].
        scheduler: The address of a Dask scheduler to train on.
        jobs: Trials at a time on this machine (default: one a core, as memory allows).
    """
    result = compare(
        *models,
        data=data,
        out=out,
        seeds=seeds,
        recipe=recipe,
        epochs=epochs,
        vary={name: values.split(",") for name, values in cli.pairs(vary, "--vary").items()},
        precision=precision,
        max_size=max_size,
        max_ram=max_ram,
        max_latency=max_latency,
        device=device,
        scheduler=scheduler,
        jobs=jobs,
        builders=common.builders,
        **vars(stated),
    )
    if common.json:
        cli.print_json(result)
    else:
        _print(result)
    if result["problem"]:
        raise WorkError(result["problem"])


def _print(json: Json) -> None:
    from benchmarks.compare.records import Comparison

    result = Comparison(**json)
    metric = result.measure
    print(
        f"{result.dataset} on {result.device}: {metric.title}; seeds: {result.seeds}, validation folds: {result.folds}"
    )
    rows = [
        [
            row["name"],
            row.get("precision") or "",
            row.get("status", "yardstick"),
            *(metric.show(row.get(f"{part}_{metric.name}")) for part in ("val", "test")),
            *(size(row.get(key)) for key in ("bytes", "ram_bytes")),
            duration((row.get("latency_us") or {}).get("p95")),
        ]
        for row in json["results"] + json["yardsticks"]
    ]
    cli.print_table(["Model", "Precision", "Status", "Validation", "Test", "Size", "Memory", "p95"], rows)
    for row in result.results:
        if row.status == "failed":
            print(f"{row.name} failed: {row.reason}")
    if chosen := result.recommended:
        figures = f"{size(chosen.bytes)}, {metric.show(chosen.test_score)} on test data"
        if result.untested_classes:
            figures += f", which has no {listed(result.untested_classes)}"
        print(f"\nRecommended: {chosen.path} ({figures})", chosen.why, *result.warnings, sep="\n")
        if tied := [one.name for one in result.comparisons if one.verdict == "can't be told apart"]:
            print(f"A paired test can't tell it from: {', '.join(tied)}.")
    print(f"Report: {result.report}")


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.compare")

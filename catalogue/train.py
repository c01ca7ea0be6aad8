"""python -m catalogue.train"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from catalogue import cli, registry
from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import listed
from catalogue.training.recipes import Settings

if TYPE_CHECKING:
    from catalogue.data.dataset import Dataset
    from catalogue.run import Run


def train(
    model: str,
    data: Dataset | DataOptions | Path | str | None = None,
    *,
    out: Path | str | None = None,
    options: Mapping[str, Any] | None = None,
    builders: Sequence[Path | str] = (),
    **settings: Any,
) -> Run:
    """Train a builder, go on with an interrupted run, or open a finished one.

    Args:
        model: A builder's name.
        data: A data set's name or path, a `DataOptions` or a `Dataset`.
        out: The run folder; by default `runs/MODEL-DATA`.
        options: The builder's options.
        builders: Files that register builders of your own.
        settings: Fields of `Settings`: seed, recipe, epochs, batch_size, lr and so on.
    """
    registry.load_files(builders)
    builder, chosen = registry.get(model), Settings(**settings)
    options = builder.options(options or {}, chosen.recipe)

    from catalogue.data.loading import load
    from catalogue.data.migration import stored_folds
    from catalogue.training.driver import train_run

    dataset = load(data).for_builder(builder)
    folder = Path(out or f"runs/{model}-{dataset.slug}")
    # Without its raw samples, which a large table would keep in memory.
    (dataset,) = stored_folds([folder], dataset) or [replace(dataset, raw=None)]
    return train_run(builder, options, dataset, chosen, folder)


def command(
    model: str,
    /,
    *,
    data: cli.Data = DataOptions(),
    out: Path | None = None,
    assignments: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
    settings: Annotated[
        Settings, Parameter(name="*", negative=None, negative_bool="no-", negative_none=())
    ] = Settings(),
    common: cli.Common = cli.Common(),
) -> None:
    """Train a model. Repeat the command to go on after an interruption, or to see the result again.

    Args:
        model: A builder's name; python -m catalogue lists them.
        out: The run folder (default: runs/MODEL-DATA).
        assignments: NAME=VALUE for one of the builder's options; may be repeated.
    """
    run = train(
        model, data, out=out, options=cli.pairs(assignments, "--set"), builders=common.builders, **vars(settings)
    )
    result = run.result
    from catalogue.training.diagnosis import diagnose

    for finding in diagnose(run):
        note(f"{finding.title}. {finding.evidence} {finding.advice}")
    if common.json:
        cli.print_json(result)
        return
    print(f"{model} on {result['dataset']}: {result['params']:,} parameters, fitted in {result['fit_seconds']:.1f} s")
    metric = run.decoder.metric
    lines = {}
    for title, part, more in zip(("Validation", "Test"), ("val", "test"), run.objective.headline(result), strict=True):
        score = f"{metric.show(result[f'{part}_score'])} of {result['samples'][part]:,}"
        lines[f"{title} {metric.title}"] = score + f" ({more})" * bool(more)
    lines |= {"Never tested": listed(run.untested), "Run folder": str(run.folder)}
    print(*(f"{title:<{max(map(len, lines))}}  {text}" for title, text in lines.items() if text), sep="\n")


if __name__ == "__main__":
    cli.run(command, "python -m catalogue.train")

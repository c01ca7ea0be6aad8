"""python -m benchmarks.compare"""

from pathlib import Path

from benchmarks.compare import compare
from catalogue import cli
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import WorkError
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
    max_flash: str | None = None,
    max_ram: str | None = None,
    max_latency: str | None = None,
    device: str = "local",
    clock: str | None = None,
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
        max_flash: On an emulated core, the most flash for code and constants, such as 256KB.
        max_ram: The most memory, such as 64KB; on an emulated core, with the stack.
        max_latency: The longest p95 latency, such as 2ms; on an emulated core, of its cycles at --clock.
        device: Where to measure: local, micro, cortex-m4 or cortex-m0plus (emulated), or ssh://USER@HOST[:PORT].
        clock: The clock of an emulated core, such as 80MHz (default: one that is usual for the core).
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
        max_flash=max_flash,
        max_ram=max_ram,
        max_latency=max_latency,
        device=device,
        clock=clock,
        scheduler=scheduler,
        jobs=jobs,
        builders=common.builders,
        **vars(stated),
    )
    if common.json:
        cli.print_json(result)
    else:
        from benchmarks.compare.summary import print_summary

        print_summary(result)
    if result["problem"]:
        raise WorkError(result["problem"])


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.compare")

"""python -m benchmarks.report"""

from collections.abc import Sequence
from pathlib import Path

from catalogue import cli


def report(run: Path | str, builders: Sequence[Path | str] = ()) -> Path:
    """Write `report.html` into a run folder, exporting the run first if need be."""
    from benchmarks.report.objectives import PROFILES
    from benchmarks.report.page import write_run
    from catalogue.run import Run
    from catalogue.runtime.errors import InputError, WorkError
    from export import export

    opened = Run.open(run)
    if not opened.has_data:
        raise InputError(f"{run} was exported without data, so there is nothing to report. Export it with --data.")
    exported = export(opened, builders=builders)
    if not exported["artifacts"]:
        raise WorkError(f"{run} can't be exported: {exported['rejected'][0]['reason']}")
    name = f"{opened.result['model']} in {exported['recommended']}"
    profile = PROFILES[opened.decoder.task](name, opened, Path(exported["bundle"]), exported["recommended"])
    write_run(opened.folder / "report.html", profile)
    return opened.folder / "report.html"


def command(run: Path, /, *, common: cli.Common = cli.Common()) -> None:
    """Write a page about one run: its curves, its mistakes and a diagnosis.

    Args:
        run: A folder made by python -m catalogue.train, or by python -m export from a model of your own.
    """
    page = report(run, common.builders)
    if common.json:
        from catalogue.run import Run

        cli.print_json({"report": str(page), "notes": Run.open(run).result["notes"]})
    else:
        print(page)


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.report")

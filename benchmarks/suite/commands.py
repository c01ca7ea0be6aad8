"""python -m benchmarks.suite.commands"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.suite.processes import timed
from benchmarks.suite.records import record
from benchmarks.suite.workloads import WORKLOADS
from catalogue import cli
from catalogue.files import cache_folder
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, suggest

EPOCHS = 2  # at every scale, so that the job grows with the data


def command(*workloads: str, scale: tuple[int, ...] = (1, 10), csv: Path | None = None) -> None:
    """The time and peak memory of each command as a whole process. Let nothing else run meanwhile.

    Args:
        workloads: Some of mnist, mnist-cnn, photos, table, recordings, nodes and graphs (default: all).
        scale: A multiple of the usual size; may be repeated.
        csv: A file in which to record the figures.
    """
    for name in set(workloads) - set(WORKLOADS):
        raise InputError(f"There is no workload {name!r}. {suggest(name, WORKLOADS)}")
    imports = timed("-c", "import gc, os; gc.disable(); import tensorflow, keras; os._exit(0)")
    rows = [{"workload": "none", "scale": 1, "step": "import TensorFlow", **imports}]
    for name in workloads or WORKLOADS:
        for times in scale:
            with tempfile.TemporaryDirectory() as scratch:
                for row in _steps(name, times, Path(scratch)):
                    note(f"{name} x {times}, {row['step']}: {row['seconds']:.1f} s, {row['peak_mb']} MB")
                    rows.append({"workload": name, "scale": times, **row})
    record(rows, "benchmarks.suite.commands", csv)
    table = pd.DataFrame(rows).pivot_table(["seconds", "peak_mb"], ["workload", "step"], "scale", sort=False)
    print(table.round(1).to_string())


def _steps(name: str, scale: int, folder: Path) -> Iterator[dict[str, Any]]:
    workload, run = WORKLOADS[name], folder / "run"
    (folder / "data").mkdir()
    written = workload.write(folder / "data", scale)
    cache = str(folder / "cache" if isinstance(written.data, Path) else cache_folder())
    training = (workload.model, "--data", written.data, *workload.options, "--epochs", EPOCHS)
    steps = {
        "train": ("-m", "catalogue.train", *training, "--out", run),
        "export": ("-m", "export", run),
        "benchmarks": ("-m", "benchmarks", run),
        "predict.py": (run / "bundle" / "predict.py", written.inputs),
        "report": ("-m", "benchmarks.report", run),
        "compare": ("-m", "benchmarks.compare", *training, "--seeds", 2, "--out", folder / "compared"),
    }
    for step, arguments in steps.items():
        figures = timed(*arguments, CATALOGUE_CACHE=cache)
        yield {"step": step, **figures, "fit_seconds": Run.open(run).result["fit_seconds"] if step == "train" else None}


if __name__ == "__main__":
    cli.run(command, "python -m benchmarks.suite.commands")

"""The comparison, from its options to its folder. Light to import, for --help."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import expand
from catalogue import registry
from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import Json
from catalogue.training.recipes import Settings
from export.foreign.options import ModelOptions, is_model_file
from export.request import Request

if TYPE_CHECKING:
    from catalogue.data.dataset import Dataset


def compare(
    *models: str | Path,
    data: Dataset | DataOptions | Path | str | None = None,
    out: Path | str | None = None,
    seeds: int = 3,
    recipe: Any = "tuned",
    epochs: int | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    precision: Sequence[Any] = (),
    max_size: str | None = None,
    max_flash: str | None = None,
    max_ram: str | None = None,
    max_latency: str | None = None,
    device: str = "local",
    clock: str | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    builders: Sequence[Path | str] = (),
    **stated: Any,
) -> Json:
    """Train, export and measure candidates under equal conditions, and recommend one file.

    The arguments are the options of `python -m benchmarks.compare`, and the result is what its --json prints.
    A model is a builder's name, or a `.keras` or `.tflite` file, for which `stated` has fields of `ModelOptions`.
    """
    from benchmarks.devices import open_device

    if not all(isinstance(model, str | Path) for model in models):
        raise InputError('Give each model as an argument of its own, as in compare("mlp", "cnn").')
    files = list(dict.fromkeys(str(model) for model in models if is_model_file(model)))
    names, options = [str(model) for model in models if str(model) not in files], ModelOptions(**stated)
    if not files:
        options.refuse("none is named")
    elif not isinstance(data, str | Path) and getattr(data, "data", data) is None:
        raise InputError(f"Name the data on which to compare {files[0]} with --data.")
    registry.load_files(builders)
    budget, board, vary = (
        Budget.parse(max_size, max_ram, max_latency, max_flash),
        open_device(device, clock),
        vary or {},
    )
    settings = {"recipe": recipe, "epochs": epochs}
    Settings(**settings), Request(tuple(precision))  # they check their values
    if not 1 <= seeds <= 100 or (jobs is not None and jobs < 1):
        raise InputError("--seeds must be from 1 to 100, and --jobs 1 or more.")
    budget.check(board)
    if names:
        expand(names, vary)  # a misspelt name should not wait for the data

    from benchmarks.compare import foreign, results
    from benchmarks.compare.executors import Cluster, Executor
    from benchmarks.compare.experiment import Experiment, folds_of
    from catalogue.data.loading import load
    from catalogue.data.migration import stored_folds
    from catalogue.files import claimed, read_json
    from export.foreign.importing import digest, identity

    dataset = load(data)
    stored = stored_folds(sorted(Path(out).glob("trials/*-seed*")), dataset) if out else []
    dataset = stored[0] if stored else dataset
    if stored and out and not names:  # the default candidates have changed since format 1
        names = [name.split()[0] for name in read_json(Path(out, "comparison.json")).get("candidates", ())]
    candidates = expand(names or dataset.kind.candidates(dataset.samples.shape), vary)
    for candidate in candidates:
        dataset.for_builder(registry.get(candidate.model))
    sources = {f"{Path(file).stem}_{n}.py": Path(file).read_text(encoding="utf-8") for n, file in enumerate(builders)}
    request = {
        "candidates": [candidate.name for candidate in candidates],
        "data": dataset.fingerprint,
        "seeds": seeds,
        **settings,
        "precision": sorted(precision),
        "budget": budget.as_request(),
        "device": device,
        **({"clock_hz": board.clock_hz} if board.clock_hz else {}),
        "builders": digest(sources),
        **({"files": {file: digest(identity(Path(file), options, ())) for file in files}} if files else {}),
    }
    folder = Path(out or f"runs/compare-{dataset.slug}-{digest(request)[:6]}")
    with (
        claimed(folder, request, "comparison.json"),
        tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as scratch,
    ):
        if finished := results.finished(folder):
            note(f"{folder} is finished already.")
            return finished.as_json()
        board.check()
        with closing(Cluster(scheduler) if scheduler else Executor(jobs)) as executor:
            experiment = Experiment(
                stored or folds_of(dataset),
                seeds,
                settings,
                tuple(precision),
                sources,
                board,
                budget,
                executor,
                folder,
                Path(scratch),
            )
            ready = [foreign.prepare(file, options, experiment, builders) for file in files]
            return results.produce(experiment, candidates, "width" not in vary, builders, ready).as_json()

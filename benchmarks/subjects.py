"""From the paths that a user names to files, each with the samples to measure it on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from benchmarks.devices import Job
from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows, Samples
from catalogue.runtime.scores import accuracy
from export import bundle

if TYPE_CHECKING:
    from catalogue.data.dataset import Dataset

PIXEL_RANGES = ((0, 255), (0, 1), (-1, 1))


class Subject(NamedTuple):
    job: Job
    dataset: str | None


def find(paths: list[Path], options: DataOptions) -> list[Subject]:
    if options.data is None:
        options.allow("no data: name it with --data")

    @cache
    def plain_data() -> Dataset:
        from catalogue.data.loading import load

        return load(options)

    @cache
    def own_samples(folder: Path) -> tuple[Samples, str] | None:
        return _bundle_samples(folder, options)

    files = dict.fromkeys(file for path in paths for file in _files(path))
    return [_subject(file, own_samples(file.parent), plain_data if options.data else None) for file in files]


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} does not exist. Give a run folder, a bundle or a .tflite file.")
    bundles = (
        [path] if (path / "bundle.json").exists() else sorted(one.parent for one in path.glob("bundle*/bundle.json"))
    )
    if not bundles:
        raise InputError(f"{Run.open(path).folder} has no .tflite files yet. Make them with: python -m export {path}")
    return [Path(artifact["path"]) for folder in bundles for artifact in bundle.result(folder)["artifacts"]]


def _subject(file: Path, own: tuple[Samples, str] | None, plain_data: Callable[[], Dataset] | None) -> Subject:
    if own and (file.name.startswith("model-") or plain_data is None):
        return Subject(Job(file, own[0], Bundle(file.parent).manifest["encoder"]), own[1])
    model = Model(file)
    if plain_data is None:
        note(f"{file} comes without samples, so it is timed on noise. For its accuracy, add --data.")
        return Subject(Job(file, made_up(model, pixels=False)), None)
    return Subject(Job(file, _foreign_samples(model, plain_data())), plain_data().name)


def _bundle_samples(folder: Path, options: DataOptions) -> tuple[Samples, str] | None:
    """Test samples for the files of one of our bundles, encoded as they expect."""
    if not (folder / "bundle.json").exists():
        return None
    manifest = Bundle(folder).manifest
    run = Run.open(folder.resolve().parent) if bundle.predictions_path(folder.resolve()).exists() else None
    if options.data and not (run and _is_own_data(run, options)):
        return _encoded_for(manifest, options)
    if (folder / "test_samples.npz").exists():
        return Samples.load(folder / "test_samples.npz"), manifest["dataset"]
    if run:
        return run.samples("test"), manifest["dataset"]
    return None


def _is_own_data(run: Run, options: DataOptions) -> bool:
    """Split anew, say without its --fold, a run's own data would put training samples in the test part."""
    source = (run.record["data"]["source"] or {}).get("data")
    if own := source is not None and Path(source).resolve() == Path(str(options.data)).resolve():
        note(f"{run.folder} was trained on {options.data}, so it is scored on the test samples that it kept.")
    return own


def _encoded_for(manifest: dict[str, Any], options: DataOptions) -> tuple[Samples, str]:
    from catalogue.data.loading import load, name_of

    own_split = {key: value for key, value in manifest.get("split", {}).items() if value and not getattr(options, key)}
    if own_split and name_of(Path(str(options.data))) == manifest["dataset"]:
        note(f"The model was trained on {manifest['dataset']}, so that is split as it was then: {own_split}.")
        options = replace(options, **own_split)
    dataset = load(options, manifest["encoder"])
    dataset = dataset.without_edges() if manifest["encoder"].get("edges") is False else dataset
    known = {name.casefold(): index for index, name in enumerate(manifest["classes"])}
    if unknown := [name for name in dataset.classes if name.casefold() not in known]:
        raise InputError(f"{dataset.name} has classes that the model lacks: {listed(unknown)}. Use matching data.")
    test = dataset.samples.take(dataset.splits["test"])
    test.arrays["labels"] = np.array([known[name.casefold()] for name in dataset.classes])[test.labels]
    return test, dataset.name


def _foreign_samples(model: Model, dataset: Dataset) -> Samples:
    """Someone else's file doesn't say how it wants pixels scaled, so validation samples decide."""
    outputs = model.output["shape"][-1]
    if max(outputs, 2) != len(dataset.classes):
        raise InputError(f"{model.path} has {outputs} outputs, but {dataset.name} has {len(dataset.classes)} classes.")
    test = dataset.samples.take(dataset.splits["test"])
    if dataset.kind.name != "images":
        return test

    def scaled(samples: Samples, low: int, high: int) -> Rows:
        return Rows(x=samples.arrays["x"] * np.float32((high - low) / 255) + low, labels=samples.labels)

    val = dataset.samples.take(np.random.default_rng(0).permutation(dataset.splits["val"])[:1000])
    low, high = max(PIXEL_RANGES, key=lambda span: accuracy(model.predict(scaled(val, *span)), val.labels))
    note(f"{model.path} gets pixels from {low} to {high}, the range that scores best on validation data.")
    return scaled(test, low, high)

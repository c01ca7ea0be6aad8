"""From the paths that a user names to files, each with the samples to measure it on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.devices import Job
from benchmarks.foreign_files import ForeignFiles, ModelFile, scored_file
from catalogue.data import loading
from catalogue.data.options import DataOptions
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from catalogue.runtime.records import verified
from catalogue.runtime.samples import Samples
from export import bundle
from export.foreign.options import is_keras, is_model_file
from export.manifest import Artifact, Manifest

if TYPE_CHECKING:
    from catalogue.data.unseen import Part

REMEDY = "Export or copy the bundle again."


def find(paths: list[Path], foreign: ForeignFiles, target: str) -> tuple[list[ModelFile], dict[Path, WorkError]]:
    """The files to measure; and those of other people that can't be, with the reason."""
    options, part = foreign.data, foreign.part
    if options.data is None:
        options.allow("no data: name it with --data", *["image_size"] * any(map(is_keras, paths)))
        if part != "test":
            raise InputError("--part all needs --data: samples that the model has never seen.")
    if not [path for path in paths if is_model_file(path)]:
        foreign.stated.refuse("none is named")

    @cache
    def manifest_in(folder: Path) -> Manifest | None:
        return Manifest.read(folder / "bundle.json", REMEDY) if (folder / "bundle.json").exists() else None

    @cache
    def own_samples(folder: Path) -> tuple[Samples, str] | None:
        manifest = manifest_in(folder)
        assert manifest
        say(*(manifest.origin.notes if manifest.origin else []))
        if folder not in exported:
            return _bundle_samples(folder, manifest, options, part)
        if part == "test":
            return _bundle_samples(folder, manifest, DataOptions(), part)
        return _every_sample(manifest, options)

    files, failures = [], dict[Path, WorkError]()

    @contextmanager
    def skipping(path: Path) -> Iterator[None]:
        try:
            yield
        except WorkError as error:
            failures[path] = error

    named, exported = [], set()
    for path in paths:
        if is_keras(path) and path.is_file():
            with skipping(path):
                exported.add(folder := foreign.exported(path, target))
                named += _files(folder)
        else:
            named += _files(path)
    for file in dict.fromkeys(named):
        manifest = manifest_in(file.parent)
        if manifest and (artifact := next((one for one in manifest.artifacts if one.file == file.name), None)):
            verified(file, artifact.sha256, REMEDY)
            files.append(_own(file, manifest, artifact, own_samples(file.parent)))
            continue
        if options.data:
            foreign.split_data  # noqa: B018 (bad data is no fault of this file's)
        with skipping(file):
            files.append(foreign.tried_out(file))
    return files, failures


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} does not exist. Give a run folder, a bundle, or a .keras or .tflite file.")
    bundles = (
        [path] if (path / "bundle.json").exists() else sorted(one.parent for one in path.glob("bundle*/bundle.json"))
    )
    if not bundles:
        raise InputError(f"{Run.open(path).folder} has no .tflite files yet. Make them with: python -m export {path}")
    return [folder / artifact.file for folder in bundles for artifact in Manifest.open(folder).artifacts]


def _own(file: Path, manifest: Manifest, artifact: Artifact, found: tuple[Samples, str] | None) -> ModelFile:
    decoder = manifest.decoder_of(artifact.precision)
    if found is None:
        say(
            f"{file.parent} comes without samples, so it is timed on noise. For its {decoder.metric.title}, add --data."
        )
        noise = made_up(Model(file, adapter=manifest.adapter), pixels=False, shape=manifest.shape)
        return ModelFile(Job(file, noise, decoder, None, manifest.adapter), val_score=artifact.val_score)
    samples, name = found
    return scored_file(
        Job(file, samples, decoder, manifest.encoder.record(), manifest.adapter), name, artifact.val_score
    )


def _every_sample(manifest: Manifest, options: DataOptions) -> tuple[Samples, str]:
    """Of the data that a Keras model was just exported with."""
    raw = loading.read(options, manifest.encoder)
    samples = raw.encode(manifest.encoder)
    samples.arrays["labels"] = raw.labels.matched(manifest.decoder, raw.name)
    return samples.take(np.flatnonzero(raw.labels.known)), raw.name


def _bundle_samples(folder: Path, manifest: Manifest, options: DataOptions, part: Part) -> tuple[Samples, str] | None:
    """Test samples for the files of one of our bundles, encoded as they expect; and the name of their data."""
    run = Run.open(folder.resolve().parent) if bundle.predictions_path(folder.resolve()).exists() else None
    if manifest.keras.val_score is None:
        if options.data:
            raise InputError(f"{folder} was exported without data. To score it, name the model's own file.")
        return None
    if options.data:
        from benchmarks.rescoring import held_out

        samples, name = held_out(folder, manifest, run, options, part)
    elif (folder / "test_samples.npz").exists():
        samples, name = Samples.load(folder / "test_samples.npz"), manifest.dataset
    elif run:
        samples, name = run.samples("test"), manifest.dataset
    else:
        return None
    if not options.data:
        say(*manifest.data_notes)
    return samples, name

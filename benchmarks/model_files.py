"""From the paths that a user names to files, each with the samples to measure it on."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.devices import Job
from catalogue import objectives
from catalogue.data.options import DataOptions
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from catalogue.runtime.records import verified
from catalogue.runtime.samples import Samples
from export import bundle
from export.manifest import Artifact, Manifest

if TYPE_CHECKING:
    from benchmarks.foreign.data import Offer
    from catalogue.data.unseen import Part

REMEDY = "Export or copy the bundle again."


class ModelFile(NamedTuple):
    job: Job
    dataset: str | None = None
    val_score: float | None = None
    untested_classes: list[str] = []


def find(paths: list[Path], options: DataOptions, part: Part) -> tuple[list[ModelFile], dict[Path, WorkError]]:
    """The files to measure; and those of other people that can't be, with the reason."""
    if options.data is None:
        options.allow("no data: name it with --data")
        if part != "test":
            raise InputError("--part all needs --data: samples that the model has never seen.")

    @cache
    def offer(side: int | None) -> Offer | None:
        if options.data is None:
            return None
        from benchmarks.foreign.data import Offer

        return Offer.read(options, part, side)

    @cache
    def manifest_in(folder: Path) -> Manifest | None:
        return Manifest.read(folder / "bundle.json", REMEDY) if (folder / "bundle.json").exists() else None

    @cache
    def own_samples(folder: Path) -> tuple[Samples, str] | None:
        return _bundle_samples(folder, Manifest.read(folder / "bundle.json", REMEDY), options, part)

    files, failures = [], {}
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        manifest = manifest_in(file.parent)
        if manifest and (artifact := next((one for one in manifest.artifacts if one.file == file.name), None)):
            verified(file, artifact.sha256, REMEDY)
            files.append(_own(file, manifest, artifact, own_samples(file.parent)))
            continue
        from benchmarks.foreign.trial import image_side, try_out

        side = None
        with suppress(InputError):  # trying it out names the damage
            side = image_side(file)
        data = offer(side)
        try:
            files.append(ModelFile(*try_out(file, data)))
        except WorkError as error:
            failures[file] = error
    return files, failures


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
    return [folder / artifact.file for folder in bundles for artifact in Manifest.open(folder).artifacts]


def _own(file: Path, manifest: Manifest, artifact: Artifact, found: tuple[Samples, str] | None) -> ModelFile:
    decoder = artifact.decoder or manifest.decoder
    if found is None:
        say(
            f"{file.parent} comes without samples, so it is timed on noise. For its {decoder.metric.title}, add --data."
        )
        return ModelFile(Job(file, made_up(Model(file), pixels=False), decoder), val_score=artifact.val_score)
    samples, name = found
    untested = objectives.fitted(decoder).untested(samples.labels)
    say(*objectives.coverage(decoder.names, untested))
    return ModelFile(Job(file, samples, decoder, manifest.encoder.record()), name, artifact.val_score, untested)


def _bundle_samples(folder: Path, manifest: Manifest, options: DataOptions, part: Part) -> tuple[Samples, str] | None:
    """Test samples for the files of one of our bundles, encoded as they expect; and the name of their data."""
    run = Run.open(folder.resolve().parent) if bundle.predictions_path(folder.resolve()).exists() else None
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

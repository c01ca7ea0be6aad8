"""From the paths that a user names to files, each with the samples to measure it on."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from benchmarks.devices import Job
from catalogue.data.options import DataOptions
from catalogue.run import Run
from catalogue.runtime import scores
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from catalogue.runtime.records import verified
from catalogue.runtime.samples import Samples
from export import bundle

if TYPE_CHECKING:
    from benchmarks.foreign.data import Offer
    from catalogue.data.unseen import Part


class Subject(NamedTuple):
    job: Job
    dataset: str | None = None
    val_accuracy: float | None = None
    untested_classes: list[str] = []


def find(paths: list[Path], options: DataOptions, part: Part) -> tuple[list[Subject], dict[Path, WorkError]]:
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
    def own_samples(folder: Path) -> tuple[Samples, str] | None:
        return _bundle_samples(folder, options, part)

    subjects, failures = [], {}
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        manifest = Bundle(file.parent).manifest if (file.parent / "bundle.json").exists() else {"artifacts": []}
        if artifact := next((one for one in manifest["artifacts"] if one["file"] == file.name), None):
            verified(file, artifact["sha256"], "Export or copy the bundle again.")
            subjects.append(_own(file, manifest, artifact["val_accuracy"], own_samples(file.parent)))
            continue
        from benchmarks.foreign.trial import image_side, try_out

        side = None
        with suppress(InputError):  # trying it out names the damage
            side = image_side(file)
        data = offer(side)
        try:
            subjects.append(Subject(*try_out(file, data)))
        except WorkError as error:
            failures[file] = error
    return subjects, failures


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


def _own(file: Path, manifest: dict[str, Any], val_accuracy: float, found: tuple[Samples, str] | None) -> Subject:
    if found is None:
        say(f"{file.parent} comes without samples, so it is timed on noise. For its accuracy, add --data.")
        return Subject(Job(file, made_up(Model(file), pixels=False)), val_accuracy=val_accuracy)
    samples, name = found
    untested = scores.untested(manifest["classes"], samples.labels)
    say(*scores.coverage(manifest["classes"], untested))
    return Subject(Job(file, samples, manifest["encoder"]), name, val_accuracy, untested)


def _bundle_samples(folder: Path, options: DataOptions, part: Part) -> tuple[Samples, str] | None:
    """Test samples for the files of one of our bundles, encoded as they expect; and the name of their data."""
    manifest = Bundle(folder).manifest
    run = Run.open(folder.resolve().parent) if bundle.predictions_path(folder.resolve()).exists() else None
    if options.data:
        from benchmarks.rescoring import held_out

        samples, name = held_out(folder, manifest, run, options, part)
    elif (folder / "test_samples.npz").exists():
        samples, name = Samples.load(folder / "test_samples.npz"), manifest["dataset"]
    elif run:
        samples, name = run.samples("test"), manifest["dataset"]
    else:
        return None
    if not options.data:
        say(*manifest.get("data_notes", ()))
    return samples, name

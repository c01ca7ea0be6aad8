"""The folder that a user copies to a device. It holds none of their samples unless they ask."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catalogue import runtime
from catalogue.data.options import DataOptions
from catalogue.files import atomic
from catalogue.run import OptionalScores, Run
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from export import requirements
from export.checks import Checked, recommend
from export.manifest import Manifest, Rejection
from export.rendering import render
from export.request import Request

SCRIPTS = {
    "predict.py": {"module": "bundle", "purpose": "Predict from raw files with the model in this folder"},
    "benchmark.py": {"module": "benchmark", "purpose": "Measure the files in this folder on this machine"},
}


def file_name(precision: str) -> str:
    return f"model-{precision}.tflite"


def copy_runtime(folder: Path) -> None:
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))


def write(
    folder: Path, run: Run, request: Request, files: list[Checked], rejected: list[Rejection], notes: list[str]
) -> None:
    """Add everything else to a folder that has the checked files."""
    data, result, artifacts = run.record.data, run.record.result, [one.artifact for one in files]
    inputs = made_up(Model(folder / artifacts[0].file, adapter=run.adapter), run.kind.pixels, shape=data.shape)
    inputs.save(folder / "self_test.npz")
    for artifact in artifacts:
        artifact.self_test = (
            Model(folder / artifact.file, adapter=run.adapter).predict(inputs).astype(float).round(5).tolist()
        )
    encoder, withheld = run.kind.for_bundle(data.encoder)
    manifest = Manifest(
        model=result.model,
        dataset=data.name,
        samples=result.samples,
        kind=data.kind,
        shape=data.shape,
        encoder=encoder,
        decoder=data.decoder,
        origin=run.record.origin,
        adapter=run.adapter,
        keras=OptionalScores(**result.as_json("model", "samples", "params", "baseline_score")),
        baseline_score=result.baseline_score,
        target=request.target,
        name=request.name,
        recommended=recommend(files, run, request.runtime.preferred),
        artifacts=artifacts,
        rejected=rejected,
        notes=list(dict.fromkeys(notes)),
        data_notes=[*data.notes, *withheld],
        untested_classes=run.untested,
        cutoffs=data.cutoffs,
        split=replace(data.source or DataOptions(), data=None),
        versions=run.record.versions,
    )
    manifest.write(folder / "bundle.json")
    if request.with_samples and run.has_data:
        run.samples("test").compact().save(folder / "test_samples.npz")
    copy_runtime(folder)
    texts = {
        **{name: render("script.py.j2", **script) for name, script in SCRIPTS.items()},
        "README.md": render("README.md.j2", **dict(manifest)),
        "labels.txt": "".join(f"{' '.join(name.split())}\n" for name in run.decoder.names),
        "requirements.txt": requirements.text(encoder.packages),
    }
    for name, text in texts.items():
        if text:
            (folder / name).write_text(text, encoding="utf-8")
    request.runtime.package(folder, manifest)


def write_predictions(run: Run, request: Request, files: list[Checked]) -> None:
    """Kept beside the bundle, not in it: these say something about each of the user's samples."""
    arrays: dict[str, Any] = {
        f"{one.artifact.precision}/{part}": run.decoder.predict(outputs)
        for one in files
        for part, outputs in one.outputs.items()
    }
    with atomic(predictions_path(run.folder / request.folder_name)) as draft:
        np.savez_compressed(draft, **arrays)


def predictions_path(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.predictions.npz")


def predictions(bundle: Path) -> dict[str, np.ndarray]:
    """What each of a bundle's files predicted for each sample, under names such as "int8/val"."""
    path = predictions_path(bundle)
    with reading(path, f"Delete {bundle} and export again."), np.load(path, allow_pickle=False) as file:
        return dict(file)


def reopen(folder: Path) -> Manifest:
    """The manifest of a bundle that is about to be handed over again, and so needs its scripts too."""
    for name in SCRIPTS:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing. Delete {folder} and export again.")
    return Manifest.open(folder)

"""The folder that a user copies to a device. It holds none of their samples unless they ask."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from catalogue import messages, runtime
from catalogue.data import personal
from catalogue.files import atomic, write_json
from catalogue.run import Run
from catalogue.runtime.bundle import FORMAT
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.records import checksum, stored, verified
from catalogue.runtime.scores import coverage
from export import firmware, requirements
from export.checks import Artifact
from export.request import Request

TEMPLATES = Path(__file__).parent / "templates"
SCRIPTS = {
    "predict.py": {"module": "bundle", "purpose": "Classify raw files with the model in this folder"},
    "benchmark.py": {"module": "benchmark", "purpose": "Measure the files in this folder on this machine"},
}
SPLIT_OPTIONS = (
    "label",
    "time",
    "window",
    "fold",
    "group",
    "recording",
    "ignore",
    "max_gap",
    "sheet",
)  # to read data again


def file_name(precision: str) -> str:
    return f"model-{precision}.tflite"


def templates() -> jinja2.Environment:
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True)
    pages.filters |= {"percent": messages.percent, "size": messages.size, "literal": _markdown_literal}
    pages.filters["text"] = _markdown_text
    return pages


def copy_runtime(folder: Path) -> None:
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))


def write(
    folder: Path,
    run: Run,
    request: Request,
    artifacts: list[Artifact],
    rejected: list[dict[str, str]],
    recommended: str,
    notes: list[str],
) -> None:
    """Add everything else to a folder that has the checked files."""
    data, trained = run.record["data"], run.result
    inputs = made_up(Model(artifacts[0].path), pixels=data["kind"] == "images")
    inputs.save(folder / "self_test.npz")
    encoder, withheld = personal.withhold(data["encoder"])
    manifest = {
        "format": FORMAT,
        **{key: trained[key] for key in ("model", "dataset", "classes", "samples", "majority_accuracy")},
        **{key: data[key] for key in ("kind", "shape")},
        "encoder": encoder,
        "keras": {key: trained[key] for key in ("val_accuracy", "test_accuracy")},
        "target": request.target,
        "recommended": recommended,
        "artifacts": [
            {
                **one.figures,
                "file": one.path.name,
                "sha256": checksum(one.path),
                "self_test": Model(one.path).predict(inputs).astype(float).round(5).tolist(),
            }
            for one in artifacts
        ],
        "rejected": rejected,
        "notes": list(dict.fromkeys(notes)),
        "data_notes": [*run.public_notes, *withheld],
        "untested_classes": trained["untested_classes"],
        "cutoffs": data.get("cutoffs"),
        "split": {key: value for key, value in (data["source"] or {}).items() if key in SPLIT_OPTIONS},
        "versions": run.record["versions"],
    }
    write_json(folder / "bundle.json", manifest)
    if request.with_samples:
        run.samples("test").compact().save(folder / "test_samples.npz")
    copy_runtime(folder)
    pages = templates()
    texts = {
        **{name: pages.get_template("script.py.j2").render(script) for name, script in SCRIPTS.items()},
        "README.md": pages.get_template("README.md.j2").render(manifest),
        "labels.txt": "".join(f"{' '.join(name.split())}\n" for name in run.classes),
        "requirements.txt": requirements.text(data["encoder"]["format"]),
    }
    if request.target == "micro":
        for one in artifacts:
            firmware.write(folder / "firmware" / one.figures["precision"], pages, manifest, one.path)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    # Kept beside the bundle, not in it: these say something about each of the user's samples.
    arrays: dict[str, Any] = {
        f"{one.figures['precision']}/{part}": classes.astype(np.int16)
        for one in artifacts
        for part, classes in one.predictions.items()
    }
    with atomic(predictions_path(run.folder / request.folder_name)) as draft:
        np.savez_compressed(draft, **arrays)


def predictions_path(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.predictions.npz")


def predictions(bundle: Path) -> dict[str, np.ndarray]:
    """The class that each of a bundle's files gave each sample, under names such as "int8/val"."""
    path = predictions_path(bundle)
    with reading(path, f"Delete {bundle} and export again."), np.load(path, allow_pickle=False) as file:
        return dict(file)


def _markdown_literal(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _markdown_text(text: str) -> str:
    """A sentence that may quote the user's names, with nothing in it that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", " ".join(text.split()))


def reopen(folder: Path) -> dict[str, Any]:
    """The `result` of a bundle that is about to be handed over again, and so needs its scripts too."""
    for name in SCRIPTS:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing. Delete {folder} and export again.")
    return result(folder)


def result(folder: Path) -> dict[str, Any]:
    """What `export --json` prints of a bundle, once its files have proved whole."""
    remedy = f"Delete {folder} and export again."
    with stored(folder / "bundle.json", FORMAT, remedy) as manifest:
        artifacts = []
        for artifact in manifest["artifacts"]:
            path = verified(folder / Path(artifact["file"]).name, artifact["sha256"], remedy)
            figures = {key: value for key, value in artifact.items() if key not in ("file", "sha256", "self_test")}
            artifacts.append({**figures, "path": str(path)})
        keys = ("model", "dataset", "target", "keras", "rejected", "recommended", "notes")
        found = {"bundle": str(folder), "artifacts": artifacts, **{key: manifest[key] for key in keys}}
        untested = manifest.get("untested_classes", [])
        notes = [*manifest.get("data_notes", []), *coverage(manifest["classes"], untested), *found["notes"]]
        return found | {"notes": notes, "untested_classes": untested}

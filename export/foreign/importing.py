"""Someone else's model -> a run without a training section, which then goes wherever a run goes."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from catalogue import evaluation
from catalogue.data import loading
from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.files import claimed
from catalogue.messages import note
from catalogue.run import Origin, Run
from catalogue.runtime.adapter import Adapter
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import Json, checksum
from export.foreign.label_files import output_hints
from export.foreign.model import ForeignModel
from export.foreign.options import ModelOptions, is_keras
from export.foreign.search import MAY_HAVE_SEEN, Search
from export.foreign.without_data import made_up_data

REQUEST = "import.json"


def identity(path: Path, options: ModelOptions, builders: Sequence[Path | str]) -> Json:
    """Whatever could change the run of this file, but for the data."""
    for file in map(Path, builders):
        if not file.is_file():
            raise InputError(f"--builders takes a Python file, which {file} is not.")
    rest = [output_hints(path, path.name, options), [checksum(Path(file)) for file in builders]]
    return {"model": checksum(path)[:16], **asdict(options), "name, labels and builders": digest(rest)}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def import_model(
    path: Path,
    data: Dataset | DataOptions | Path | str | None,
    out: Path | None,
    options: ModelOptions,
    builders: Sequence[Path | str] = (),
) -> Run:
    """Make the run, or open the one that the same file, data and options made."""
    source = data if isinstance(data, Dataset) else DataOptions.of(data)
    if isinstance(source, DataOptions) and source.data is None:
        source.allow("no data: name it with --data", "image_size")
        slug, about = "no-data", digest(asdict(source))
    else:
        source = loading.load(source)
        slug, about = source.slug, source.fingerprint
    request = {**identity(path, options, builders), "data": about}
    folder = out or Path("runs", re.sub(r"[^\w.-]+", "_", f"{path.stem}-{slug}-{digest(request)[:6]}"))
    if folder.resolve() in path.resolve().parents:
        raise InputError(f"{folder} holds {path.name} itself. Give --out a new or empty folder.")
    if folder.is_file() or any(folder.glob("[!.]*")):  # a folder is claimed only once the options have proved right
        with claimed(folder, request, REQUEST):
            if (folder / "run.json").exists():
                return Run.open(folder)

    note(f"Trying out {path}.")
    with closing(ForeignModel(path, path.name, builders)) as model:
        if isinstance(source, Dataset):
            dataset, adapter, notes = _matched(model, source, options)
        else:
            dataset, adapter, notes = made_up_data(model, source, options)
        about_it, around = model.interface, None if is_keras(path) else adapter
        if is_keras(path) and dataset.raw and adapter.feed and not dataset.kind.pixels:
            outer = model.outer_feed(adapter.feed, dataset.samples.shape)
            around = Adapter(outer) if outer else None
        origin = Origin(
            file=path.name,
            sha256=checksum(path),
            precision=about_it.precision,
            adapter=adapter,
            around=around,
            notes=notes,
        )
        network = evaluation.Network(path.stem, about_it.params, about_it.layers, lambda to: shutil.copyfile(path, to))

        def predict(indices: np.ndarray) -> np.ndarray:
            return model.predict(dataset.samples.take(indices), adapter)[0]

        with claimed(folder, request, REQUEST):
            return evaluation.store(folder, network, dataset, predict, origin=origin)


def _matched(model: ForeignModel, dataset: Dataset, options: ModelOptions) -> tuple[Dataset, Adapter, list[str]]:
    """The data set as the model takes it, with the same split."""
    if dataset.raw is None:
        raise InputError(f"{model.path} needs the raw samples of {dataset.name}. Give its path, and a new folder.")
    if is_keras(model.path) and not dataset.kind.stacks:
        raise InputError(f"A Keras model for {dataset.kind.name} must come from a builder: see --builders.")
    parts = {part: indices[indices < len(dataset.raw.labels)] for part, indices in dataset.splits.items()}
    found = Search(model, dataset.raw, parts, options).run()
    matched = replace(dataset, samples=found.samples, splits=parts, encoder=found.encoder, decoder=found.decoder)
    return matched, found.adapter, [*found.notes, MAY_HAVE_SEEN.format(model.name)]

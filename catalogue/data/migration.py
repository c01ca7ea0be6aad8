"""The split of a format 1 run, which was dealt at random. It is found again from the samples that the run kept."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.splits import given_parts
from catalogue.files import read_json
from catalogue.run import Run, RunRecord
from catalogue.runtime.errors import InputError
from catalogue.runtime.records import TooNew, current_format
from catalogue.runtime.samples import Graphs, Nodes, Samples


def as_trained(run: Run, raw: RawData) -> Dataset | None:
    """The data set that the run had, if `raw` is still that data."""
    data, stored_run = run.record.data, read_json(run.folder / "run.json")
    encoder, about = data.encoder, [stored_run["result"]["classes"], stored_run["data"]["encoder"]]
    if raw.labels.names != data.decoder.names or raw.fit(np.arange(len(raw.labels))[:64]).format != encoder.format:
        return None
    try:
        samples = raw.encode(encoder)
    except InputError:
        return None
    hashes, kept = _hashes(samples), [run.samples(part) for part in ("val", "test")]
    if isinstance(samples, Nodes) and isinstance(kept[0], Nodes):
        places = np.concatenate([one.arrays["rows"] for one in kept])
    else:
        places = pd.Index(hashing.numbered(hashes)).get_indexer(
            hashing.numbered(np.concatenate([_hashes(one) for one in kept]))
        )
    if places.min() < 0 or places.max() >= len(hashes):
        return None
    val, test = np.split(places, [len(kept[0])])
    rest = np.setdiff1d(np.concatenate(list(given_parts(raw, raw.options).values())), places)
    for train in (rest, rest[~np.isin(hashes[rest], hashes[places])]):  # groups' shared copies were left out
        dataset = Dataset.from_parts(raw, {"train": train, "val": val, "test": test}, encoder)
        dataset.kind, dataset.groups = run.kind, raw.identity.groups if raw.grouped else None
        # Among equal samples, and among overlapping windows, the old order can't be told.
        loose = len(np.unique(hashes)) < len(hashes) or len(dataset.samples) > len(samples)
        if (loose and dataset.decoder == data.decoder) or dataset.digest(about) == data.fingerprint:
            dataset.fingerprint = data.fingerprint
            return dataset
    return None


def stored_folds(folders: list[Path], dataset: Dataset) -> list[Dataset]:
    """The splits of this data in those of the folders that are finished format 1 runs, in the order of their folds."""
    runs = {}
    for folder in folders:
        try:
            if read_json(folder / "run.json").get("format") == current_format(
                RunRecord.migrations
            ):  # quicker than opening it
                continue
            run = Run.open(folder)
        except TooNew:
            raise
        except InputError:
            continue
        if run.kind is dataset.kind:
            runs[(run.record.data.source or DataOptions()).val_fold] = run
    if not runs or dataset.raw is None:
        return []
    first = dataset.raw.options.val_fold
    with suppress(ValueError, IndexError):  # other data, of another shape
        folds = [as_trained(runs[number], dataset.raw) for number in sorted(runs, key=lambda one: (one != first, one))]
        return [fold for fold in folds if fold]
    return []


def _hashes(samples: Samples) -> np.ndarray:
    if isinstance(samples, Graphs):
        contents = hashing.of_bytes(b"".join(map(np.ndarray.tobytes, call.values())) for call in samples.calls())
    else:
        contents = hashing.of_samples(samples.values)[samples.arrays.get("rows", slice(None))]
    return hashing.mix(contents, samples.labels)

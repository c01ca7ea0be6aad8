"""A `Dataset` as a folder of plain arrays, for handing to another process or machine."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np

from catalogue.data.cutoffs import Cutoffs
from catalogue.data.dataset import Dataset
from catalogue.data.graphs import GRAPHS, NODES
from catalogue.data.images import IMAGES
from catalogue.data.options import DataOptions
from catalogue.data.recordings import RECORDINGS
from catalogue.data.tables import TABLES
from catalogue.files import read_json, write_json
from catalogue.runtime import samples

KINDS = {kind.name: kind for kind in (IMAGES, TABLES, RECORDINGS, NODES, GRAPHS)}


def save(dataset: Dataset, folder: Path) -> None:
    hashes = {} if dataset.seen is None else {"seen": dataset.seen}
    groups = {"samples": dataset.samples.arrays, "splits": dataset.splits, "hashes": hashes}
    for group, arrays in groups.items():
        (folder / group).mkdir(parents=True)
        for name, array in arrays.items():
            np.save(folder / group / f"{name}.npy", array)
    record = {name: getattr(dataset, name) for name in ("classes", "encoder", "notes", "details", "name")}
    record |= {name: getattr(dataset, name) and asdict(getattr(dataset, name)) for name in ("source", "cutoffs")}
    record["kind"] = dataset.kind.name
    names = {group: list(arrays) for group, arrays in groups.items()}
    write_json(folder / "dataset.json", {**record, **names, "layout": type(dataset.samples).__name__})


def load(folder: Path) -> Dataset:
    """The arrays are mapped, so processes on one machine share them."""
    record = read_json(folder / "dataset.json")
    arrays, splits, hashes = (
        {name: np.asarray(np.load(folder / group / f"{name}.npy", mmap_mode="r")) for name in record.pop(group)}
        for group in ("samples", "splits", "hashes")
    )
    record["source"] = record["source"] and DataOptions(**record["source"])
    record["cutoffs"] = Cutoffs.stored(record["cutoffs"])
    kind, layout = KINDS[record.pop("kind")], samples.LAYOUTS[record.pop("layout")]
    return Dataset(kind, layout(**arrays), splits=splits, seen=hashes.get("seen"), **record)

"""A `Dataset` as a folder of plain arrays, for handing to another process or machine."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from catalogue.data.dataset import DataRecord, Dataset
from catalogue.kinds import KINDS
from catalogue.records import StoredRecord
from catalogue.runtime.records import Json
from catalogue.runtime.samples import LAYOUTS


class Contents(StoredRecord):
    data: DataRecord
    layout: str
    arrays: dict[str, list[str]]


def save(dataset: Dataset, folder: Path) -> None:
    optional = {name: array for name in ("seen", "groups") if (array := getattr(dataset, name)) is not None}
    sets = {"samples": dataset.samples.arrays, "splits": dataset.splits, "optional": optional}
    folder.mkdir(parents=True)
    for title, arrays in sets.items():
        for name, array in arrays.items():
            np.save(folder / f"{title}-{name}.npy", array)
    names = {title: list(arrays) for title, arrays in sets.items()}
    Contents(data=dataset.record(), layout=type(dataset.samples).__name__, arrays=names).write(folder / "dataset.json")


def load(folder: Path) -> Dataset:
    """The arrays are mapped, so processes on one machine share them."""
    contents = Contents.read(folder / "dataset.json", "")
    samples, splits, optional = (
        {name: np.asarray(np.load(folder / f"{title}-{name}.npy", mmap_mode="r")) for name in names}
        for title, names in contents.arrays.items()
    )
    about: Json = {name: value for name, value in contents.data if name not in ("kind", "shape", "fingerprint")}
    about |= optional
    dataset = Dataset(KINDS[contents.data.kind], LAYOUTS[contents.layout](**samples), splits, **about)
    dataset.fingerprint = contents.data.fingerprint
    return dataset

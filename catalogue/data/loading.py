"""From a name or a path to a `Dataset`, through the registered readers."""

from __future__ import annotations

import glob
import os
from dataclasses import replace
from pathlib import Path

from catalogue.data.dataset import Dataset
from catalogue.data.downloads import Unreachable
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import named, reader_for
from catalogue.files import LOCK
from catalogue.messages import note
from catalogue.objectives import OBJECTIVES
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.errors import InputError, suggest
from catalogue.runtime.notes import collected, say


def load(data: Dataset | DataOptions | Path | str | None = None) -> Dataset:
    """Read, split and encode a data set, and say what was found."""
    if isinstance(data, Dataset):
        return data
    with collected() as said:
        dataset = Dataset.of(_read_or_default(DataOptions.of(data)))
    note(dataset.summary())
    dataset.details += said
    return dataset


def _read_or_default(options: DataOptions) -> RawData:
    if options.data is not None:
        return read(options)
    options.allow("the default data: name yours with --data", "image_size")
    try:
        return read(replace(options, data="mnist"))
    except Unreachable as error:
        say(f"{error}\nUsing the built-in set 'digits' instead of MNIST.")
        return read(replace(options, data="digits"))


def read(options: DataOptions, encoder: Encoder | None = None) -> RawData:
    """The samples as they are, or as the model with this encoder takes them."""
    if options.task:
        OBJECTIVES[options.task]  # a misspelt one should not wait for the data
    name = str(options.data)
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    if name.lower() in named.SETS and (not path.exists() or (path / LOCK).exists()):  # the latter is an --out folder
        raw = named.SETS[name.lower()](options, encoder)
        return replace(raw, name=name.lower(), options=options, source=options)
    if not name or not path.exists():
        nearby = [*named.SETS, *(other.name for other in path.parent.glob(f"{glob.escape(path.name[:2])}*"))]
        raise InputError(f"{name!r} is neither a path nor a built-in data set. {suggest(path.name, nearby)}")
    reader = reader_for(path, options, encoder.format if encoder else None)
    if reader is None:
        raise InputError(
            f"Can't tell what {name} holds. Give a folder of images or recordings; a .csv, .tsv, .xlsx, "
            ".parquet, .ts or .npz file; or a folder of IDX files, of nodes.csv and edges.csv, or in the TU format."
        )
    raw = reader.read(Path(name).expanduser(), options, encoder)
    return replace(raw, name=name_of(path), options=options, source=replace(options, data=str(path)))


def name_of(path: Path) -> str:
    return path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem

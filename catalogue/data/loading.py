"""From a name or a path to a `Dataset`, through the registered readers."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.messages import note
from catalogue.runtime.errors import InputError, WorkError, suggest
from catalogue.runtime.samples import Encoder

# A reader fits an encoder to the training samples, unless it is handed that of a trained model.
Reader = Callable[[Path, DataOptions, Encoder | None], Dataset]
_readers: list[tuple[Callable[[Path], bool], Reader]] = []


def reader(accepts: Callable[[Path], bool]) -> Callable[[Reader], Reader]:
    """Register a reader for the paths that `accepts` recognises. The first match wins."""

    def add(read: Reader) -> Reader:
        _readers.append((accepts, read))
        return read

    return add


def expect(encoder: Encoder | None, options: DataOptions, *formats: str) -> None:
    """Refuse data that a trained model's encoder is not made for."""
    if encoder and encoder["format"] not in formats:
        raise InputError(
            f"The model takes {encoder['format']}, but {options.data} is read as {' or '.join(formats)}. "
            "Give the kind of data, and the options, that it was trained with."
        )


def load(data: Dataset | DataOptions | Path | str | None = None, encoder: Encoder | None = None) -> Dataset:
    """Read, split and encode a data set, and say what was found."""
    if isinstance(data, Dataset):
        return data
    options = data if isinstance(data, DataOptions) else DataOptions(None if data is None else str(data))
    if options.data is None:
        options.allow("the default data: name yours with --data", "image_size")
        try:
            dataset = read_quietly(replace(options, data="mnist"), encoder)
        except InputError:
            raise
        except WorkError as error:
            note(f"{error}\nUsing the built-in set 'digits' instead of MNIST.")
            dataset = read_quietly(replace(options, data="digits"), encoder)
    else:
        dataset = read_quietly(options, encoder)
    note(dataset.summary())
    return dataset


def read_quietly(options: DataOptions, encoder: Encoder | None = None) -> Dataset:
    from catalogue.data.readers import named

    name = str(options.data)
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    if name.lower() in named.SETS and not path.exists():
        dataset = named.SETS[name.lower()](options, encoder)
        return replace(dataset, name=name.lower(), source=options)
    if not name or not path.exists():
        nearby = [*named.SETS, *(other.name for other in path.parent.glob(f"{glob.escape(path.name[:2])}*"))]
        raise InputError(f"{name!r} is neither a path nor a built-in data set. {suggest(path.name, nearby)}")
    read = next((read for accepts, read in _readers if accepts(path)), None)
    if read is None:
        raise InputError(
            f"Can't tell what {name} holds. Give a folder of class folders with images; a .csv, .tsv, .xlsx, "
            ".parquet, .ts or .npz file; or a folder of IDX files, of nodes.csv and edges.csv, or in the TU format."
        )
    dataset = read(Path(name).expanduser(), options, encoder)
    title = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return replace(dataset, name=title, source=replace(options, data=str(path)))

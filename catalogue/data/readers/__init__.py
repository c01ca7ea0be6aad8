"""The registry of readers, and those that serve several kinds. The others are in their kinds' folders."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.kinds import KINDS
from catalogue.runtime.errors import InputError

# A reader that is handed a trained model's encoder reads the columns and shapes that this names.
Read = Callable[[Path, DataOptions, Any], RawData]


class Reader(NamedTuple):
    accepts: Callable[[Path, DataOptions], bool]
    formats: tuple[str, ...]
    priority: int
    function: Read

    def read(self, path: Path, options: DataOptions, encoder: Any) -> RawData:
        if encoder and encoder.format not in self.formats:
            raise InputError(
                f"The model takes {encoder.format}, but {options.data} is read as {' or '.join(self.formats)}. "
                "Give the kind of data, and the options, that it was trained with."
            )
        return self.function(path, options, encoder)


_readers: list[Reader] = []


def reader(accepts: Callable[[Path, DataOptions], bool], *formats: str, priority: int = 0) -> Callable[[Read], Reader]:
    """Register a reader whose encoders have these `formats`. Of those that accept a path, the highest priority wins."""

    def add(function: Read) -> Reader:
        _readers.append(Reader(accepts, formats, priority, function))
        return _readers[-1]

    return add


def reader_for(path: Path, options: DataOptions, format: str | None = None) -> Reader | None:
    """Where data can be read in two ways, a trained model's `format` decides."""
    for module in (f"{__name__}.arrays", *(f"catalogue.kinds.{kind}.readers" for kind in KINDS.names)):
        importlib.import_module(module)
    ranked = sorted(_readers, key=lambda one: (format not in one.formats, -one.priority))
    return next((one for one in ranked if one.accepts(path, options)), None)

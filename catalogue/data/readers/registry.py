"""The readers, by the paths that they recognise."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.runtime.errors import InputError
from catalogue.runtime.samples import Encoder

# A reader that is handed a trained model's encoder reads the columns and shapes that this names.
Reader = Callable[[Path, DataOptions, Encoder | None], RawData]
_readers: list[tuple[Callable[[Path], bool], Reader]] = []


def reader(accepts: Callable[[Path], bool]) -> Callable[[Reader], Reader]:
    """Register a reader for the paths that `accepts` recognises. The first match wins."""

    def add(read: Reader) -> Reader:
        _readers.append((accepts, read))
        return read

    return add


def reader_for(path: Path) -> Reader | None:
    return next((read for accepts, read in _readers if accepts(path)), None)


def expect(encoder: Encoder | None, options: DataOptions, *formats: str) -> None:
    """Refuse data that a trained model's encoder is not made for."""
    if encoder and encoder["format"] not in formats:
        raise InputError(
            f"The model takes {encoder['format']}, but {options.data} is read as {' or '.join(formats)}. "
            "Give the kind of data, and the options, that it was trained with."
        )

"""Opening what was stored: JSON with a format version, and the files whose checksums it holds."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, reading

Json = dict[str, Any]  # an object on its way to or from a file, a pipe or a command's output
Migration = Callable[[Json], Json]


class TooNew(InputError):
    """The file is whole, but of a later format."""


@contextmanager
def stored(path: Path, migrations: Sequence[Migration], remedy: str) -> Iterator[Json]:
    """Yields the record in the current format. Whatever the block finds wrong in it is blamed on the file."""
    with reading(path, remedy):
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        if record["format"] > current_format(migrations):
            raise TooNew(f"{path} was made by a newer edge-catalogue. Upgrade to open it.")
        for migrate in migrations[record["format"] - 1 :]:
            record = migrate(record)
        yield record


def current_format(migrations: Sequence[Migration]) -> int:
    """The first migration leads from format 1 to format 2, and so on."""
    return len(migrations) + 1


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):  # boards' Pythons lack hashlib.file_digest
            digest.update(block)
    return digest.hexdigest()


def verified(path: Path, expected: str, remedy: str) -> Path:
    if not path.is_file() or checksum(path) != expected:
        raise InputError(f"{path} is missing or damaged. {remedy}")
    return path

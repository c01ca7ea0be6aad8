"""Opening what was stored: JSON with a format version, and the files whose checksums it holds."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, reading


class TooNew(InputError):
    """The file is whole, but of a later format."""


@contextmanager
def stored(path: Path, newest_format: int, remedy: str) -> Iterator[dict[str, Any]]:
    """Yields the record. Whatever the block finds missing in it is blamed on the file."""
    with reading(path, remedy):
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        if record["format"] > newest_format:
            raise TooNew(f"{path} was made by a newer edge-catalogue. Upgrade to open it.")
        yield record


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

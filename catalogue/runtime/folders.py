"""The user's files below a folder, without those that systems leave there."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILES


def files_under(folder: Path) -> Iterator[str]:
    """In a fixed order."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link back to a folder already read
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (f"{parent}{os.sep}{name}" for name in sorted(names) if not is_hidden(name))

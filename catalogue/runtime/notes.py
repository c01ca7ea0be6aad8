"""What a command says of its data. Each note is printed at once, and kept for the command's result."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


def say(text: str) -> None:
    print(f"Note: {text}", file=sys.stderr, flush=True)
    for notes in _listeners.get():
        if text not in notes:
            notes.append(text)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Yields a list that receives whatever is said inside the block."""
    notes: list[str] = []
    token = _listeners.set((*_listeners.get(), notes))
    try:
        yield notes
    finally:
        _listeners.reset(token)

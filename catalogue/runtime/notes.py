"""What a command says of its data. Each note is printed at once, and kept for the command's result."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


def say(*texts: str) -> None:
    """What the outermost listener has heard already is not printed again."""
    for text in texts:
        listeners = _listeners.get()
        if not (listeners and text in listeners[0]):
            print(f"Note: {text}", file=sys.stderr, flush=True)
        for notes in listeners:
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

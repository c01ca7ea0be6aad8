"""Native libraries log straight to file descriptor 2, past Python's settings."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.RLock()


@contextmanager
def native_log(to: Path = Path(os.devnull)) -> Iterator[None]:
    """Send standard error to a file, by default to nowhere."""
    with _lock, to.open("wb") as log:
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)

"""The two failures that reach users as a message, with their exit statuses."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class WorkError(Exception):
    """The call was right, but the work failed."""

    status = 1


class InputError(WorkError):
    """A wrong call, or data that can't be used."""

    status = 2


class Missing(InputError):
    """The data has nothing that an option could refer to, such as a column or sheet of its name."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__(message)
        self.option = option


def explained(error: WorkError | OSError | MemoryError) -> WorkError:
    """A failure of the machine's, in words for the user."""
    if isinstance(error, OSError):
        return WorkError(f"{error}. Finished results are kept: mend the cause, such as a full disk, and try again.")
    if isinstance(error, MemoryError):
        return WorkError("Out of memory. Use less data, a smaller --image-size or a smaller --batch-size.")
    return error


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names nearest to `name`, or else the first few."""
    names = list(known)
    near = difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.55)
    return f"Did you mean {' or '.join(near)}?" if near else f"Choose from: {listed(names, 25)}."


def listed(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


@contextmanager
def reading(path: object, remedy: str = "It may be damaged or cut off: save or copy it again.") -> Iterator[None]:
    """Blame `path` for whatever a parser raises; each library has its own exception types."""
    try:
        yield
    except (WorkError, MemoryError, ImportError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from error
    except Exception as error:
        raise InputError(f"Can't read {path}: {str(error).strip().rstrip('.')}. {remedy}") from error

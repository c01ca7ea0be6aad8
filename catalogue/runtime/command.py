"""How a command ends: a failure becomes a message and an exit status, and --json prints exactly one object."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import NoReturn

from .errors import InputError, WorkError, explained
from .notes import collected
from .records import Json

RESUMABLE = "Interrupted. The same command goes on from here."

CLOSED_PIPE = 141  # the status of a program that SIGPIPE ends

_result: ContextVar[Json | None] = ContextVar("result", default=None)


class Parser(argparse.ArgumentParser):
    """Raises on a wrong call, so that `reporting` can tell of it."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def print_json(result: Json) -> None:
    """Under `reporting`, it is held back until the command ends, since it may yet gain an `error`."""
    held = _result.get()
    if held is None:
        print(json.dumps(result, indent=2, default=str), flush=True)
    else:
        held.update(result)


@contextmanager
def reporting(arguments: Sequence[str], interrupted: str = RESUMABLE) -> Iterator[None]:
    """Wraps a whole command, with the parsing of its `arguments`. Exits if it fails."""
    as_json = _asks_for_json(arguments)
    result: Json = {}
    token = _result.set(result if as_json else None)

    def fail(message: str, status: int) -> NoReturn:
        result["error"] = message
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(status)

    # Whatever else is printed, as by a user's builder, must not spoil the object.
    try:
        with collected() as notes, redirect_stdout(sys.stderr if as_json else sys.stdout):
            yield
    except BrokenPipeError:
        _leave_quietly()
    except (WorkError, OSError, MemoryError) as error:
        fail(str(explained(error)), explained(error).status)
    except KeyboardInterrupt:
        fail(interrupted, 130)
    except BaseException as error:  # a bug, whose traceback is wanted too
        result["error"] = f"{type(error).__name__}: {error}"
        raise
    finally:
        _result.reset(token)
        try:
            if as_json:
                print_json({"notes": notes, **result} if "error" in result else result)
            sys.stdout.flush()
        except BrokenPipeError:
            _leave_quietly()


def _leave_quietly() -> NoReturn:
    """The reader has gone, as `head` does. Python's last flush must find something else to write to."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(CLOSED_PIPE)


def _asks_for_json(arguments: Sequence[str]) -> bool:
    """Found without the parser, which may refuse the rest of the line."""
    flags = {word.lower() for word in arguments}
    spellings = {"--json", "--json=true", "--json=yes", "--json=1"}
    return bool(flags & spellings) and not flags & {"--help", "-h"}

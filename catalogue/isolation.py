"""Running a function in a child process, so that a crash costs only that work.

A child ends with its parent, however that ends. After `warm_up`, children are forks that need not import
TensorFlow again, which takes longer than a small model's training.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NoReturn

from catalogue.backend import collect_less_garbage
from catalogue.runtime.errors import InputError, WorkError, explained

Report = Callable[..., None]  # sends its keyword arguments to the parent
Child = tuple[IO[bytes], Callable[[], int]]  # its reports, and a function that waits for its exit status
PROJECT = Path(__file__).parents[1]
PR_SET_PDEATHSIG = 1  # Linux's option for a signal when the parent dies

_warm = False
_forking = threading.Lock()  # or a sibling would inherit a pipe's end, and hold it open


class Crashed(WorkError):
    """The child died; the message is the cause, in a few words."""


class Stopped(WorkError):
    """The child was ended from outside, which says nothing about its work."""


def warm_up() -> None:
    """Import TensorFlow. From now on this process, itself a child, must leave all use of it to children."""
    global _warm
    if sys.platform == "linux":  # elsewhere, system libraries don't survive a fork
        importlib.import_module("keras")
        _warm = True


def isolated(function: str, job: Mapping[str, Any], **variables: str) -> Iterator[dict[str, Any]]:
    """Call "module:function" with `report` and the job's items, as JSON gives them. Yields what it reports.

    What it raises of `WorkError` and the machine's failures is raised here. `variables` are added to its environment.
    """
    with ExitStack() as stack:
        # A child exits without tidying up, so it gets a temporary folder that goes with it.
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        log = stack.enter_context(tempfile.TemporaryFile())
        order = json.dumps({"function": function, "job": job, "variables": variables, "scratch": scratch}, default=str)
        reports, wait = stack.enter_context((_forked if _warm else _spawned)(order, log))
        for event in map(json.loads, reports):
            if "error" in event:
                raise (InputError if event["status"] == InputError.status else WorkError)(event["error"])
            yield event
        if -(status := wait()) in (getattr(signal, "SIGKILL", None), signal.SIGTERM):
            raise Stopped(f"The work was stopped from outside ({signal.strsignal(-status)}), as when memory runs out.")
        if status:
            log.seek(0)
            last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Crashed(signal.strsignal(-status) if status < 0 else last_line[:300] or f"status {status}")


@contextmanager
def _spawned(order: str, log: IO[bytes]) -> Iterator[Child]:
    # With -P, the child finds this very code, and not some export.py in the user's current folder.
    installed = PROJECT.name in ("site-packages", "dist-packages")
    path = os.pathsep.join(filter(None, ["" if installed else str(PROJECT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, **({"PYTHONPATH": path} if path else {})}
    command = [sys.executable, "-P", "-c", f"import {__name__} as own; own._main()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(f"{order}\n".encode())
            child.stdin.flush()
            yield child.stdout, child.wait
        finally:
            child.kill()


@contextmanager
def _forked(order: str, log: IO[bytes]) -> Iterator[Child]:
    with _forking:
        (reading, writing), parent = os.pipe(), os.getpid()
        if not (child := os.fork()):
            _forking.release()
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)
            os.dup2(log.fileno(), 2)
            _serve(order, writing)
        os.close(writing)
    statuses: list[int] = []

    def wait() -> int:
        statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        return statuses[0]

    try:
        with os.fdopen(reading, "rb") as reports:
            yield reports, wait
    finally:
        if not statuses:
            os.kill(child, signal.SIGKILL)
            wait()


def _main() -> NoReturn:
    collect_less_garbage()
    _serve(sys.stdin.readline(), os.dup(1))


def _serve(order: str, channel: int) -> NoReturn:
    def exit_with_parent() -> None:
        os.read(0, 1)  # nothing more is sent, so this returns when the first parent's end of the pipe closes
        os._exit(1)

    status = 1
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
        os.dup2(2, 1)  # libraries print
        threading.Thread(target=exit_with_parent, daemon=True).start()
        reports, given = os.fdopen(channel, "w"), json.loads(order)
        os.environ.update(given["variables"])
        tempfile.tempdir = given["scratch"]

        def report(**event: Any) -> None:
            print(json.dumps(event), file=reports, flush=True)

        module, _, name = given["function"].partition(":")
        try:
            getattr(importlib.import_module(module), name)(report, **given["job"])
        except (WorkError, OSError, MemoryError) as error:
            report(error=str(explained(error)), status=explained(error).status)
        status = 0
    except BaseException:
        with suppress(OSError):
            traceback.print_exc()
    finally:
        os._exit(status)  # a fork must not return, and TensorFlow takes a second to shut down

"""Running a function in a worker process, so that a crash costs only that work.

Workers are spawned, since TensorFlow does not survive a fork. A `Pool` keeps them from job to job: importing
TensorFlow takes longer than a small model's training. A worker ends with its parent, however that ends.
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn

from catalogue import reuse
from catalogue.backend import collect_less_garbage
from catalogue.runtime.errors import InputError, WorkError, explained
from catalogue.runtime.records import Json

Report = Callable[..., None]  # sends its keyword arguments to the parent
PROJECT = Path(__file__).parents[1]
NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}  # a worker's variables; an idle one serves only calls with the same
WATCH_SECONDS = 0.05  # between a worker's looks at its parent


class Crashed(WorkError):
    """The worker died; the message is the cause, in a few words."""

    def __init__(self, status: int, log: str) -> None:
        last_line = log.strip().rpartition("\n")[2][:300]
        super().__init__(signal.strsignal(-status) if status < 0 else last_line or f"status {status}")
        self.exit_status, self.log = status, log


class Stopped(WorkError):
    """The worker was ended from outside, which says nothing about its work."""


class Pool:
    """Workers that are started when needed, and kept until they fail or the pool closes. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock, self._closed = threading.Lock(), False

    def call(self, function: str, job: Mapping[str, Any], **variables: str) -> Iterator[Json]:
        """Call "module:function" with `report` and the job's items, as JSON gives them. Yields what it reports.

        What it raises of `WorkError` and the machine's failures is raised here. `variables` are added to its
        environment.
        """
        done = False
        while not done:
            worker = self._take(variables)
            try:
                done = yield from worker.call(function, job)
            finally:
                with self._lock:
                    self._busy.remove(worker)
                    if done and not self._closed:
                        self._idle.append(worker)
                    else:
                        worker.close()

    def _take(self, variables: dict[str, str]) -> _Worker:
        with self._lock:
            if self._closed:
                raise Stopped("The work was stopped.")
            if worker := next((one for one in self._idle if one.variables == variables), None):
                self._idle.remove(worker)
            self._busy.add(worker := worker or _Worker(variables))
            return worker

    def release(self) -> None:
        """End the workers that have no job."""
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        """End all workers. Calls that are under way raise `Stopped`."""
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.process.kill()
        self.release()


_own_pool: Pool | None = None  # in a worker, which keeps its own workers for its next job; or in `started_early`
_inline = ContextVar("inline", default=False)


def isolated(function: str, job: Mapping[str, Any], **variables: str) -> Iterator[Json]:
    """`Pool.call`, for a single job."""
    if _inline.get():
        events: list[Json] = []
        _imported(function)(lambda **event: events.append(event), **json.loads(json.dumps(job, default=str)))
        yield from events
        return
    with closing(Pool()) as pool:
        yield from (_own_pool or pool).call(function, job, **variables)


@contextmanager
def started_early(module: str, **variables: str) -> Iterator[None]:
    """Inside, a worker imports `module` and TensorFlow at once, for an `isolated` call that is yet to come."""
    global _own_pool
    with closing(_own_pool := Pool()) as pool:
        pool._idle.append(_Worker(variables, module))
        try:
            yield
        finally:
            _own_pool = None


@contextmanager
def inline() -> Iterator[None]:
    """Inside, `isolated` runs its function in this very process, and sets no variables. A crash ends the process."""
    token = _inline.set(True)
    try:
        yield
    finally:
        _inline.reset(token)


def _imported(function: str) -> Callable[..., None]:
    module, _, name = function.partition(":")
    return getattr(importlib.import_module(module), name)


class _Worker:
    """The parent's end. Orders and replies are lines of JSON."""

    def __init__(self, variables: dict[str, str], preload: str = "") -> None:
        # With -P, the worker finds this very code, and not some export.py in the user's current folder.
        installed = PROJECT.name in ("site-packages", "dist-packages")
        path = os.pathsep.join(filter(None, ["" if installed else str(PROJECT), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, **({"PYTHONPATH": path} if path else {}), **variables}
        self.variables, self._used = variables, False
        with ExitStack() as stack:
            # A worker exits without tidying up, so it gets a temporary folder that goes with it.
            scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            start = f"import {__name__} as own; own._main({os.getpid()}, {scratch!a}, {preload!a})"
            command, pipe = [sys.executable, "-P", "-c", start], subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment)
            self._files = stack.pop_all()

    def call(self, function: str, job: Mapping[str, Any]) -> Generator[Json, None, bool]:
        """Returns whether it did the job. One that has worked before may decline, or have died while it waited."""
        assert self.process.stdin and self.process.stdout
        began, self._used = not self._used, True
        with suppress(OSError):  # its exit status will tell more
            self.process.stdin.write(json.dumps([function, job], default=str).encode() + b"\n")
            self.process.stdin.flush()
        for line in self.process.stdout:
            match json.loads(line) if line.endswith(b"\n") else None:
                case ["began"]:
                    began = True
                case ["report", event]:
                    yield event
                case ["error", message, status]:
                    raise (InputError if status == InputError.status else WorkError)(message)
                case ["done"]:
                    return True
        if began:
            raise self._cause_of_death()
        return False

    def _cause_of_death(self) -> WorkError:
        if -(status := self.process.wait()) in (getattr(signal, "SIGKILL", None), signal.SIGTERM):
            return Stopped(f"The work was stopped from outside ({signal.strsignal(-status)}), as when memory runs out.")
        self._log.seek(0)
        return Crashed(status, self._log.read().decode(errors="replace"))

    def close(self) -> None:
        with self._files, suppress(OSError), self.process:
            self.process.kill()


def _main(parent: int, scratch: str, preload: str) -> NoReturn:
    global _own_pool
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
        threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
        collect_less_garbage()
        tempfile.tempdir, _own_pool = scratch, Pool()
        _serve(preload)
    except BaseException:
        with suppress(OSError):
            traceback.print_exc()
    finally:
        os._exit(1)  # TensorFlow takes a second to shut down


def _exit_with(parent: int) -> NoReturn:
    """Never by waiting for the end of standard input: on Windows, a read that is pending there hangs imports."""
    try:
        if sys.platform == "win32":
            import _winapi

            _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
        else:
            while os.getppid() == parent:
                time.sleep(WATCH_SECONDS)
    finally:
        os._exit(1)


def _serve(preload: str) -> None:
    # The pipes move out of the way of libraries, which print, and may read.
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    if preload:
        importlib.import_module(preload)
        reuse.warm_up()

    def reply(*message: Any) -> None:
        print(json.dumps(message), file=replies, flush=True)

    for number, (function, job) in enumerate(map(json.loads, orders)):
        if number and not reuse.reset():
            return
        reply("began")
        try:
            _imported(function)(lambda **event: reply("report", event), **job)
        except (WorkError, OSError, MemoryError) as error:
            reply("error", str(explained(error)), explained(error).status)
        else:
            reply("done")

"""The program that a board reads from its SSH connection: it unpacks the work, runs it and leaves nothing behind.

It has only the standard library, and must parse on an old Python in order to say that it is too old.
"""

import contextlib
import importlib
import json
import os
import pathlib
import platform
import signal
import sys
import tempfile
import threading
import zipfile

MARK = "@edge-catalogue "  # tells our lines from whatever a login script prints


def send(**message: object) -> None:
    """Without arguments, it is a sign of life."""
    print("\n" + MARK + json.dumps(message), flush=True)


def receive(folder: pathlib.Path) -> None:
    left = int(sys.stdin.buffer.readline())
    with tempfile.TemporaryFile(dir=str(folder)) as archive:
        while left:
            chunk = sys.stdin.buffer.read(min(left, 2**18))
            if not chunk:
                sys.exit(1)
            left -= archive.write(chunk)
            send()
        zipfile.ZipFile(archive).extractall(str(folder))


def work(folder: pathlib.Path) -> None:
    sys.path.insert(0, str(folder))
    try:
        benchmark = importlib.import_module("runtime.benchmark")
    except ImportError as error:
        send(missing=str(error.__context__ or error), bits=64 if sys.maxsize > 2**32 else 32)
        return
    try:
        benchmark.serve(folder, send)
        send(done=True)
    except Exception as error:
        send(error=str(error) or type(error).__name__, folder=str(folder))


def supervise(folder: pathlib.Path) -> None:
    """Work in a child process, so that this one can clean up after a crash, a hang or a lost link."""
    child = os.fork()
    if not child:
        try:
            work(folder)
        finally:
            os._exit(0)

    def stop(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    # The host sends nothing more, so this read returns only when it has gone.
    threading.Thread(target=lambda: stop(os.read(0, 1)), daemon=True).start()
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        send(error="the runtime was ended by " + signal.Signals(os.WTERMSIG(status)).name)


def main() -> None:
    if sys.hexversion < 0x03090000:
        send(error="it has Python " + platform.python_version() + "; name one from 3.9 on with ?python=PATH")
        return
    try:
        with tempfile.TemporaryDirectory(prefix="edge-catalogue-") as name:
            receive(pathlib.Path(name))
            supervise(pathlib.Path(name))
    except OSError as error:
        send(error=str(error))


if __name__ == "__main__":
    main()

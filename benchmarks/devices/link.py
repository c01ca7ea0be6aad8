"""One conversation with the agent on a board, through the user's own `ssh`."""

from __future__ import annotations

import json
import queue
import subprocess
import tempfile
import threading
from collections.abc import Generator
from contextlib import suppress

from benchmarks.devices.agent import MARK
from catalogue.runtime.records import Json

PARTING_SECONDS = 5  # for the board to clean up and hang up


class Silence(Exception):
    """The board has sent nothing for too long."""


class Ended(Exception):
    """`ssh` has exited; the arguments are its status and the end of its standard error."""


def converse(command: list[str], payload: bytes, patience: float) -> Generator[Json, None, None]:
    """Send `payload`, and yield the agent's messages until the caller closes this, or else raise."""
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    leaving = threading.Event()
    with tempfile.TemporaryFile() as log:
        ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

        # Either pipe can block for ever on a dead link, so each gets a thread.
        def write() -> None:
            assert ssh.stdin
            with suppress(OSError), ssh.stdin:
                ssh.stdin.write(payload)
                ssh.stdin.flush()
                leaving.wait()  # the agent takes the end of its input as the order to stop

        def read() -> None:
            assert ssh.stdout
            with ssh.stdout:
                for line in ssh.stdout:
                    if line.startswith(MARK.encode()) and line.endswith(b"}\n"):
                        lines.put(line[len(MARK) :])
            lines.put(b"")

        for task in (write, read):
            threading.Thread(target=task, daemon=True).start()
        try:
            while line := lines.get(timeout=patience):
                yield json.loads(line)
        except queue.Empty:
            raise Silence from None
        finally:
            leaving.set()
            with suppress(subprocess.TimeoutExpired):
                ssh.wait(PARTING_SECONDS)
            ssh.kill()
            ssh.wait()
        log.seek(0)
        raise Ended(ssh.returncode, " ".join(log.read().decode(errors="replace").strip().splitlines()[-3:]))

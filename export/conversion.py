"""Runs the converter in a child process, so that its crash costs only the file that it was making."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from export.request import Request
from export.support import unsupported

WORKER = [sys.executable, "-P", "-m", "export.worker"]
PROJECT = Path(__file__).parents[1]


def child_environment(**variables: str) -> dict[str, str]:
    """With -P, a child finds this very code, and not some export.py in the user's current folder."""
    installed = PROJECT.name in ("site-packages", "dist-packages")
    path = os.pathsep.join(filter(None, ["" if installed else str(PROJECT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, **({"PYTHONPATH": path} if path else {}), **variables}


def convert(run: Run, request: Request, builders: list[Path], folder: Path) -> tuple[dict[str, str], list[str]]:
    """Write a file for each precision into `folder`. Gives the reasons for those that failed, and notes."""
    failures = {one: reason for one in request.precisions if (reason := unsupported(run, one, request))}
    pending, notes = [one for one in request.precisions if one not in failures], []
    with tempfile.TemporaryDirectory() as scratch:
        while pending:
            job = {"run": run.folder, "request": asdict(request), "builders": builders, "precisions": pending}
            job |= {"folder": folder, "scratch": scratch}
            log, current = Path(scratch, "log"), None
            with (
                log.open("wb") as errors,
                subprocess.Popen(
                    [*WORKER, json.dumps(job, default=str)],
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=child_environment(CUDA_VISIBLE_DEVICES="-1"),  # a GPU trace would need cuDNN's ops
                ) as child,
            ):
                try:
                    for event in map(json.loads, child.stdout or ()):
                        if "progress" in event:
                            note(event["progress"])
                        elif "note" in event:
                            notes.append(event["note"])
                        elif "error" in event:
                            raise (InputError if event["status"] == 2 else WorkError)(event["error"])
                        elif "started" in event:
                            note(f"Converting to {(current := event['started'])}.")
                        else:
                            pending.remove(event["finished"])
                            failures |= {event["finished"]: event["failure"]} if event["failure"] else {}
                except BaseException:
                    child.kill()
                    raise
            if pending:
                crash = _describe_crash(child.returncode, log)
                if current not in pending or -child.returncode in (
                    signal.SIGKILL,
                    signal.SIGTERM,
                    signal.SIGINT,
                ):
                    raise WorkError(f"The export stopped: {crash}")
                failures[current] = crash
                pending.remove(current)
    return failures, list(dict.fromkeys(notes))


def _describe_crash(status: int, log: Path) -> str:
    if status < 0:
        return f"the converter crashed ({signal.strsignal(-status)})."
    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"the converter crashed with status {status}: {last[:300]}"

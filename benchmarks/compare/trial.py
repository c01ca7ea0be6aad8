"""One trial: train a candidate with one seed on one fold, and export it, in a process of its own."""

from __future__ import annotations

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from catalogue.runtime.errors import WorkError
from export.request import Request

# One thread each: trials run side by side, and their bits must not depend on a machine's core count.
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
PROBE_SAMPLES = 16


@dataclass(frozen=True)
class Trial:
    model: str
    options: dict[str, Any]
    settings: dict[str, Any]
    export: dict[str, Any]
    data: str  # a fold's fingerprint
    builders: dict[str, str]  # the user's builder files, by name
    probe: bool = False  # train on a few samples only, to learn what the model's files will cost

    @property
    def name(self) -> str:
        """Changes with anything that could change the result."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:10]
        role = "probe" if self.probe else f"seed{self.settings['seed']}"
        return f"{re.sub(r'[^A-Za-z0-9_]', '_', self.model)}-{role}-{digest}"

    @property
    def bundle_name(self) -> str:
        return Request(**self.export).folder_name


def run_trial(trial: Trial, data: Path, out: Path) -> str | None:
    """Make the trial's run folder and bundle at `out`. Gives the reason if that failed."""
    from export.conversion import child_environment

    command = [sys.executable, "-P", "-m", __name__, str(data), str(out)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=child_environment(**ONE_THREAD), text=True, errors="replace", **pipes) as child:
        assert child.stdin and child.stderr
        print(json.dumps(asdict(trial)), file=child.stdin, flush=True)
        RUNNING.add(child)
        last_line = child.stderr.read().strip().rpartition("\n")[2]
        child.wait()
        RUNNING.discard(child)
    if child.returncode < 0:
        return f"Its process crashed ({signal.strsignal(-child.returncode)})."
    return last_line[:500] or f"Its process ended with status {child.returncode}." if child.returncode else None


RUNNING: set[subprocess.Popen[str]] = set()


def _work(trial: Trial, data: Path, out: Path) -> None:
    import tempfile

    from catalogue.data import storage
    from catalogue.train import train
    from export import export

    dataset = storage.load(data)
    if trial.probe:
        few = {"train": dataset.calibration()[::-1], "val": dataset.splits["val"], "test": dataset.splits["test"]}
        dataset = replace(dataset, splits={part: _spread(indices) for part, indices in few.items()})
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in trial.builders]
        for file in files:
            file.write_text(trial.builders[file.name], encoding="utf-8")
        run = train(trial.model, dataset, out=out, options=trial.options, builders=files, **trial.settings)
        result = export(run, builders=files, **trial.export)
    if not result["artifacts"]:
        raise WorkError(" ".join(dict.fromkeys(f"No file was accepted: {one['reason']}" for one in result["rejected"])))


def _spread(indices: Any) -> Any:
    return indices[:: max(1, len(indices) // PROBE_SAMPLES)]


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    given = Trial(**json.loads(sys.stdin.readline()))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        _work(given, Path(sys.argv[1]), Path(sys.argv[2]))
    except (WorkError, OSError) as error:
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # TensorFlow takes a second to shut down

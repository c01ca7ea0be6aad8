"""A `.tflite` file, run by TFLite Micro: the runtime of microcontrollers, built for this machine."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catalogue.isolation import Stopped
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import CORES, Model, dequantize, quantize
from catalogue.runtime.samples import Inputs, Rows, Samples
from export import arena, micro_worker
from export.anatomy import op_name, parse

WORKER = [sys.executable, "-P", micro_worker.__file__]
SHARE = 1000  # samples that are worth another process


class Refused(WorkError):
    """TFLite Micro can't run the file. The message is a clause that says why."""


class Outcome(NamedTuple):
    probabilities: list[np.ndarray]  # for each set of samples, computed in the reference kernels' arena
    smallest_arena_bytes: int
    arena_bytes: dict[str, int]  # by library of kernels

    @property
    def arena(self) -> dict[str, Any]:
        """`ram_bytes` is enough for any of them."""
        return {
            "ram_bytes": max(self.arena_bytes.values()),
            "arena_bytes": self.arena_bytes,
            "smallest_arena_bytes": self.smallest_arena_bytes,
        }


def require() -> str:
    """The runtime's name and version, or an error that says how to get it."""
    if not importlib.util.find_spec("tflite_micro"):
        raise WorkError(
            "TFLite Micro is not installed. It exists for Linux on x86-64: in the project's folder, "
            'run pip install ".[micro]"'
        )
    return f"tflite-micro {importlib.metadata.version('tflite-micro')}"


def run(path: Path, *parts: Samples, output: int = 0, forgetful: bool = False) -> Outcome:
    """Find the file's arena, and run every sample in it, in order. The options are those of `Model`."""
    model = Model(path, output=output, forgetful=forgetful)  # LiteRT verifies the file; TFLite Micro would trust it
    _refuse_sparse(path)
    options = {"output": output, "stateful": model.stateful}
    if not isinstance(parts[0], Rows | Inputs):
        _work(path, [[]], options)  # a missing op is the more useful reason
        raise Refused("TFLite Micro needs fixed shapes, and a graph has none.")
    model.bind(next(parts[0].calls()))  # checks the shape
    names = {tensor["index"]: name for name, tensor in model.inputs.items()}
    inputs = [
        np.concatenate([quantize(part.arrays[names[one["index"]]], one).reshape(-1, *one["shape"]) for part in parts])
        for one in model.interpreter.get_input_details()
    ]
    x, count = inputs[0], min(CORES, 8, 1 + len(inputs[0]) // SHARE)
    shares = _work(path, list(zip(*(np.array_split(one, count) for one in inputs), strict=True)), options)
    outputs = dequantize(np.concatenate([share["outputs"] for share in shares]), model.output).reshape(len(x), -1)
    ends = np.cumsum([len(part.arrays[next(iter(model.inputs))]) for part in parts])
    smallest = max(int(share["smallest"]) for share in shares)
    return Outcome(np.split(outputs, ends[:-1]), smallest, arena.sizes(parse(path.read_bytes()), smallest))


def _refuse_sparse(path: Path) -> None:
    """The runtime would read sparse weights as dense ones, without a word."""
    model = parse(path.read_bytes())
    for graph in model.subgraphs:
        for operator in graph.operators:
            if any(graph.tensors[index].sparsity for index in operator.inputs if index >= 0):
                raise Refused(f"TFLite Micro can't run {op_name(model, operator)} on sparse weights.")


def _work(path: Path, shares: Sequence[Sequence[np.ndarray]], options: dict[str, Any]) -> list[dict[str, np.ndarray]]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        workers = {}
        for number, share in enumerate(shares):
            stem = Path(scratch, str(number))
            np.savez(f"{stem}-inputs", *share, **options)
            command = [*WORKER, str(path), f"{stem}-inputs.npz", f"{stem}.npz"]
            log = running.enter_context(stem.open("wb"))
            environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # it forks
            workers[stem] = running.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env=environment))
            running.callback(workers[stem].kill)
        for stem, worker in workers.items():
            if worker.wait():
                raise _explain(worker.returncode, stem.read_text(errors="replace"))
        return [dict(np.load(f"{stem}.npz", allow_pickle=False)) for stem in workers if Path(f"{stem}.npz").exists()]


def _explain(status: int, log: str) -> WorkError:
    if missing := re.search(r"Failed to get registration from op code (\w+)", log):
        return Refused(f"TFLite Micro has no {missing[1]} op.")
    if failed := re.search(r"(.*)\n+Node (\w+) \(number \S+\) failed", "\n" + log.replace("\r", "")):
        detail = re.sub(r"^\S+\.(cc|h)(:\d+)? ", "", failed[1]).rstrip(". ")
        return Refused(f"TFLite Micro can't run its {failed[2]} op" + (f" ({detail})." if detail else "."))
    if status == -signal.SIGALRM:
        return Refused(f"a call to TFLite Micro took over {micro_worker.CALL_SECONDS} s.")
    if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        return Stopped(f"TFLite Micro was stopped from outside ({signal.strsignal(-status)}).")
    last = str(signal.strsignal(-status)) if status < 0 else log.strip().rpartition("\n")[2][:300]
    if last.startswith(("OSError", "MemoryError")):
        return Stopped(f"TFLite Micro could not finish ({last}).")
    return Refused(f"TFLite Micro crashed on it ({last}).")

"""A `.tflite` file, run by TFLite Micro: the runtime of microcontrollers, built for this machine."""

from __future__ import annotations

import re
import signal
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from catalogue.isolation import Crashed, Pool, Stopped
from catalogue.runtime.adapter import Adapter
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import CORES, Model
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Inputs, Rows, Samples
from export.manifest import Memory
from export.targets import Inference
from export.targets.micro import arena, worker
from export.tflite import feeding
from export.tflite.anatomy import op_name, parse

SHARE = 1000  # samples that are worth another process


class Refused(WorkError):
    """TFLite Micro can't run the file. The message is a clause that says why."""


def run(path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
    """Find the file's arena, and run every sample in it, in order."""
    model = Model(path, adapter=adapter)  # LiteRT verifies the file; TFLite Micro would trust it
    _refuse_sparse(path)
    options = {"output": model.adapter.output, "stateful": model.stateful}
    if not isinstance(parts[0], Rows | Inputs):
        _work(path, [[]], options)  # a missing op is the more useful reason
        raise Refused("TFLite Micro needs fixed shapes, and a graph has none.")
    inputs = feeding.stored_inputs(model, parts)
    count = min(CORES, 8, 1 + len(inputs[0]) // SHARE)
    shares = _work(path, list(zip(*(np.array_split(one, count) for one in inputs), strict=True)), options)
    smallest = max(int(share["smallest"]) for share in shares)
    arenas = arena.sizes(parse(path.read_bytes()), smallest)
    memory = Memory(ram_bytes=max(arenas.values()), arena_bytes=arenas, smallest_arena_bytes=smallest)
    return Inference(feeding.answers(model, np.concatenate([share["outputs"] for share in shares]), parts), memory)


def _refuse_sparse(path: Path) -> None:
    """The runtime would read sparse weights as dense ones, without a word."""
    model = parse(path.read_bytes())
    for graph in model.subgraphs:
        for operator in graph.operators:
            if any(graph.tensors[index].sparsity for index in operator.inputs if index >= 0):
                raise Refused(f"TFLite Micro can't run {op_name(model, operator)} on sparse weights.")


def _work(path: Path, shares: Sequence[Sequence[np.ndarray]], options: Json) -> list[dict[str, np.ndarray]]:
    """Each share of the inputs gets a worker process."""

    def work(number: int) -> dict[str, np.ndarray] | None:
        inputs, outputs = Path(scratch, f"{number}-inputs.npz"), Path(scratch, f"{number}.npz")
        np.savez(inputs, *shares[number])
        job = {"model_path": path, "inputs_path": inputs, "outputs_path": outputs, **options}
        list(pool.call(f"{worker.__name__}:work", job, OPENBLAS_NUM_THREADS="1"))  # it forks
        return dict(np.load(outputs, allow_pickle=False)) if outputs.exists() else None

    try:
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads, closing(Pool()) as pool:
            return list(filter(None, threads.map(work, range(len(shares)))))
    except Crashed as crash:
        raise _explain(crash) from None
    except WorkError as error:  # of the machine, such as a full disk
        raise Stopped(f"TFLite Micro could not finish. {error}") from None


def _explain(crash: Crashed) -> Refused:
    if missing := re.search(r"Failed to get registration from op code (\w+)", crash.log):
        return Refused(f"TFLite Micro has no {missing[1]} op.")
    if failed := re.search(r"(.*)\n+Node (\w+) \(number \S+\) failed", "\n" + crash.log.replace("\r", "")):
        detail = re.sub(r"^\S+\.(cc|h)(:\d+)? ", "", failed[1]).rstrip(". ")
        return Refused(f"TFLite Micro can't run its {failed[2]} op" + (f" ({detail})." if detail else "."))
    if crash.exit_status == -signal.SIGALRM:
        return Refused(f"a call to TFLite Micro took over {worker.CALL_SECONDS} s.")
    return Refused(f"TFLite Micro crashed on it ({crash}).")

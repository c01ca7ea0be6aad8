"""Runs in a worker process, since TFLite Micro aborts or crashes where other runtimes raise."""

from __future__ import annotations

import os
import signal
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOMY = 2**28  # bytes; untouched pages cost nothing
STEP = 16  # the arena's alignment
CALL_SECONDS = 60


def with_margin(smallest: int) -> int:
    """A tenth more, and at least 1 KB: the bookkeeping differs among builds and releases of the runtime."""
    return smallest + max(1024, -(-smallest // (10 * STEP)) * STEP)


def load(model: bytes, arena: int) -> Any:
    from tflite_micro import runtime

    signal.alarm(CALL_SECONDS)
    return runtime.Interpreter.from_bytes(model, arena_size=arena)


def call(interpreter: Any, x: Sequence[np.ndarray], output: int = 0) -> np.ndarray:
    """`x` has an array for each input."""
    signal.alarm(CALL_SECONDS)
    for index, values in enumerate(x):
        interpreter.set_input(values, index)
    if interpreter.invoke():
        raise RuntimeError("The call failed.")
    return interpreter.get_output(output)


def runs(model: bytes, arena: int, x: Sequence[np.ndarray], expected: np.ndarray) -> bool:
    """Tried in a process of its own, since an arena that is too small can corrupt memory."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        os._exit(call(load(model, arena), x).tobytes() != expected.tobytes())
    finally:
        os._exit(1)


def smallest_arena(model: bytes, x: Sequence[np.ndarray], expected: np.ndarray) -> int:
    """Found by trial: the size that the runtime reports leaves out what it needs while it starts."""
    enough = 2**12
    while enough < ROOMY and not runs(model, enough, x, expected):
        enough *= 4
    return STEP * bisect_left(range(0, enough, STEP), True, key=lambda arena: runs(model, arena, x, expected))


def work(report: object, model_path: str, inputs_path: str, outputs_path: str, output: int, stateful: bool) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    model, arrays = Path(model_path).read_bytes(), dict(np.load(inputs_path, allow_pickle=False))
    interpreter, inputs = load(model, ROOMY), list(zip(*arrays.values(), strict=True))
    if inputs:
        smallest = smallest_arena(model, inputs[0], call(interpreter, inputs[0]))
        interpreter = load(model, arena := with_margin(smallest))
        outputs = [call(load(model, arena) if stateful else interpreter, x, output) for x in inputs]
        np.savez(outputs_path, outputs=outputs, smallest=smallest)

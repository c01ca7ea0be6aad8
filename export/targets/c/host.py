"""A compiled file, built for this machine and run in this process."""

from __future__ import annotations

import ctypes
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from catalogue.runtime.adapter import Adapter
from catalogue.runtime.model import CORES, Model
from catalogue.runtime.records import checksum
from catalogue.runtime.samples import Inputs, Rows, Samples
from export.compiler import Program, Unsupported, compiled
from export.manifest import Memory
from export.rendering import render
from export.targets import Inference
from export.targets.c import toolchain
from export.tflite import feeding

BATCH = 32  # samples for a call, during which Ctrl-C must wait


class HostBuild:
    def __init__(self, program: Program) -> None:
        self.program = program
        batches = render("c/batches.c.j2", inputs=program.inputs, outputs=program.outputs)
        library = toolchain.build({**program.sources, "batches.c": batches}, "-shared", "-nostdlib", "-O3")
        self._idle = SimpleQueue[Callable[..., None]]()
        self._copies = min(CORES, 8)
        # Each thread needs an arena, and so a copy of the library. Windows can't delete one that is loaded.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for number in range(self._copies):
                Path(folder, f"{number}.dll").write_bytes(library)
                self._idle.put(ctypes.CDLL(str(Path(folder, f"{number}.dll"))).run_batch)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From an array of samples for each input, one for each output, as the file stores them."""
        count, program = len(inputs[0]), self.program
        arrays = [
            np.ascontiguousarray(values, port.dtype).reshape(count, port.size)
            for values, port in zip(inputs, program.inputs, strict=True)
        ]
        outputs = [np.empty((count, port.size), port.dtype) for port in program.outputs]

        def work(start: int) -> None:
            run_batch = self._idle.get()
            run_batch(min(BATCH, count - start), *(ctypes.c_void_p(one[start].ctypes.data) for one in arrays + outputs))
            self._idle.put(run_batch)

        with ThreadPoolExecutor(self._copies) as threads:
            list(threads.map(work, range(0, count, BATCH)))
        return outputs


def built(path: Path) -> HostBuild:
    """Raises `Unsupported`. An export runs each file several times, so the last few are kept."""
    return _built(path, checksum(path))


@lru_cache(4)
def _built(path: Path, _checksum: str) -> HostBuild:
    return HostBuild(compiled(path))


def run(path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
    if not isinstance(parts[0], Rows | Inputs):
        raise Unsupported("the C target needs fixed shapes, and a graph has none.")
    build, model = built(path), Model(path, adapter=adapter)
    stored = build.run(feeding.stored_inputs(model, parts))[model.adapter.output]
    return Inference(feeding.answers(model, stored, parts), Memory(ram_bytes=build.program.arena_bytes))

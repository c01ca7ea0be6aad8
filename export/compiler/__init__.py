"""A compiler from a `.tflite` file to C99: read, rewrite, plan the memory, and fill templates.

`ops/` reads each op into nodes, `passes/` rewrites their graph, and `kernels/` has the fast forms of int8 layers.
"""

from __future__ import annotations

from pathlib import Path

from export.compiler import memory, passes, reader
from export.compiler.graph import Unsupported
from export.compiler.program import Program, emit

__all__ = ["Program", "Unsupported", "compiled"]


def compiled(path: Path, name: str = "model") -> Program:
    """The sources NAME.h and NAME.c. Raises `Unsupported`, or for a damaged file `InputError`."""
    graph = reader.read(path)
    for rewrite in passes.ALL:
        rewrite(graph)
    return emit(graph, memory.plan(graph), name)

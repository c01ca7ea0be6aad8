"""The shapes of a file's tensors as it runs. With a free batch size, those that it states can be mere placeholders."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from catalogue.isolation import Crashed, Report, isolated
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.model import Model


def running_shapes(path: Path) -> dict[int, list[int]]:
    """By index. Found in a process of its own, since a damaged file can crash the runtime."""
    try:
        return {one["index"]: one["shape"] for one in isolated(f"{__name__}:_work", {"path": path})}
    except Crashed as crash:
        raise InputError(f"{path} crashed LiteRT ({crash}). Is it a whole .tflite file?") from None


def _work(report: Report, path: str) -> None:
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Model(Path(path), experimental_op_resolver_type=plain).interpreter
    with reading(path, "Is it a whole .tflite file?"):
        for one in interpreter.get_input_details():
            interpreter.set_tensor(one["index"], np.ones(one["shape"], one["dtype"]))
        interpreter.invoke()
    for one in interpreter.get_tensor_details():
        report(index=one["index"], shape=one["shape"].tolist())

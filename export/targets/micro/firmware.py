"""C++ sources that run one file in TFLite Micro, from raw input to an answer."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from catalogue.run import kind_named
from catalogue.runtime.adapter import Adapter, Readout
from catalogue.runtime.bundle import self_test_tolerance
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import RESOURCE_OPS, Model, Tensor
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Rows
from export.manifest import Artifact, Manifest
from export.rendering import render, templates
from export.targets.micro import runner

FILES = ("unit.h", "unit.cpp", "input.cpp", "model.cpp", "self_test.cpp")
C_TYPES = {"float32": "float", "float64": "double"} | {one: f"{one}_t" for one in ("int8", "int16", "int32", "uint8")}
ODD_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}
CANDIDATES, CASES = 48, 3  # inputs for the self-test


def write(bundle: Path, manifest: Manifest, artifact: Artifact) -> None:
    """Make the folder of sources for one of a bundle's files."""
    path, folder = bundle / artifact.file, bundle / "firmware" / artifact.precision
    model, kind = Model(path, adapter=manifest.adapter), kind_named(manifest.kind)
    if RESOURCE_OPS & set(artifact.ops):
        raise WorkError(
            f"{manifest.model} keeps its state in resource variables, which this firmware does not set up. "
            "Make the state an input and an output, or leave out --target."
        )
    raw, expected = _known_answers(manifest.encoder, path, manifest.adapter)
    places = [one["index"] for one in model.interpreter.get_input_details()]
    inputs = {name: _tensor(one) | {"place": places.index(one["index"])} for name, one in model.inputs.items()}
    tensor, feed = inputs.pop(model.adapter.input), model.adapter.feed
    feed = None if feed is None or feed.changes_nothing(manifest.shape[-1]) else feed
    encoded = {"type": "float", "size": math.prod(manifest.shape), "scale": 1.0, "zero_point": 0}
    context = {
        **dict(manifest),
        "decoder": manifest.decoder_of(artifact.precision),
        "artifact": artifact,
        "content": np.frombuffer(path.read_bytes(), np.uint8),
        "methods": [resolver_method(op) for op in artifact.ops],
        "input": encoded if feed else tensor,  # what `encode` makes
        "tensor": tensor,
        "states": list(inputs.values()),
        "stateful": model.stateful,
        "feed": feed,
        "pixels": kind.pixels,
        "readout": None if model.adapter.readout == Readout() else model.adapter.readout,
        "output_place": model.adapter.output,
        "output": _tensor(model.output),
        "raw_type": C_TYPES[raw.dtype.name],
        "raw": raw.reshape(len(raw), -1),
        "expected": expected,
        "tolerance": self_test_tolerance(model, expected),
    }
    names = vars(templates().get_template(f"{manifest.decoder.task}.j2").module)
    folder.mkdir(parents=True)
    for name in FILES:
        text = render(f"{name}.j2", **context, unit=names["unit"], verb=names["verb"])
        (folder / name.replace("unit", names["unit"])).write_text(text, encoding="ascii")


def resolver_method(op: str) -> str:
    """CONV_2D -> AddConv2D"""
    return "Add" + ODD_METHODS.get(op, op.title().replace("_", ""))


def _tensor(tensor: Tensor) -> Json:
    scale, zero_point = tensor["quantization"]
    if not (c_type := C_TYPES.get(name := np.dtype(tensor["dtype"]).name)):
        raise WorkError(f"The firmware can't take or give a tensor of {name}. Leave out --target.")
    return {"type": c_type, "size": math.prod(tensor["shape"]), "scale": scale or 1.0, "zero_point": zero_point}


def _known_answers(encoder: Encoder, path: Path, adapter: Adapter | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Made-up raw inputs, and what Python's preprocessing and TFLite Micro make of them."""
    raw, x = encoder.examples(CANDIDATES)
    (answers,) = runner.run(path, Rows(x=x), adapter=adapter).outputs
    # Answers far apart, so that no constant passes; the first is a doubtful one, which any wrong scaling moves.
    chosen = [int(answers.max(1).argmin())]
    while len(chosen) < CASES:
        chosen.append(int(np.abs(answers[:, None] - answers[chosen]).max(2).min(1).argmax()))
    return raw[chosen], answers[chosen]

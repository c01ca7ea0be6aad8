"""C++ sources that run one file in TFLite Micro, from raw input to an answer."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from catalogue.runtime.bundle import self_test_tolerance
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.model import Model, Tensor
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Rows
from export.manifest import Artifact, Manifest
from export.rendering import render, templates
from export.targets.micro import runner

FILES = ("unit.h", "unit.cpp", "input.cpp", "model.cpp", "self_test.cpp")
C_TYPES = {"float32": "float", "float64": "double", "int8": "int8_t", "int16": "int16_t", "uint8": "uint8_t"}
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
    model, (raw, expected) = Model(path), _known_answers(manifest.encoder, path)
    context = {
        **dict(manifest),
        "decoder": artifact.decoder or manifest.decoder,
        "artifact": artifact,
        "content": np.frombuffer(path.read_bytes(), np.uint8),
        "methods": [resolver_method(op) for op in artifact.ops],
        "input": _tensor(model.inputs["x"]),
        "output": _tensor(model.output),
        "raw_type": C_TYPES[raw.dtype.name],
        "raw": raw.reshape(len(raw), -1),
        "expected": expected,
        "tolerance": self_test_tolerance(model),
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
    c_type = C_TYPES[np.dtype(tensor["dtype"]).name]
    return {"type": c_type, "size": math.prod(tensor["shape"]), "scale": scale or 1.0, "zero_point": zero_point}


def _known_answers(encoder: Encoder, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Made-up raw inputs, and what Python's preprocessing and TFLite Micro make of them."""
    raw, x = encoder.examples(CANDIDATES)
    (answers,) = runner.run(path, Rows(x=x)).outputs
    # Answers far apart, so that no constant passes; the first is a doubtful one, which any wrong scaling moves.
    chosen = [int(answers.max(1).argmin())]
    while len(chosen) < CASES:
        chosen.append(int(np.abs(answers[:, None] - answers[chosen]).max(2).min(1).argmax()))
    return raw[chosen], answers[chosen]

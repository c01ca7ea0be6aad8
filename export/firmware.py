"""C++ sources that run one file in TFLite Micro, from raw input to a label."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from catalogue.runtime import nodes, preprocessing, series, tables
from catalogue.runtime.bundle import SELF_TEST_TOLERANCE
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Encoder, Rows
from export import micro

FILES = ("classifier.h", "classifier.cpp", "input.cpp", "model.cpp", "self_test.cpp")
C_TYPES = {"float32": "float", "float64": "double", "int8": "int8_t", "int16": "int16_t", "uint8": "uint8_t"}
ODD_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}
CANDIDATES, CASES = 48, 3  # inputs for the self-test


class Feature(NamedTuple):
    """One input of a table's model: `(transform(column, parameter) - mean) / scale`."""

    column: int
    transform: str
    parameter: float = 0.0
    mean: float = 0.0
    scale: float = 1.0


def write(folder: Path, pages: jinja2.Environment, manifest: dict[str, Any], path: Path) -> None:
    """Make `folder`, with the sources for one of the manifest's files."""
    encoder, model = manifest["encoder"], Model(path)
    artifact = next(one for one in manifest["artifacts"] if one["file"] == path.name)
    raw, expected = _known_answers(encoder, path, manifest["shape"])
    is_table = encoder["format"] == "tables"
    context = {
        **manifest,
        "artifact": artifact,
        "content": np.frombuffer(path.read_bytes(), np.uint8),
        "methods": [resolver_method(op) for op in artifact["ops"]],
        "input": _tensor(model.inputs["x"]),
        "output": _tensor(model.output),
        "raw_type": C_TYPES[raw.dtype.name],
        "raw": raw.reshape(len(raw), -1),
        "expected": expected,
        "tolerance": SELF_TEST_TOLERANCE,
        "features": list(_features(encoder)) if is_table else [],
        "limit": tables.LIMIT if is_table else series.LIMIT,
    }
    pages.filters |= {"c_string": c_string, "c_numbers": c_numbers}
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / name).write_text(pages.get_template(f"firmware/{name}.j2").render(context), encoding="ascii")


def resolver_method(op: str) -> str:
    """CONV_2D -> AddConv2D"""
    return "Add" + ODD_METHODS.get(op, op.title().replace("_", ""))


def c_string(text: str) -> str:
    """A UTF-8 literal in plain ASCII. Octal escapes end after three digits; hex ones would swallow the next letter."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?*' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def c_numbers(values: Iterable[float] | float, dtype: str | None = None) -> str:
    """Literals that the compiler reads back exactly."""
    array = np.asarray(values, dtype).ravel()
    suffix = "f" * (array.dtype == np.float32)
    words, across = [str(value) + suffix for value in array], 20 if array.itemsize == 1 else 7
    return ",\n    ".join(", ".join(words[start : start + across]) for start in range(0, len(words), across))


def _tensor(tensor: dict[str, Any]) -> dict[str, Any]:
    scale, zero_point = tensor["quantization"]
    c_type = C_TYPES[np.dtype(tensor["dtype"]).name]
    return {"type": c_type, "size": math.prod(tensor["shape"]), "scale": scale or 1.0, "zero_point": zero_point}


def _features(encoder: Encoder) -> Iterator[Feature]:
    """The steps of `runtime.tables.encode_column`, as rows of a table."""
    for place, column in enumerate(encoder["columns"]):
        if column["type"] == "category":
            yield from (Feature(place, "kEquals", index) for index in range(len(column["values"])))
            continue
        steps = [("kArcsinh", column["knee"]) if column.get("knee") else ("kPlain", 0.0)]
        if column["type"] == "date":
            steps += [(wave, cycle) for wave in ("kSine", "kCosine") for cycle in tables.CYCLES]
        for (transform, parameter), mean, scale in zip(steps, column["mean"], column["scale"], strict=True):
            yield Feature(place, transform, parameter, mean, scale)
        if column["flag_blanks"]:
            yield Feature(place, "kIsBlank")


def _known_answers(encoder: Encoder, path: Path, shape: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Made-up raw inputs, and what Python's preprocessing and TFLite Micro make of them."""
    random = np.random.default_rng(0)
    if encoder["format"] == "tables":
        raw = preprocessing.made_up_cells(encoder, random.standard_normal((CANDIDATES, len(encoder["columns"]))))
        x = tables.encode(encoder, preprocessing.as_table(encoder, raw))
    else:
        noise = np.stack([random.standard_normal(shape) * gain for gain in np.geomspace(0.1, 2, CANDIDATES)])
        if encoder["format"] == "images":
            raw = x = (128 * np.abs(noise)).clip(0, 255).astype(np.uint8)
        else:
            raw = preprocessing.made_up_readings(encoder, noise)
            x = (nodes.encode_features if encoder["format"] == "nodes" else series.standardise)(encoder, raw)
    answers = micro.run(path, Rows(x=x)).probabilities[0]
    # Answers far apart, so that no constant passes; the first is a doubtful one, which any wrong scaling moves.
    chosen = [int(answers.max(1).argmin())]
    while len(chosen) < CASES:
        chosen.append(int(np.abs(answers[:, None] - answers[chosen]).max(2).min(1).argmax()))
    return raw[chosen], answers[chosen]

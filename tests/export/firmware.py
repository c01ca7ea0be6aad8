"""Any target's firmware, built for this machine and called from Python. LiteRT stands in for TFLite Micro."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.decoders.outputs import OutputDecoder
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.encoders.nodes import NodeEncoder
from catalogue.runtime.encoders.series import SeriesEncoder
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.encoders.tensors import TensorEncoder
from catalogue.runtime.model import Model
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular.columns import Column
from catalogue.runtime.tabular.sheets import Conventions
from export.manifest import Manifest, Memory
from export.targets import TARGETS, Inference
from tests.support import need

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion", "-Werror"]
HEADERS = ("micro/micro_interpreter.h", "micro/micro_mutable_op_resolver.h", "schema/schema_generated.h")
ARENA = 4096
NAMES = ['say "hi"', "*/ end /*", "crème brûlée", "back\\", "??/", "two\nlines", "é1a", "%s{{ 1 }}", "猫", "'"]
NUMBERS = [Column("*/ a", "number", True, [5.0], [2.0]), Column("b", "number", False, [1.0], [1.5], asinh_scale=3.0)]
DATE = Column("c", "date", mean=[1.7e9] + [0.1] * 6, scale=[2e7] + [0.7] * 6)


def categories(count):
    return Column("d", "category", values=["", *(f'"{n}' for n in range(count - 1))])


# The digits model has 64 inputs and 10 outputs. So have all of these, which make it pass for any other model.
ENCODERS = {
    "images": ImageEncoder([8, 8, 1], [291.5, 304.0]),
    "recordings": SeriesEncoder([32, 2], Scaling([1000.0, -2.1], [8.0, 1e-5]), None),
    "nodes": NodeEncoder(list(map(str, range(64))), Scaling([0.0] * 64, [1.0] * 64), True, Conventions()),
    "tables": TableEncoder([*NUMBERS, DATE, categories(54)], Conventions()),
    "tensors": TensorEncoder([4, 16]),
}
DECODERS = {
    "classify": ClassDecoder(NAMES),
    "regress": ValueDecoder(NAMES, [-7.0, 3e5] * 5, [2.0, 1e4] * 5, [], [[-6.5], []] * 5, [[0.1, 0.3], [900.0]] * 5),
    "outputs": OutputDecoder(),
}


def in_litert(path, *parts, adapter=None):
    return Inference([Model(path, adapter=adapter).predict(part) for part in parts], Memory())


def need_c_target():
    if not os.environ.get("CI"):
        pytest.importorskip("ziglang")


def disguised(export, folder, target, kind="images", task="classify", precision="int8", **changes):
    """The manifest of a new bundle around one of the digits model's files, and its firmware."""
    if target == "c":
        need_c_target()
    manifest = Manifest.open(Path(export["bundle"]))
    (artifact,) = [one for one in manifest.artifacts if one.precision == precision]
    artifact.ram_bytes, encoder = ARENA, changes.get("encoder", ENCODERS[kind])
    parts = {"encoder": encoder, "decoder": DECODERS[task], "shape": getattr(encoder, "shape", [64])}
    manifest = manifest.model_copy(update={"target": target, "kind": kind, "artifacts": [artifact]} | parts | changes)
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(export["bundle"], artifact.file), folder)
    with mock.patch.object(TARGETS["micro"], "run", in_litert):
        TARGETS[target].package(folder, manifest)
    return manifest, artifact.firmware(folder)


def build_arguments(folder, scratch):
    """What a compiler needs for a firmware folder: its sources and flags, with the stand-in if it uses a runtime."""
    if (folder / "src").is_dir():
        return ["-std=c99", *WARNINGS, f"-I{folder}/src", *folder.glob("src/*.c")]
    for header in (scratch / "tensorflow/lite" / name for name in HEADERS):
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(f'#include "{Path(__file__).with_name("micro_stand_in.h")}"\n')
    sources = sorted(folder.glob("*.cpp"))
    methods = [f"METHOD({one})" for path in sources for one in re.findall(r"ops\.(\w+)\(", path.read_text())]
    return ["-std=c++17", *WARNINGS, f"-I{folder}", f"-I{scratch}", f"-DMETHODS={' '.join(methods)}", *sources]


class Host(ctypes.Structure):
    _fields_ = [
        ("add_op", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)),
        ("allocate", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)),
        ("reset", ctypes.CFUNCTYPE(ctypes.c_bool)),
        ("invoke", ctypes.CFUNCTYPE(ctypes.c_bool)),
        ("inputs", ctypes.c_void_p * 4),
        ("outputs", ctypes.c_void_p * 4),
    ]


class StandIn:
    """The other half of micro_stand_in.h. The step that `failing` names gives an error."""

    def __init__(self, library, path):
        self.runtime, self.host = Model(path).interpreter, Host.in_dll(library, "host")
        self.failing, self.methods, self.starts = None, [], []
        self.inputs, self.outputs = self.runtime.get_input_details(), self.runtime.get_output_details()
        self.buffers = {one["index"]: np.full(one["shape"], 99, one["dtype"]) for one in self.inputs + self.outputs}
        for slots, tensors in ((self.host.inputs, self.inputs), (self.host.outputs, self.outputs)):
            slots[: len(tensors)] = [self.buffers[one["index"]].ctypes.data for one in tensors]
        for name, callback in Host._fields_[:4]:
            setattr(self.host, name, callback(getattr(self, name)))

    def add_op(self, method):
        self.methods.append(method.decode())
        return self.failing != "add_op"

    def allocate(self, model, arena, size):
        self.starts.append((model, arena, size))
        return self.failing != "allocate"

    def reset(self):
        self.runtime.reset_all_variables()
        return True

    def invoke(self):
        for one in self.inputs:
            self.runtime.set_tensor(one["index"], self.buffers[one["index"]])
        self.runtime.invoke()
        for one in self.outputs:
            self.buffers[one["index"]][:] = self.runtime.get_tensor(one["index"])
        return self.failing != "invoke"


class Firmware:
    """Freshly started, with any `program` of a user's compiled in. `c` has its functions."""

    def __init__(self, folder, program=""):
        scratch = Path(tempfile.mkdtemp(dir=folder.parents[1]))
        arguments = build_arguments(folder, scratch)
        if program:
            (scratch / "program.cpp").write_text(program)
            arguments.append(scratch / "program.cpp")
        compiler = need("g++" if "-std=c++17" in arguments else "gcc")
        flags = ["-shared", "-fPIC", "-fno-gnu-unique", "-o", scratch / "firmware.so", "-lm"]
        subprocess.run([compiler, *arguments, *flags], check=True)
        self.c = ctypes.CDLL(str(scratch / "firmware.so"))
        self.path = folder.parents[1] / f"model-{folder.name}.tflite"
        self.stand_in = StandIn(self.c, self.path) if hasattr(self.c, "host") else None

    def call(self, function, returns, *arguments):
        function = getattr(self.c, function)
        function.restype = returns
        return function(*(one.ctypes if isinstance(one, np.ndarray) else one for one in arguments))

    def self_test(self):
        return self.call("model_self_test", ctypes.c_bool)


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


def class_result(count=10):
    label, number = ctypes.c_char_p, ctypes.c_float
    return structure(
        index=ctypes.c_int, label=label, probability=number, probabilities=number * count, ok=ctypes.c_bool
    )


def value_result(count=10):
    return structure(ok=ctypes.c_bool, **dict.fromkeys(("values", "low", "high", "outputs"), ctypes.c_float * count))

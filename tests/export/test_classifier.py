"""classifier.cpp is compiled against a stand-in for TFLite Micro, which hands each call to LiteRT."""

import ctypes
import functools
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows
from export import bundle
from export.tflite.anatomy import describe
from tests.export.test_firmware import CLASSES, CORTEX_M4, ENCODERS, WARNINGS, write_firmware
from tests.support import need

ARENA = 4096
HEADERS = ("micro/micro_interpreter.h", "micro/micro_mutable_op_resolver.h", "schema/schema_generated.h")
PROBE = """
#include "classifier.h"
#include "micro_stand_in.h"
using namespace classifier;
extern "C" {
Host host;
void classify_raw(const Raw* raw, Result* result) { *result = classify(raw); }
bool passes_self_test() { return self_test(); }
size_t used_bytes() { return arena_used_bytes(); }
#ifdef recordings
void classify_stream(const Raw* raw, Result* result, int steps) {
  Window window;
  for (int i = 0; i < steps; ++i) window.push(raw + i * kChannels);
  *result = classify(window);
}
#endif
}
"""


class Result(ctypes.Structure):
    _fields_ = [
        ("index", ctypes.c_int),
        ("label", ctypes.c_char_p),
        ("probability", ctypes.c_float),
        ("probabilities", ctypes.c_float * len(CLASSES)),
    ]


class Host(ctypes.Structure):
    _fields_ = [
        ("add_op", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)),
        ("allocate", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)),
        ("invoke", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)),
    ]


class Board:
    """Freshly started firmware. The step of the runtime that `failing` names gives an error."""

    def __init__(self, library, path, failing=None):
        self.c, self.path, self.failing, self.ops, self.arenas = ctypes.CDLL(str(library)), path, failing, [], []
        self.c.passes_self_test.restype, self.c.used_bytes.restype = ctypes.c_bool, ctypes.c_size_t
        self.host, self.distort = Host.in_dll(self.c, "host"), lambda output: output
        for name, callback in Host._fields_:
            setattr(self.host, name, callback(getattr(self, name)))

    def add_op(self, name):
        self.ops.append(name.decode())
        return self.failing != "add_op"

    def allocate(self, model, arena, size):
        self.arenas.append((arena % 16, size))
        self.runtime = Interpreter(model_content=ctypes.string_at(model, self.path.stat().st_size))
        self.runtime.allocate_tensors()
        return self.failing != "allocate"

    def invoke(self, source, target):
        (given,), (made,) = self.runtime.get_input_details(), self.runtime.get_output_details()
        x = np.empty(given["shape"], given["dtype"])
        ctypes.memmove(x.ctypes, source, x.nbytes)
        self.runtime.set_tensor(given["index"], x)
        self.runtime.invoke()
        output = self.distort(self.runtime.get_tensor(made["index"])).tobytes()
        ctypes.memmove(target, output, len(output))
        return self.failing != "invoke"

    def classify(self, raw, *steps):
        result = Result()
        (self.c.classify_stream if steps else self.c.classify_raw)(raw.ctypes, ctypes.byref(result), *steps)
        return result


def compile_in(folder, compiler, *arguments):
    includes = ["-I.", f"-I{Path(__file__).parent}"]
    subprocess.run([need(compiler), *WARNINGS, *includes, *arguments], cwd=folder, check=True)


@pytest.fixture(scope="module")
def built(digits_export, tmp_path_factory):
    @functools.cache
    def build(kind, precision):
        path = Path(digits_export["bundle"], bundle.file_name(precision))
        folder = write_firmware(tmp_path_factory.mktemp(kind), kind, path, ARENA)
        for header in (folder / "tensorflow/lite" / name for name in HEADERS):
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_text('#include "micro_stand_in.h"\n')
        (folder / "probe.cpp").write_text(PROBE)
        compile_in(folder, "g++", "-shared", "-fPIC", f"-D{kind}", *folder.glob("*.cpp"), "-o", "firmware.so")
        return folder, path

    return build


@pytest.fixture
def start(built, tmp_path):
    def power_on(kind="images", precision="int8", failing=None):
        folder, path = built(kind, precision)
        return Board(shutil.copy(folder / "firmware.so", tmp_path), path, failing)  # a copy has statics of its own

    return power_on


def assert_answers(result, expected):
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-5)
    assert (result.index, result.label.decode()) == (expected.argmax(), CLASSES[expected.argmax()])
    assert result.probability == pytest.approx(expected.max(), abs=1e-5)


def assert_failed(result):
    assert (result.index, result.label, result.probability, any(result.probabilities)) == (-1, b"", 0, False)


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_pixels_get_pythons_answers(precision, start, digits_run):
    board, x = start("images", precision), digits_run.samples("val").arrays["x"].astype(np.uint8)
    expected = Model(board.path).predict(Rows(x=x))
    assert len(set(expected.argmax(1))) == len(CLASSES)
    for pixels, answer in zip(x, expected, strict=True):
        assert_answers(board.classify(pixels), answer)
    assert board.ops == describe(board.path).ops and board.arenas == [(0, ARENA)]  # aligned, and started once
    assert board.c.used_bytes() == ARENA - 16


def test_a_window_is_classified_once_it_is_full(start):
    board, encoder = start("recordings", "int16x8"), ENCODERS["recordings"]
    readings = encoder.scaling.undo(4 * np.random.default_rng(0).standard_normal((40, 2)))
    (expected,) = Model(board.path).predict(Rows(x=encoder.scaling.apply(readings[None, -32:])))
    assert_failed(board.classify(readings, 31))
    assert_answers(board.classify(readings, 40), expected)
    assert_answers(board.classify(readings[-32:]), expected)


@pytest.mark.parametrize("step", ["add_op", "allocate", "invoke"])
def test_a_failure_of_the_runtime_gives_no_label(step, start):
    board = start(failing=step)
    assert_failed(board.classify(np.zeros(64, np.uint8)))
    assert not board.c.passes_self_test() and bool(board.c.used_bytes()) == (step == "invoke")


def test_the_self_test_notices_a_runtime_that_answers_wrongly(start):
    board = start()
    assert board.c.passes_self_test()
    board.distort = lambda output: np.roll(output, 1)
    assert not board.c.passes_self_test()


def test_it_compiles_for_cortex_m4_without_warnings_or_a_heap(built):
    folder, _ = built("recordings", "int16x8")
    compile_in(folder, "arm-none-eabi-g++", *CORTEX_M4, "-c", "classifier.cpp")
    needed = subprocess.check_output([need("arm-none-eabi-nm"), "-uC", "classifier.o"], cwd=folder, text=True)
    assert "classifier::encode" in needed and not re.search("alloc|operator new", needed)

"""The firmware is compiled and run here; classifier.cpp in test_classifier.py."""

import ctypes
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.encoders.nodes import NodeEncoder
from catalogue.runtime.encoders.series import SeriesEncoder
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.model import Model, quantize
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular.columns import Column
from catalogue.runtime.tabular.sheets import Conventions
from export import bundle
from export.manifest import Manifest
from export.targets.micro import firmware
from export.tflite.anatomy import describe
from tests.support import need

if not os.environ.get("CI"):
    pytest.importorskip("tflite_micro")

WARNINGS = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion", "-Werror"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
CLASSES = ['say "hi"', "*/ end /*", "crème brûlée", "back\\", "??/", "two\nlines", "é1a", "%s{{ 1 }}", "猫", "'"]
DATE = {"mean": [1.7e9] + [0.1] * 6, "scale": [2e7] + [0.7] * 6}
COLUMNS = [
    Column("*/ a", "number", True, [5.0], [2.0]),
    Column("b", "number", False, [1.0], [1.5], asinh_scale=3.0),
    Column("c", "date", **DATE),
    Column("d", "category", values=["", *(f'"{n}' for n in range(53))]),
]
# Each has 64 inputs, as the digits model does.
ENCODERS = {
    "images": ImageEncoder([8, 8, 1], [291.5, 304.0]),
    "recordings": SeriesEncoder([32, 2], Scaling([1000.0, -2.0], [8.0, 1e-5]), None),
    "nodes": NodeEncoder(list(map(str, range(64))), Scaling([0.0] * 64, [1.0] * 64), True, Conventions()),
    "tables": TableEncoder(COLUMNS, Conventions()),
}
PROBE = """
#include "classifier.h"
using namespace classifier;
static const float* answer;
static int calls;
Result classifier::classify(const Raw*) {
  Result result = {};
  for (int c = 0; c < kClasses; ++c) result.probabilities[c] = answer[calls * kClasses + c];
  ++calls;
  return result;
}
extern "C" {
const char* label(int index) { return kLabels[index]; }
const unsigned char* model() { return kModel; }
void encode_raw(const Raw* raw, Input* input) { encode(raw, input); }
bool self_test_given(const float* answers) { answer = answers; calls = 0; return self_test(); }
#ifdef images
void pixels_of(const float* values, Raw* raw) { for (int i = 0; i < kRawSize; ++i) raw[i] = pixel(values[i]); }
#endif
#ifdef recordings
int encode_stream(const Raw* raw, int steps, Input* input) {
  Window window;
  for (int i = 0; i < steps; ++i) window.push(raw + i * kChannels);
  encode(window, input);
  return window.full();
}
#endif
}
"""


def write_firmware(folder, kind, path, arena=8):
    """The sources for a digits file, as if it took this kind of data."""
    manifest, encoder = Manifest.open(path.parent), ENCODERS[kind]
    artifact = next(one for one in manifest.artifacts if one.file == path.name)
    artifact.ram_bytes = arena
    manifest.encoder, manifest.decoder, manifest.shape = encoder, ClassDecoder(CLASSES), getattr(encoder, "shape", [64])
    shutil.copy(path, folder)
    firmware.write(folder, manifest, artifact)
    return folder / "firmware" / artifact.precision


class Firmware:
    def __init__(self, folder, kind, path):
        self.encoder, self.path, self.tensor = ENCODERS[kind], path, Model(path).inputs["x"]
        self.folder, self.sources = write_firmware(folder, kind, path), ["input.cpp", "model.cpp", "self_test.cpp"]
        (self.folder / "probe.cpp").write_text(PROBE)
        self.compile("g++", "-shared", "-fPIC", f"-D{kind}", "probe.cpp", "-o", "probe.so")
        self.c = ctypes.CDLL(str(self.folder / "probe.so"))
        self.c.label.restype, self.c.model.restype = ctypes.c_char_p, ctypes.c_void_p
        self.c.self_test_given.restype = ctypes.c_bool

    def compile(self, compiler, *flags):
        subprocess.run([need(compiler), *WARNINGS, *self.sources, *flags], cwd=self.folder, check=True)

    def assert_encodes(self, raw, expected, function="encode_raw", *arguments):
        inputs = np.zeros(64, self.tensor["dtype"])
        returned = getattr(self.c, function)(raw.ctypes, *arguments, inputs.ctypes)
        np.testing.assert_allclose(inputs, quantize(expected, self.tensor).ravel(), atol=1e-4)
        return returned


@pytest.fixture(scope="module")
def built(digits_export, tmp_path_factory):
    @functools.cache
    def build(kind, precision):
        return Firmware(tmp_path_factory.mktemp(kind), kind, Path(digits_export["bundle"], bundle.file_name(precision)))

    return build


VARIANTS = [("images", "int8"), ("recordings", "float32"), ("tables", "float32"), ("recordings", "int16x8")]


@pytest.mark.parametrize("kind, precision", VARIANTS)
def test_it_compiles_for_cortex_m4_without_warnings(built, kind, precision):
    built(kind, precision).compile("arm-none-eabi-g++", *CORTEX_M4, "-c")


def test_labels_and_the_aligned_model_arrive_unharmed(built):
    one = built("images", "int8")
    assert [one.c.label(index).decode() for index in range(10)] == CLASSES
    content = one.path.read_bytes()
    assert ctypes.string_at(one.c.model(), len(content)) == content and one.c.model() % 16 == 0


def test_pixels_are_quantized_as_in_python(built):
    pixels = np.linspace(0, 255, 64).astype(np.uint8)
    built("images", "int8").assert_encodes(pixels, pixels)


def test_a_sensors_values_become_the_pixels_of_python(built):
    kelvin, pixels = np.append(np.linspace(290, 305, 63), np.nan).astype(np.float32), np.zeros(64, np.uint8)
    built("images", "int8").c.pixels_of(kelvin.ctypes, pixels.ctypes)
    np.testing.assert_allclose(pixels, ENCODERS["images"].encode(kelvin.reshape(1, 8, 8, 1)).ravel(), atol=0.5)


@pytest.mark.parametrize("precision", ["float32", "int16x8"])
def test_the_ring_buffer_holds_the_last_window(built, precision):
    one = built("recordings", precision)
    readings = one.encoder.scaling.undo(6 * np.random.default_rng(0).standard_normal((75, 2)))
    readings[[50, 64], 0] = np.nan
    one.assert_encodes(readings[40:72], one.encoder.scaling.apply(readings[40:72]))
    last = one.encoder.scaling.apply(pd.DataFrame(readings).ffill().to_numpy()[-32:])
    assert one.assert_encodes(readings, last, "encode_stream", 75)
    assert not one.c.encode_stream(readings.ctypes, 31, np.zeros(64).ctypes)


def test_sparse_node_features_get_unit_length_as_in_python(built):
    one = built("nodes", "float32")
    for row in (np.arange(64) % 7 == 0, np.zeros(64)):
        one.assert_encodes(row.astype(np.float32), one.encoder.encode(row[None]))


def test_rows_are_encoded_as_in_python(built):
    one = built("tables", "float32")
    noise = 4 * np.random.default_rng(0).standard_normal((4, 12))
    noise[2, 1] = -86.5  # before 1970
    cells, texts = zip(*map(Column.example, COLUMNS, noise), strict=True)
    cells, table = np.stack(cells, 1), pd.concat(texts, axis=1, keys=[column.name for column in COLUMNS])
    cells[0], table.iloc[0] = [np.nan, np.nan, np.nan, 0], None
    for row, expected in zip(cells, one.encoder.encode(table), strict=True):
        one.assert_encodes(row, expected)


def test_the_self_test_passes_only_with_the_models_answers(built):
    one = built("images", "int8")
    _, answers = firmware._known_answers(one.encoder, one.path)
    assert one.c.self_test_given(answers.ctypes)
    for wrong in (*(np.tile(row, (3, 1)) for row in answers), answers * np.nan):
        assert not one.c.self_test_given(wrong.ctypes)


def test_the_resolver_has_exactly_the_files_ops(built):
    one = built("images", "int8")
    source = (one.folder / "classifier.cpp").read_text()
    methods = re.findall(r"ops\.(\w+)\(", source)
    assert len(methods) == len(describe(one.path).ops) and f"Resolver<{len(methods)}>" in source
    assert {"AddFullyConnected", "AddSoftmax"} <= set(methods)
    odd = ["DEPTHWISE_CONV_2D", "BATCH_MATMUL", "RELU6"]
    assert list(map(firmware.resolver_method, odd)) == ["AddDepthwiseConv2D", "AddBatchMatMul", "AddRelu6"]

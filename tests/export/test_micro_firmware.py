"""What only the firmware for TFLite Micro has: the runtime's start, and the C++ namespace."""

import ctypes
import re
import subprocess
from types import SimpleNamespace as Made

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator, TensorType

from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows
from export.targets.micro import resolver
from export.tflite.anatomy import describe
from tests.export.emulators import CORTEX_M4
from tests.export.firmware import ARENA, ENCODERS, NAMES, Firmware, build_arguments, class_result, disguised
from tests.support import need

CLASSIFIER = """
#include "classifier.h"
static classifier::Window window;
extern "C" {
void on_reading(const float reading[classifier::kChannels]) { window.push(reading); }
const char* activity() { return classifier::classify(window).label; }
const char* whole(const classifier::Raw* raw) { return classifier::kLabels[classifier::classify(raw).index]; }
bool ready() { return classifier::self_test() && classifier::arena_used_bytes() == classifier::kArenaBytes - 16; }
}
"""
OTHERS = {
    "regress": ("regressor", "double", "result.high[regressor::kTargets - 1]", "tables"),
    "outputs": ("network", "float", "result.outputs[9]", "tensors"),
}


def test_programs_classify_through_the_namespace(digits_export, tmp_path):
    firmware = Firmware(disguised(digits_export, tmp_path, "micro", "recordings", precision="float32")[1], CLASSIFIER)
    (raw, x), labels = ENCODERS["recordings"].examples(9), []
    expected = NAMES[Model(firmware.path).predict(Rows(x=x))[-1].argmax()]
    for reading in raw[-1]:
        firmware.call("on_reading", None, reading)
        labels.append(firmware.call("activity", ctypes.c_char_p).decode())
    assert labels == [""] * 31 + [expected] and firmware.call("whole", ctypes.c_char_p, raw[-1]).decode() == expected
    assert firmware.call("ready", ctypes.c_bool)


@pytest.mark.parametrize("task", OTHERS)
def test_programs_predict_through_the_namespace(task, digits_export, tmp_path):
    unit, raw_type, value, kind = OTHERS[task]
    program = f"""#include "{unit}.h"
        extern "C" float last(const {raw_type}* raw) {{
          {unit}::Result result = {unit}::predict(raw);
          return result.ok ? {value} : -1.0f;
        }}"""
    manifest, folder = disguised(digits_export, tmp_path, "micro", kind, task, "float32")
    firmware, (raw, x) = Firmware(folder, program), manifest.encoder.examples(1)
    (answer,) = manifest.decoder.answers(Model(firmware.path).predict(Rows(x=x)))
    expected = answer["outputs"][9] if "outputs" in answer else answer["high"][NAMES[9]]
    assert firmware.call("last", ctypes.c_float, raw) == pytest.approx(expected, rel=1e-4)


def test_the_runtime_starts_once_with_the_file_its_ops_and_the_arena_that_the_user_sets(digits_export, tmp_path):
    _, folder = disguised(digits_export, tmp_path, "micro")
    header = folder / "classifier.h"
    header.write_text(header.read_text().replace(f"kArenaBytes = {ARENA};", "kArenaBytes = 3000;"))
    firmware = Firmware(folder)
    assert firmware.self_test()
    ((model, arena, size),), content = firmware.stand_in.starts, firmware.path.read_bytes()
    assert (ctypes.string_at(model, len(content)), model % 16, arena % 16, size) == (content, 0, 0, 3000)
    assert firmware.stand_in.methods == list(map(resolver.method, describe(firmware.path).ops))
    assert "AddFullyConnected(ONLY(Register_FULLY_CONNECTED_INT8))" in (folder / "model.cpp").read_text()


@pytest.mark.parametrize("step", ["add_op", "allocate", "invoke"])
def test_a_failure_of_the_runtime_gives_no_label(step, digits_export, tmp_path):
    firmware = Firmware(disguised(digits_export, tmp_path, "micro")[1])
    firmware.stand_in.failing = step
    result = firmware.call("model_classify", class_result(), np.zeros(64, np.uint8))
    assert (result.ok, result.index, result.label, result.probability, any(result.probabilities)) == (0, -1, b"", 0, 0)
    assert not firmware.self_test()
    assert bool(firmware.call("model_arena_used_bytes", ctypes.c_size_t)) == (step == "invoke")


@pytest.mark.parametrize(
    ("op", "uses", "expected"),
    [
        ("DEPTHWISE_CONV_2D", ["INT8 INT8 INT32 INT8"], ("AddDepthwiseConv2D", "Register_DEPTHWISE_CONV_2D_INT8")),
        ("CONV_2D", ["INT16 INT8 INT64 INT16"], ("AddConv2D", "Register_CONV_2D_INT16")),
        ("CONV_2D", ["INT8 INT4 INT32 INT8"], ("AddConv2D", None)),
        ("SOFTMAX", ["INT8 INT16"], ("AddSoftmax", None)),
        ("BATCH_MATMUL", ["INT8 INT8 INT8", "FLOAT32 FLOAT32 FLOAT32"], ("AddBatchMatMul", None)),
        ("MUL", ["INT16 INT16 INT16"], ("AddMul", None)),
        ("RELU6", ["INT8 INT8"], ("AddRelu6", None)),
    ],
)
def test_an_op_gets_a_narrow_form_only_if_that_serves_every_use(op, uses, expected):
    tensors = [Made(type=number) for number in range(20)]  # so that a type is its own tensor's index
    types = [[getattr(TensorType, name) for name in use.split()] for use in uses]
    operators = [Made(opcodeIndex=0, inputs=one[:-1], outputs=one[-1:]) for one in types]
    code = Made(customCode=None, builtinCode=getattr(BuiltinOperator, op), deprecatedBuiltinCode=0)
    model = Made(operatorCodes=[code], subgraphs=[Made(tensors=tensors, operators=operators)])
    assert resolver.registrations(model) == [expected]


def test_two_names_link_for_cortex_m4_without_warnings_or_a_heap(digits_export, tmp_path):
    folders = [disguised(digits_export, tmp_path / name, "micro", name=name)[1] for name in ("model", "other")]
    (tmp_path / "both.cpp").write_text(
        '#include "classifier.h"\n#include "other_classifier.h"\n'
        "bool both() { return classifier::self_test() && other_classifier::self_test(); }\n"
    )
    arguments = dict.fromkeys(one for folder in folders for one in build_arguments(folder, tmp_path))
    link = [need("arm-none-eabi-g++"), *CORTEX_M4.flags, *arguments, "both.cpp", "-nostdlib", "-r", "-o", "both.o"]
    subprocess.run(link, cwd=tmp_path, check=True)
    needed = subprocess.check_output([need("arm-none-eabi-nm"), "-uC", "both.o"], cwd=tmp_path, text=True)
    assert not re.search("alloc|operator new|model|other", needed)

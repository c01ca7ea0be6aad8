"""Any bundle's firmware, compiled against a stand-in for TFLite Micro that hands each call to LiteRT."""

import ctypes
import re
import subprocess

import numpy as np

from catalogue.runtime.model import Model
from tests.export.test_classifier import HEADERS
from tests.export.test_firmware import WARNINGS
from tests.support import need

STAND_IN = """
#pragma once
#include <stddef.h>
#include <stdint.h>
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
struct TfLiteTensor { struct { void* data; } data; };
extern "C" TfLiteTensor inputs[4], outputs[4];
extern "C" void (*invoke)();
namespace tflite {
inline const void* GetModel(const void* content) { return content; }
template <unsigned> struct MicroMutableOpResolver { METHODS };
struct MicroInterpreter {
  template <typename Ops> MicroInterpreter(const void*, const Ops&, uint8_t*, size_t) {}
  TfLiteStatus AllocateTensors() { return kTfLiteOk; }
  TfLiteStatus Reset() { return kTfLiteOk; }
  TfLiteStatus Invoke() { invoke(); return kTfLiteOk; }
  TfLiteTensor* input(size_t index) { return inputs + index; }
  TfLiteTensor* output(size_t index) { return outputs + index; }
  size_t arena_used_bytes() const { return 1; }
};
}
"""
PROBE = """
#include "UNIT.h"
#include "tensorflow/lite/schema/schema_generated.h"
extern "C" {
TfLiteTensor inputs[4], outputs[4];
void (*invoke)();
bool passes_self_test() { return UNIT::self_test(); }
}
"""


def passes_self_test(bundle, precision, scratch):
    """Its self-test goes from raw input to answers, and expects those that Python's encoder and adapter gave."""
    folder, model = bundle / "firmware" / precision, Model(bundle / f"model-{precision}.tflite")
    unit = next(folder.glob("*.h")).stem
    methods = re.findall(r"ops\.(\w+)\(\)", (folder / f"{unit}.cpp").read_text())
    for header in (scratch / "tensorflow/lite" / name for name in HEADERS):
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text('#include "stand_in.h"\n')
    adders = "".join(f"TfLiteStatus {name}() {{ return kTfLiteOk; }}" for name in methods)
    (scratch / "stand_in.h").write_text(STAND_IN.replace("METHODS", adders))
    (scratch / "probe.cpp").write_text(PROBE.replace("UNIT", unit))
    library, sources = scratch / f"{unit}-{precision}.so", [*folder.glob("*.cpp"), scratch / "probe.cpp"]
    flags = [*WARNINGS, f"-I{scratch}", f"-I{folder}", "-shared", "-fPIC"]
    subprocess.run([need("g++"), *flags, *sources, "-o", library], check=True)

    c, runtime = ctypes.CDLL(str(library)), model.interpreter
    ends = {"inputs": runtime.get_input_details(), "outputs": runtime.get_output_details()}
    buffers = {one["index"]: np.full(one["shape"], 99, one["dtype"]) for end in ends.values() for one in end}
    for name, tensors in ends.items():
        (ctypes.c_void_p * 4).in_dll(c, name)[: len(tensors)] = [buffers[one["index"]].ctypes.data for one in tensors]

    @ctypes.CFUNCTYPE(None)
    def invoke():
        for one in ends["inputs"]:
            runtime.set_tensor(one["index"], buffers[one["index"]])
        runtime.invoke()
        for one in ends["outputs"]:
            buffers[one["index"]][:] = runtime.get_tensor(one["index"])

    ctypes.c_void_p.in_dll(c, "invoke").value = ctypes.cast(invoke, ctypes.c_void_p).value
    c.passes_self_test.restype = ctypes.c_bool
    return c.passes_self_test()

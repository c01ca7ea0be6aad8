"""The folder of the target c, in the hands of real compilers, build systems and emulated cores."""

import ctypes
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from catalogue.backend import tf
from catalogue.runtime.bundle import Bundle
from export import export
from export.manifest import Manifest
from export.targets import TARGETS
from export.targets.c import library
from export.tflite.anatomy import parse
from tests import support
from tests.benchmarks.test_foreign import convert
from tests.export.emulators import CORTEX_M4, RISC_V_32
from tests.export.firmware import WARNINGS, Firmware, build_arguments, disguised, need_c_target
from tests.support import need


@pytest.fixture(scope="module")
def exported(digits_run, digits_export, tmp_path_factory):
    need_c_target()
    out = tmp_path_factory.mktemp("library")
    options = [digits_run.folder, "--out", out, "--target", "c", "--precision", "int8", "--name", "digits"]
    return support.json_command("export", *options), options


@pytest.fixture(scope="module")
def folder(exported):
    return Path(exported[0]["artifacts"][0]["firmware"])


def example(folder):
    return [*build_arguments(folder, None), folder / "examples/main.c"]


def assert_ran(done):
    assert done.returncode == 0, done.stdout
    return re.fullmatch(r"Self-test: passed\nAnswer: (.*)\nOne inference: \d+\.\d us\n", done.stdout)[1]


def test_the_command_tells_where_the_named_firmware_is(exported, folder):
    assert f"Firmware: {folder}\n" in support.command("export", *exported[1]).stdout
    assert "digits_classify(raw)" in Path(exported[0]["bundle"], "README.md").read_text()
    properties = dict(line.split("=", 1) for line in (folder / "library.properties").read_text().splitlines())
    manifest = json.loads((folder / "library.json").read_text())
    assert manifest["name"] == properties["name"] == "digits"
    assert all((folder / "src" / header).is_file() for header in [properties["includes"], *manifest["headers"]])


def test_the_example_reads_digits_on_a_cortex_m4(exported, folder, digits_run, tmp_path):
    program, bundle = CORTEX_M4.build(tmp_path / "example", *example(folder)), Bundle(exported[0]["bundle"])
    samples = digits_run.samples("test")
    for digit in (3, 7):
        pixels = samples.values[samples.labels == digit][0, ..., 0].astype(np.uint8)
        pixels.tofile(tmp_path / "digit.raw")
        Image.fromarray(pixels).save(tmp_path / "digit.png")
        (answer,) = bundle.predict(tmp_path / "digit.png")
        label, percent = assert_ran(CORTEX_M4.run(program, "example", "digit.raw")).split()
        assert label == answer["label"] == str(digit)
        assert int(percent.strip("(%)")) == pytest.approx(100 * answer["probability"], abs=2)
    wrong = CORTEX_M4.run(program, "example", "digit.png")
    assert (wrong.returncode, wrong.stdout) == (2, "digit.png is missing, or not a file of 64 bytes.\n")


@pytest.mark.parametrize("core", [RISC_V_32, CORTEX_M4], ids=["risc-v", "cortex-m4"])
@pytest.mark.parametrize(
    ("kind", "task", "precision"),
    [("images", "outputs", "int8"), ("recordings", "classify", "int16x8"), ("tables", "regress", "float32")],
)
def test_the_self_test_passes_on_other_cores(core, kind, task, precision, digits_export, tmp_path):
    _, folder = disguised(digits_export, tmp_path, "c", kind, task, precision)
    assert_ran(core.run(core.build(tmp_path / "example", *example(folder))))


def test_the_self_test_notices_slightly_wrong_weights(folder, tmp_path):
    bundle = shutil.copytree(folder.parents[1], tmp_path / "bundle", ignore=shutil.ignore_patterns("firmware"))
    manifest = Manifest.open(bundle).model_copy(update={"name": "model"})
    TARGETS["c"].package(bundle, manifest)
    assert Firmware(bundle / "firmware/int8").self_test()
    content = (bundle / "model-int8.tflite").read_bytes()
    weights = max((one.data.tobytes() for one in parse(content).buffers if one.data is not None), key=len)
    (tmp_path / "wrong.tflite").write_bytes(content.replace(weights, bytes(byte & ~1 for byte in weights)))
    (bundle / "firmware/int8/src/model.c").write_text(library.compiled(tmp_path / "wrong.tflite").sources["model.c"])
    assert not Firmware(bundle / "firmware/int8").self_test()


def test_an_image_model_needs_no_heap_no_math_library_and_no_doubles(folder, tmp_path):
    arguments = [
        "-mcpu=cortex-m0plus",
        "-O2",
        *build_arguments(folder, None),
        "-nostdlib",
        "-r",
        "-o",
        tmp_path / "all",
    ]
    subprocess.run([need("arm-none-eabi-gcc"), *arguments], check=True)
    symbols = subprocess.check_output([need("arm-none-eabi-nm"), "-g", tmp_path / "all"], text=True)
    needed, offered = re.findall(r" U (\w+)", symbols), re.findall(r" [A-TV-Z] (\w+)", symbols)
    assert needed and all(re.fullmatch(r"mem\w+|__(aeabi|gnu|clz)(?!_d|_\w+2d$)\w+", one) for one in needed), needed
    assert offered and all(one.startswith("digits_") for one in offered)


def test_a_large_image_has_a_small_self_test(tmp_path):
    need_c_target()
    path = convert(tmp_path / "a.tflite", lambda x: tf.reduce_mean(x, (1, 2)), (1, 96, 96, 3))
    made = export(path, out=tmp_path / "out", target="c", input_range="-1,1", classes="red,green,blue")
    folder = Path(made["artifacts"][0]["firmware"])
    assert Firmware(folder).self_test()
    source, built = folder / "src/model_self_test.c", tmp_path / "self_test.o"
    subprocess.run([need("arm-none-eabi-gcc"), *CORTEX_M4.flags, "-Os", "-c", source, "-o", built], check=True)
    assert int(subprocess.check_output([need("arm-none-eabi-size"), built]).split()[9]) < 1500  # flash and RAM


def test_a_state_starts_from_zero_wherever_the_file_has_it(tmp_path):
    need_c_target()
    specs = [tf.TensorSpec((1, 2), name="state"), tf.TensorSpec((1, 5), name="x")]
    step = tf.function(lambda state, x: (state + 1, 3 * tf.concat([x, state], 1)), input_signature=specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([step.get_concrete_function()], step)
    (tmp_path / "a.tflite").write_bytes(converter.convert())
    folder = Path(export(tmp_path / "a.tflite", out=tmp_path / "out", target="c")["artifacts"][0]["firmware"])
    firmware = Firmware(folder)
    for place in ("", "_1"):
        firmware.call(f"model_input{place}", ctypes.POINTER(ctypes.c_float))[1] = 99
    firmware.call("model_predict", ctypes.c_bool, np.arange(5, dtype=np.float32))
    assert [firmware.call("model_value", ctypes.c_float, i) for i in range(7)] == [0, 3, 6, 9, 12, 0, 0]


@pytest.mark.parametrize("compiler", ["g++", "clang", "clang++"])
def test_it_compiles_without_warnings_as_c_and_as_cpp(compiler, folder, digits_export, tmp_path):
    others = [
        disguised(digits_export, tmp_path / kind, "c", kind, task, name=kind)[1]
        for kind, task in (("tables", "regress"), ("recordings", "outputs"))
    ]
    program = [need("g++")] if compiler == "g++" else [sys.executable, "-m", "ziglang", "cc"]
    language = ["-xc++", "-std=c++11"] if "++" in compiler else ["-std=c99"]
    for one in (folder, *others):
        sources = [*one.glob("src/*.c"), one / "examples/main.c"]
        subprocess.run([*program, *language, *WARNINGS, f"-I{one}/src", "-c", *sources], cwd=tmp_path, check=True)


def cmake(project, build):
    subprocess.run([need("cmake"), "-S", project, "-B", build], check=True)
    subprocess.run([need("cmake"), "--build", build], check=True)


def test_cmake_builds_the_example(folder, tmp_path):
    cmake(folder, tmp_path)
    assert_ran(subprocess.run([tmp_path / "digits_example"], capture_output=True, text=True))


def test_two_names_link_into_one_cmake_program(folder, digits_export, tmp_path):
    _, other = disguised(digits_export, tmp_path / "other", "c", "tables", "regress", "float32", name="prices")
    _, third = disguised(digits_export, tmp_path / "third", "c")
    (tmp_path / "main.cpp").write_text(
        '#include "digits_raw.h"\n#include "prices_raw.h"\n#include "model_raw.h"\n'
        "int main() { return !(digits_self_test() && prices_self_test() && model_self_test()); }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(both CXX)\n"
        + "".join(f'add_subdirectory("{one}" {number})\n' for number, one in enumerate([folder, other, third]))
        + "add_executable(both main.cpp)\ntarget_link_libraries(both digits prices model)\n"
    )
    cmake(tmp_path, tmp_path / "build")
    subprocess.run([tmp_path / "build/both"], check=True)

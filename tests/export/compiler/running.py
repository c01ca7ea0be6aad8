"""The ways to run a file: each takes the values of its inputs, and gives those of its outputs."""

import subprocess

import numpy as np
import pytest

from benchmarks.devices.cortex_m.cores import CORES, LINKER_SCRIPT
from benchmarks.devices.cortex_m.emulator import RAM, Emulator
from benchmarks.devices.cortex_m.firmware import EmulatedBuild
from tests.support import need

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-Werror"]
GUARD = b"\x5a" * 4


def reference(path, sample, count=1):
    interpreter = pytest.importorskip("tflite_micro").runtime.Interpreter.from_bytes(
        path.read_bytes(), arena_size=2**24
    )
    for place, values in enumerate(sample):
        interpreter.set_input(values, place)
    interpreter.invoke()
    return [interpreter.get_output(place).ravel() for place in range(count)]


def write(program, folder):
    for name, text in program.sources.items():
        (folder / name).write_text(text)


def sanitized(program, sample, folder, checks="address,undefined,float-cast-overflow"):
    """The portable form, built by GCC with its checks of addresses and of undefined behaviour. It runs twice."""
    reads = "".join(f"if (!fread({port.function}(), {port.nbytes}, 1, stdin)) return 1;" for port in program.inputs)
    writes = "".join(f"fwrite({port.function}(), {port.nbytes}, 1, stdout);" for port in program.outputs)
    main = f"int main(void) {{ {reads} model_invoke(); {reads} model_invoke(); {writes} return 0; }}"
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "model.h"\n{main}\n')
    write(program, folder)
    flags = [*STRICT, f"-fsanitize={checks}", "-fno-sanitize-recover=all"]
    subprocess.run([need("gcc"), *flags, "main.c", "model.c", "-o", "main"], cwd=folder, check=True)
    before = b"".join(np.flip(values).tobytes() for values in sample)
    given = before + b"".join(values.tobytes() for values in sample)
    done = subprocess.run(
        [folder / "main"], input=given, stdout=subprocess.PIPE, check=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    ends = np.cumsum([port.nbytes for port in program.outputs])
    return [
        np.frombuffer(done.stdout[end - port.nbytes : end], port.dtype)
        for port, end in zip(program.outputs, ends, strict=True)
    ]


def gcc_for_cortex_m4(program, folder, *flags):
    write(program, folder)
    kept = ",".join(f"-u,{port.function}" for port in program.inputs + program.outputs)
    command = [
        need("arm-none-eabi-gcc"),
        "-mcpu=cortex-m4",
        "-mthumb",
        "-mfloat-abi=hard",
        "-ffp-contract=off",
        *STRICT,
        *flags,
    ]
    command += [
        "-nostartfiles",
        "-Wl,--defsym=__stack_chk_guard=0x1000,--defsym=__stack_chk_fail=1",
        f"-Wl,-e,model_invoke,{kept}",
        "-T",
        LINKER_SCRIPT,
        "model.c",
        "-o",
        "model.elf",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return Emulator((folder / "model.elf").read_bytes(), CORES["cortex-m4"].timing)


def emulated(program, sample, emulator):
    """In RAM that holds rubbish, and with a guard after it."""
    if isinstance(emulator, str):
        emulator = EmulatedBuild.of(program, CORES[emulator]).emulator
    size = emulator.static_ram_bytes
    assert size == program.arena_bytes
    guard = GUARD * min(64, -size % 4096 // 4)
    emulator.write(RAM, np.random.default_rng(0).bytes(size) + guard)
    outputs = EmulatedBuild(program, emulator).run(sample)
    assert emulator.read(RAM, size + len(guard))[size:] == guard
    return outputs

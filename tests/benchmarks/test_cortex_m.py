"""The emulated cores: their counts against the manuals and against QEMU."""

import subprocess

import numpy as np
import pytest

from benchmarks import benchmark
from benchmarks.devices.cortex_m.cores import CORES
from benchmarks.devices.cortex_m.emulator import Emulator
from benchmarks.devices.cortex_m.firmware import EmulatedBuild
from catalogue.runtime.errors import WorkError
from export.compiler import compiled
from export.targets.c import toolchain
from tests.export.compiler import running
from tests.export.compiler.files import RELU
from tests.export.compiler.networks import Network
from tests.export.emulators import CORTEX_M4

# With -icount, an instruction takes a nanosecond, and the board's SysTick counts at 25 MHz.
COUNTER = """
#include <stdio.h>
#include "model.h"
int main(void) {
  volatile uint32_t *tick = (volatile uint32_t *)0xE000E010;
  tick[1] = 0xFFFFFF, tick[2] = 0, tick[0] = 5;
  while (!tick[2]) {}
  const uint32_t start = tick[2];
  model_invoke();
  printf("%lu", (unsigned long)(start - tick[2]) * 40);
  return 0;
}
"""


def profile(core, lines):
    """Of these instructions and a return."""
    text = "".join(f"{line.strip()}\\n" for line in f"{lines}; bx lr".split(";"))
    source = f'__attribute__((naked)) void run(void) {{ __asm__(".syntax unified\\n{text}"); }}'
    return Emulator(CORES[core].build({"run.c": source}, "run"), CORES[core].timing).profile("run")


@pytest.mark.parametrize(
    ("core", "lines", "cycles"),
    [
        ("cortex-m4", "smlad r0, r1, r2, r3; mla r0, r1, r2, r3; sdiv r0, r1, r2", 1 + 1 + 7),
        ("cortex-m4", "sub sp, #8; ldr r0, [sp]; ldr r1, [sp, #4]; str r1, [sp]; add sp, #8", 1 + 2 + 1 + 1 + 1),
        ("cortex-m4", "mov r0, sp; str r0, [r0, #-4]; ldr r1, [r0, #-4]; ldr r2, [r1, #-4]", 1 + 2 + 2 + 2),
        ("cortex-m4", "push {r4-r7}; ldrd r0, r1, [sp]; pop {r4-r7}", 5 + 3 + 5),
        ("cortex-m4", "movs r0, #3; 1: subs r0, #1; bne 1b; it eq; moveq r1, r1", 1 + 3 * 2 + 2 * 2 + 2),
        ("cortex-m4", "cmp r0, r0; it eq; moveq r1, r1; vdiv.f32 s0, s1, s2", 1 + 0 + 1 + 14),
        ("cortex-m0plus", "push {r4, r5}; ldr r0, [sp]; ldr r1, [sp, #4]; muls r0, r1; pop {r4, r5}", 3 + 4 + 1 + 3),
        ("cortex-m0plus", "movs r0, #3; 1: subs r0, #1; bne 1b", 1 + 3 * 2 + 2),
    ],
)
def test_cycles_follow_the_manuals(core, lines, cycles):
    assert profile(core, lines).cycles == cycles + {"cortex-m4": 3, "cortex-m0plus": 2}[core]


def test_the_stack_is_measured_and_a_wild_access_stops_the_core():
    assert profile("cortex-m4", "sub sp, #200; push {r0, r1}; add sp, #208").stack_bytes == 208
    with pytest.raises(WorkError, match="stopped the emulated core"):
        profile("cortex-m4", "mov r0, #0x30000000; str r0, [r0]")


@pytest.fixture(scope="module")
def network_file(tmp_path_factory):
    net = Network(0)
    x = net.conv(net.start((1, 24, 24, 3)), 16, RELU, kernel=(3, 3), stride=(1, 1), dilation=(1, 1))
    x = net.pooled_conv(net.depthwise(x))
    net.softmax(net.dense(net.reshape(x, (1, 1, 1, np.prod(x.shape))), 10))
    return net.save(tmp_path_factory.mktemp("network") / "net.tflite")


def test_qemu_counts_the_same_instructions(network_file, tmp_path):
    """For GCC's build; and for the very object code whose count is reported."""
    program, core = compiled(network_file), CORES["cortex-m4"]
    running.write(program, tmp_path)
    (tmp_path / "main.c").write_text(COUNTER)
    (tmp_path / "ours.o").write_bytes(toolchain.build(program.sources, *core.flags, "-c"))
    by_gcc = EmulatedBuild(program, running.gcc_for_cortex_m4(program, tmp_path, "-O2"))
    for unit, build in (("model.c", by_gcc), ("ours.o", EmulatedBuild.of(program, core))):
        linked = CORTEX_M4.build(tmp_path / "main.elf", tmp_path / "main.c", tmp_path / unit, "-Wl,-z,noexecstack")
        counted = int(CORTEX_M4.run(linked, options=["-icount", "shift=0"]).stdout)
        assert counted == pytest.approx(build.profile([np.zeros(24 * 24 * 3)]).instructions, rel=0.002)


def test_the_figures_add_up(network_file, tmp_path):
    (fast,), (slow,) = (benchmark(network_file, device=core, clock="50MHz")["results"] for core in CORES)
    for one in (fast, slow):
        assert (
            one["instructions"]
            < one["cycles"]
            == pytest.approx(sum(layer["cycles"] for layer in one["layers"]), abs=20)
        )
        assert one["latency_us"]["p95"] == pytest.approx(one["cycles"] / 50)
        assert one["ram_bytes"] == compiled(network_file).arena_bytes + one["stack_bytes"] and one["stack_bytes"] > 30
    assert slow["cycles"] > 2 * fast["cycles"]
    (tmp_path / "a.elf").write_bytes(
        CORES["cortex-m4"].build(compiled(network_file).sources, "model_invoke", "model_input", "model_output")
    )
    sizes = subprocess.check_output([running.need("arm-none-eabi-size"), tmp_path / "a.elf"], text=True).split()
    assert (fast["flash_bytes"], fast["static_ram_bytes"]) == (int(sizes[6]), int(sizes[8]))


def test_no_score_is_given_if_the_core_answers_otherwise(network_file, monkeypatch):
    run = EmulatedBuild.run
    monkeypatch.setattr(EmulatedBuild, "run", lambda self, sample: [one ^ 1 for one in run(self, sample)])
    with pytest.raises(WorkError, match="answers differently on the Cortex-M4F"):
        benchmark(network_file, device="cortex-m4")

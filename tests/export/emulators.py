"""Building a C program with GCC for a bare core, and running it in QEMU. It prints and reads files by semihosting."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import need

# The vector table, and a start that turns on the floating-point unit before newlib's own.
CORTEX_M_START = """
#include <stdint.h>
void _start(void);
void _exit(int status);
static void reset(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20;
  __asm__ volatile("dsb; isb");
  _start();
}
static void fault(void) { _exit(99); }
__attribute__((section(".vectors"), used))
void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset, fault, fault};
"""


@dataclass(frozen=True)
class Core:
    compiler: str
    flags: list[str]  # for the instruction set
    linking: list[str]
    qemu: list[str]
    start: str = ""

    def build(self, program: Path, *arguments) -> Path:
        """`arguments` are sources, one of them with a `main`, and flags."""
        if self.start:
            (start := program.with_name("start.c")).write_text(self.start)
            arguments += (start,)
        command = [need(self.compiler), *self.flags, "-O2", *arguments, *self.linking, "-lm", "-o", program]
        subprocess.run(command, check=True)
        return program

    def run(self, program: Path, *arguments: str, options=()) -> subprocess.CompletedProcess:
        """In the program's folder. `options` are QEMU's, and all output is in `stdout`.

        `arguments` are the program's own. Newlib takes the first for its name, and picolibc doesn't.
        """
        semihosting = ",".join(["enable=on", "target=native", *(f"arg={one}" for one in arguments or [""])])
        silent = ["-display", "none", "-serial", "none", "-monitor", "none", "-nic", "none"]
        command = [need(self.qemu[0]), *self.qemu[1:], *silent, "-semihosting-config", semihosting, *options]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*command, "-kernel", program], cwd=program.parent, timeout=120, **output)
        done.stdout = re.sub(r".*warning: nic .* has no peer\n", "", done.stdout)
        return done


CORTEX_M4 = Core(
    "arm-none-eabi-gcc",
    ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
    ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,--undefined=vectors"],
    ["qemu-system-arm", "-M", "mps2-an386"],
    CORTEX_M_START,
)
RISC_V_MEMORY = {"__flash": 0x8000_0000, "__flash_size": 2**22, "__ram": 0x8040_0000, "__ram_size": 2**22}
RISC_V_32 = Core(
    "riscv64-unknown-elf-gcc",
    ["-march=rv32imac", "-mabi=ilp32", "--specs=picolibc.specs"],
    ["--oslib=semihost", "--crt0=semihost", *(f"-Wl,--defsym={name}={at}" for name, at in RISC_V_MEMORY.items())],
    ["qemu-system-riscv32", "-M", "virt", "-bios", "none"],
)

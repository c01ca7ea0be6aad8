"""An ELF file on an emulated Cortex-M core: calls, memory and their costs."""

from __future__ import annotations

import io
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import unicorn
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

from benchmarks.devices.cortex_m import timing
from catalogue.runtime.errors import WorkError

PAGE = 0x1000
RAM = 0x2000_0000
STACK_TOP, STACK_BYTES = 0x3FFF_0000, 0x10000
RETURN = 0x100  # a call ends here; no program is linked so low
PAINT = 0xA5  # of the stack, and of nothing that a call is likely to write


class Profile(NamedTuple):
    instructions: int
    cycles: int
    stack_bytes: int
    parts: list[int]  # the cycles from entering each marked function until entering the next


class Emulator:
    def __init__(self, elf: bytes, core_timing: timing.Timing) -> None:
        self._timing, file = core_timing, ELFFile(io.BytesIO(elf))
        self._core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self._core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)  # it runs a Cortex-M0+'s code too
        symbols = next(file.iter_sections("SHT_SYMTAB")).iter_symbols()
        self.symbols: dict[str, int] = {one.name: one["st_value"] for one in symbols}
        sections = [one for one in file.iter_sections() if one["sh_flags"] & SH_FLAGS.SHF_ALLOC and one["sh_size"]]
        stored = [one for one in sections if one["sh_type"] != "SHT_NOBITS"]
        self.flash_bytes: int = sum(one["sh_size"] for one in stored)
        self.static_ram_bytes: int = sum(one["sh_size"] for one in sections if one["sh_addr"] >= RAM)
        ends = [one["sh_addr"] + one["sh_size"] for one in sections]
        flash_end, ram_end = max(end for end in ends if end < RAM), max(RAM + 1, *ends)
        self._core.mem_map(0, _in_pages(flash_end), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for start, size in ((RAM, ram_end - RAM), (STACK_TOP - STACK_BYTES, STACK_BYTES)):
            self._core.mem_map(start, _in_pages(size), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for section in stored:
            self.write(section["sh_addr"], section.data())

    def write(self, address: int, data: bytes) -> None:
        self._core.mem_write(address, data)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._core.mem_read(address, size))

    def call(self, function: str) -> int:
        """What a function without arguments returns."""
        self._core.reg_write(arm_const.UC_ARM_REG_SP, STACK_TOP)
        self._core.reg_write(arm_const.UC_ARM_REG_LR, RETURN | 1)
        try:
            self._core.emu_start(self.symbols[function] | 1, RETURN)
        except unicorn.UcError as error:
            raise WorkError(f"{function} stopped the emulated core: {error}.") from None
        return self._core.reg_read(arm_const.UC_ARM_REG_R0)

    def profile(self, function: str, marks: Sequence[str] = ()) -> Profile:
        """Call a function, which calls each of `marks` once, in that order."""
        self.write(STACK_TOP - STACK_BYTES, bytes([PAINT]) * STACK_BYTES)
        blocks = self._trace(function)
        stack = self.read(STACK_TOP - STACK_BYTES, STACK_BYTES).lstrip(bytes([PAINT]))

        def cost(block: int) -> tuple[int, int]:
            code = timing.decode(self.read(block >> 32, block & 0xFFFF_FFFF))
            return len(code), self._timing.of_block(code)

        distinct, which = np.unique(blocks, return_inverse=True)
        instructions, cycles = np.array([cost(int(one)) for one in distinct], np.int32)[which].T
        starts, sizes = blocks >> 32, blocks & 0xFFFF_FFFF
        cycles += self._timing.refill * (np.append(starts[1:], RETURN) != starts + sizes)
        entries = [int((starts == self.symbols[mark] & ~1).argmax()) for mark in marks]
        parts = np.add.reduceat(cycles, entries, dtype=np.int64).tolist() if marks else []
        return Profile(int(instructions.sum()), int(cycles.sum()), -(-len(stack) // 8) * 8, parts)

    def _trace(self, function: str) -> np.ndarray:
        """The basic blocks of a call, in order, each as its address << 32 | its size."""
        blocks = array("q")
        hook = self._core.hook_add(unicorn.UC_HOOK_BLOCK, lambda _, at, size, __: blocks.append(at << 32 | size))
        try:
            self._core.ctl_flush_tb()  # code that was translated earlier would not call the hook
            self.call(function)
        finally:
            self._core.hook_del(hook)
            self._core.ctl_flush_tb()
        return np.frombuffer(blocks, np.int64)


def _in_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE

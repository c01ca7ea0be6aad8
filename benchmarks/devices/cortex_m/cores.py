"""The emulated cores, and programs built for them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.devices.cortex_m import timing
from export.targets.c import toolchain

FLAGS = ("-fno-unroll-loops", "-target")  # as with GCC, the sources say which loops are worth unrolling
LINKER_SCRIPT = Path(__file__).with_name("memory.ld")


class Core(NamedTuple):
    title: str
    flags: tuple[str, ...]  # of the compiler
    timing: timing.Timing

    def build(self, sources: Mapping[str, str], *entries: str) -> bytes:
        """An ELF file with the functions `entries`, and only what they need."""
        script = f"EXTERN({' '.join(entries)})\n{LINKER_SCRIPT.read_text()}"
        return toolchain.build({**sources, "link.ld": script}, *self.flags, "-T", "link.ld", f"-Wl,-e,{entries[0]}")


CORES = {
    "cortex-m4": Core(
        "Cortex-M4F", (*FLAGS, "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"), timing.CORTEX_M4
    ),
    "cortex-m0plus": Core(
        "Cortex-M0+", (*FLAGS, "thumb-freestanding-eabi", "-mcpu=cortex_m0plus"), timing.CORTEX_M0PLUS
    ),
}

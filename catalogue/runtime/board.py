"""What the machine that runs this tells about itself."""

from __future__ import annotations

import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .model import CORES, RUNTIME
from .records import Json

ROOT = Path("/")
# A 64-bit Arm kernel gives only a part number. These are the cores of Raspberry Pis and Jetsons.
ARM_CORES = {"0xd03": "A53", "0xd07": "A57", "0xd08": "A72", "0xd0b": "A76", "0xd42": "A78AE"}
# Those that decide which kernels run, and so the latency: Linux's flag, and the usual name.
INSTRUCTION_SETS = {
    "sse4_1": "SSE4.1",
    "avx2": "AVX2",
    "avx512f": "AVX-512",
    "avx_vnni": "AVX-VNNI",
    "avx512_vnni": "AVX-512 VNNI",
    "amx_int8": "AMX",
    "neon": "NEON",
    "asimd": "NEON",
    "asimdhp": "fp16",
    "asimddp": "dotprod",
    "i8mm": "i8mm",
    "sve": "SVE",
    "sme": "SME",
}
NARROW = {"aarch64": "armv7l", "armv8l": "armv7l", "x86_64": "i686"}  # what 32-bit programs are on these kernels
THROTTLED_NOW = 0xF  # a Pi's flags for low voltage, a capped clock and heat; the higher ones mean "since boot"


def system_text(path: str | Path) -> str:
    try:
        return (ROOT / path).read_bytes().decode(errors="replace").strip("\0\n ")
    except (OSError, AttributeError):  # a sensor that is switched off gives an error, or None for its bytes
        return ""


def architecture() -> str:
    """This Python's, not the kernel's: 32-bit Raspberry Pi OS runs on a 64-bit kernel."""
    kernel = platform.machine()
    return kernel if sys.maxsize > 2**32 else NARROW.get(kernel, kernel)


def machine() -> Json:
    fields = dict(re.findall(r"^(\w[\w ]*?)\s*:[ \t]*(.+)$", system_text("proc/cpuinfo"), re.MULTILINE))
    core = ARM_CORES.get(fields.get("CPU part", "")) if fields.get("CPU implementer") == "0x41" else None
    name = f"Cortex-{core}" if core else fields.get("model name") or fields.get("Hardware")
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    return {
        "cpu": name or platform.processor() or platform.machine(),
        "instruction_sets": [usual for flag, usual in INSTRUCTION_SETS.items() if flag in flags] if flags else None,
        "board": system_text("proc/device-tree/model") or None,
        "cores": CORES,
        "architecture": architecture(),
        "runtime": RUNTIME,
    }


def throttle_flags() -> int | None:
    """A Raspberry Pi's own account of its throttling."""
    text = system_text("sys/devices/platform/soc/soc:firmware/get_throttled")
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        text = text or subprocess.check_output(["vcgencmd", "get_throttled"], text=True, timeout=5)
        return int(text.rpartition("=")[2], 16)
    return None


def health(flags_before: int | None) -> Json:
    """The hottest sensor, and whether the board is throttled or has been since `flags_before`."""
    readings = [system_text(path) for path in ROOT.glob("sys/class/thermal/thermal_zone*/temp")]
    degrees = [int(text) / 1000 for text in readings if re.fullmatch(r"-?\d+", text)]
    flags = throttle_flags()
    return {
        "temperature_c": max(degrees, default=None),
        "throttled": None if flags is None else bool(flags & THROTTLED_NOW or flags & ~(flags_before or 0)),
    }

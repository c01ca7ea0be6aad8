"""What the machine that runs this tells about itself."""

from __future__ import annotations

import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .model import CORES, RUNTIME

ROOT = Path("/")
# A 64-bit Arm kernel gives only a part number. These are the cores of Raspberry Pis and Jetsons.
ARM_CORES = {"0xd03": "A53", "0xd07": "A57", "0xd08": "A72", "0xd0b": "A76", "0xd42": "A78AE"}
THROTTLED_NOW = 0xF  # a Pi's flags for low voltage, a capped clock and heat; the higher ones mean "since boot"


def system_text(path: str | Path) -> str:
    try:
        return (ROOT / path).read_bytes().decode(errors="replace").strip("\0\n ")
    except (OSError, AttributeError):  # a sensor that is switched off gives an error, or None for its bytes
        return ""


def machine() -> dict[str, Any]:
    fields = dict(re.findall(r"^(\w[\w ]*?)\s*:[ \t]*(.+)$", system_text("proc/cpuinfo"), re.MULTILINE))
    core = ARM_CORES.get(fields.get("CPU part", "")) if fields.get("CPU implementer") == "0x41" else None
    name = f"Cortex-{core}" if core else fields.get("model name") or fields.get("Hardware")
    return {
        "cpu": name or platform.processor() or platform.machine(),
        "board": system_text("proc/device-tree/model") or None,
        "cores": CORES,
        "architecture": platform.machine(),
        "runtime": RUNTIME,
    }


def throttle_flags() -> int | None:
    """A Raspberry Pi's own account of its throttling."""
    text = system_text("sys/devices/platform/soc/soc:firmware/get_throttled")
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        text = text or subprocess.check_output(["vcgencmd", "get_throttled"], text=True, timeout=5)
        return int(text.rpartition("=")[2], 16)
    return None


def health(flags_before: int | None) -> dict[str, Any]:
    """The hottest sensor, and whether the board is throttled or has been since `flags_before`."""
    readings = [system_text(path) for path in ROOT.glob("sys/class/thermal/thermal_zone*/temp")]
    degrees = [int(text) / 1000 for text in readings if re.fullmatch(r"-?\d+", text)]
    flags = throttle_flags()
    return {
        "temperature_c": max(degrees, default=None),
        "throttled": None if flags is None else bool(flags & THROTTLED_NOW or flags & ~(flags_before or 0)),
    }

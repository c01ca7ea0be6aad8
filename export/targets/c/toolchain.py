"""A C compiler from pip: Zig's Clang, which builds for any core on any machine."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from catalogue.isolation import Stopped
from catalogue.runtime.errors import WorkError

# Without fused multiply-adds, every machine rounds floats alike.
FLAGS = ("-std=c99", "-O2", "-g0", "-ffreestanding", "-ffp-contract=off", "-fomit-frame-pointer")
SECTIONS = ("-ffunction-sections", "-fdata-sections")


def require(*packages: str) -> str:
    """The compiler's name and version, once it and these other packages of its extra are known to be there."""
    if not all(map(importlib.util.find_spec, ["ziglang", *packages])):
        raise WorkError(
            'The C compiler and the emulator are not installed. In the project\'s folder, run pip install ".[c]"'
        )
    return f"zig cc {importlib.metadata.version('ziglang')}"


def build(sources: Mapping[str, str], *flags: str) -> bytes:
    """The program or library that these files make, given by their names."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).write_text(text, encoding="ascii")
        units = [name for name in sources if name.endswith(".c")]
        command = [sys.executable, "-m", "ziglang", "cc", *FLAGS, *SECTIONS, *flags, *units, "-o", "built"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Stopped(f"The C compiler failed: {done.stderr.strip()[-1500:]}")
        return Path(folder, "built").read_bytes()

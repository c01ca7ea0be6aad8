"""The cores and memory that this process may use: the machine's, or less in a container or a service."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")


def cores() -> int:
    """A CPU quota counts as the cores that it can keep busy, rounded up."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        share = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(share) == 2:  # without a quota, there is only the period
            counts.append(math.ceil(share[0] / share[1]))
    return max(1, min(counts))


def memory() -> int | None:
    """In bytes, where the system tells."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")] if hasattr(os, "sysconf") else []
    for group in _control_groups("memory"):
        limits += _numbers(group / "memory.max", group / "memory.high", group / "memory.limit_in_bytes")
    return min(limits, default=None)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, whose limits hold too; in versions 1 and 2."""
    groups = re.findall(r"^\d+:([^:]*):(.*)$", _text(ROOT / "proc/self/cgroup"), re.MULTILINE)
    mounts = re.findall(
        r"^\S+ \S+ \S+ (\S+) (\S+) .*- cgroup(2?) \S+ (\S+)$", _text(ROOT / "proc/self/mountinfo"), re.MULTILINE
    )
    for controllers, group in groups:
        for top, mount, version_2, options in mounts:
            if not controllers if version_2 else controller in set(controllers.split(",")) & set(options.split(",")):
                # A container may be shown only its own group and those below, though it is told the whole path.
                below = Path(group).relative_to(top) if Path(group).is_relative_to(top) else Path()
                yield from (ROOT / mount.lstrip("/") / part for part in (below, *below.parents))


def _numbers(*paths: Path) -> list[int]:
    """No limit is written as "max" or -1, and gives no number."""
    return [int(word) for path in paths for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""

"""What is known of the machine: containers' limits, 32-bit systems and instruction sets."""

import os
import platform
import sys

import pytest
from packaging.requirements import Requirement

from catalogue.runtime import board, limits
from catalogue.runtime.encoders import ENCODERS
from export import requirements

MB = 2**20
V2 = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """40 36 0:36 {0} /sys/fs/cgroup/memory ro master:1 - cgroup cgroup rw,memory
41 36 0:37 {0} /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct
42 36 0:38 {0} /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset"""
V1_GROUPS = "4:memory:/docker/abc\n3:cpuset:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def v1_files(group, memory, quota):
    cpu = {f"cpu,cpuacct/{group}cpu.cfs_{name}_us": value for name, value in [("quota", quota), ("period", 100_000)]}
    return {f"memory/{group}memory.limit_in_bytes": memory, **cpu}


@pytest.mark.parametrize(
    ("mounts", "groups", "files", "expected"),
    [
        (V2, "0::/", {"memory.max": 64 * MB, "cpu.max": "150000 100000"}, (64 * MB, 2)),
        (V2, "0::/", {"memory.max": "max", "cpu.max": "max 100000"}, (None, 16)),
        (
            V2,
            "0::/slice/job",
            {"slice/memory.max": 32 * MB, "slice/job/memory.max": "max", "slice/job/cpu.max": "10000 100000"},
            (32 * MB, 1),
        ),
        (V1.format("/docker/abc"), V1_GROUPS, v1_files("", 64 * MB, 300_000), (64 * MB, 3)),
        (V1.format("/"), V1_GROUPS, v1_files("docker/", 16 * MB, 400_000), (16 * MB, 4)),
        (V1.format("/"), V1_GROUPS, v1_files("docker/abc/", 2**63 - 4096, -1), (None, 16)),
        ("", "", {}, (None, 16)),
    ],
)
def test_a_containers_limits_hold(mounts, groups, files, expected, tmp_path, monkeypatch):
    write(tmp_path, {"proc/self/mountinfo": mounts, "proc/self/cgroup": groups})
    write(tmp_path / "sys/fs/cgroup", files)
    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert (limits.memory(), limits.cores()) == (expected[0] or physical, expected[1])


@pytest.mark.parametrize(("largest", "expected"), [(2**31 - 1, "armv7l"), (2**63 - 1, "aarch64")])
def test_the_architecture_is_pythons_not_the_kernels(largest, expected, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(sys, "maxsize", largest)
    assert board.machine()["architecture"] == expected


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("flags\t\t: fpu avx avx2 avx512f avx512_vnni\nvmx flags\t: ept", ["AVX2", "AVX-512", "AVX-512 VNNI"]),
        ("Features\t: fp asimd asimdhp asimddp", ["NEON", "fp16", "dotprod"]),
        ("", None),
    ],
)
def test_instruction_sets_are_named(cpuinfo, expected, tmp_path, monkeypatch):
    write(tmp_path, {"proc/cpuinfo": cpuinfo})
    monkeypatch.setattr(board, "ROOT", tmp_path)
    assert board.machine()["instruction_sets"] == expected


@pytest.mark.parametrize(
    ("machine", "kernel", "python", "old"),
    [
        ("aarch64", "6.6.51+rpt-rpi-v8", "3.11", True),  # Raspberry Pi OS of either width
        ("aarch64", "6.1.21-v8+", "3.9", True),
        ("armv7l", "6.1.21-v7+", "3.9", True),
        ("aarch64", "6.12.47+rpt-rpi-v8", "3.13", False),
        ("aarch64", "6.6.51+rpt-rpi-2712", "3.11", False),
        ("aarch64", "5.15.148-tegra", "3.10", False),
        ("x86_64", "6.8.0", "3.11", False),
    ],
)
def test_a_bundle_requires_what_its_board_can_install(machine, kernel, python, old):
    system = {"platform_machine": machine, "platform_release": kernel, "python_version": python}
    lines = [
        Requirement(text)
        for line in requirements.text(ENCODERS["tables"].packages).splitlines()
        if (text := line.split("#")[0])
    ]
    chosen = {f"{one.name}{one.specifier}" for one in lines if not one.marker or one.marker.evaluate(system)}
    runtime = {"tflite-runtime", "numpy<2"} if old else {"ai-edge-litert", "numpy", "pyarrow"}
    assert chosen == {*runtime, "pandas>=2.2", "openpyxl"}

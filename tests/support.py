"""Small made-up data sets, and ways to run the commands."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

PROJECT = Path(__file__).parents[1]
BUNDLE_PACKAGES = ["ai-edge-litert", "numpy", "pillow", "pandas", "python-dateutil", "six", "tzdata"]


def start(module, *arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
    return subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], env=environment, **options)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def command(module, *arguments, status=0, cwd=None, **environment):
    """Run `python -m module`, and check its exit status and that it shows no traceback."""
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(PROJECT), **environment},
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_command(module, *arguments, **options):
    return json.loads(command(module, *arguments, "--json", **options).stdout)


def need(program):
    """The path of a system program. Its tests skip for users who lack it, but fail in CI."""
    found = shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def python_with(folder, packages):
    """A new environment that holds only links to these installed packages."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for package in packages:
        for distribution in importlib.metadata.distributions(name=package):
            for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                (site / top).symlink_to(distribution.locate_file(top))
    return folder / "bin" / "python"


def write_photos(folder, count=30, classes=("red", "green", "blue"), size=(16, 16)):
    random = np.random.default_rng(0)
    for channel, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = random.integers(0, 120, (*size, 3), np.uint8)
            pixels[..., channel] += 120
            Image.fromarray(pixels).save(folder / name / f"{index}.png")
    return folder


def write_class_folders(folder, pixels, classes):
    for index, (one, name) in enumerate(zip(pixels, classes, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(one).save(folder / name / f"{index:03}.png")
    return folder


def make_table(rows=240, seed=0):
    """The label depends on a 0/1 column beside a huge one, and on a category."""
    random = np.random.default_rng(seed)
    member, town = random.integers(2, size=rows), random.choice(["Oslo", "Lima", "São Paulo"], rows)
    return pd.DataFrame(
        {
            "income": random.normal(50_000, 20_000, rows).round(2),
            "member": member,
            "town": town,
            "joined": (pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D")).astype(str),
            "height": random.normal(1.7, 0.1, rows).round(2),
            "plan": np.where(member == 1, "gold", np.where(town == "Oslo", "basic", "trial")),
        }
    )


def make_recordings(subjects=6, steps=256, seed=0):
    random = np.random.default_rng(seed)
    time = np.arange(steps) / 50
    return pd.concat(
        pd.DataFrame(
            {
                "subject": f"s{subject}",
                "take": f"s{subject}-{activity}",
                "time": time,
                "activity": activity,
                "ax": (np.sin(2 * np.pi * hertz * time + subject) + random.normal(0, 0.1, steps)).round(4),
                "ay": random.normal(hertz / 10, 0.2, steps).round(4),
            }
        )
        for subject in range(subjects)
        for activity, hertz in (("walk", 2), ("run", 7))
    ).reset_index(drop=True)


def write_ts(path, count=40, seed=0, lengths=(20, 30)):
    random = np.random.default_rng(seed)
    lines = ["# made up", "@problemName waves", "@classLabel true up down", "@data"]
    for index in range(count):
        ramp = np.linspace(-1, 1, random.integers(*lengths)) * (1 if index % 2 else -1)
        channels = [",".join(f"{v:.3f}" for v in ramp * gain + random.normal(0, 0.1, len(ramp))) for gain in (1, 2)]
        lines.append(":".join([*channels, "up" if index % 2 else "down"]))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_tu(folder, count=80, seed=0):
    """Rings and stars of 5 to 12 nodes."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    edges, graph = [], []
    for index in range(count):
        size, first = random.integers(5, 13), len(graph) + 1
        edges += [(first if index % 2 else first + node - 1, first + node) for node in range(1, size)]
        graph += [index + 1] * size
    parts = {"A": edges, "graph_indicator": graph, "graph_labels": np.arange(count) % 2 * 2 - 1}
    for name, values in {**parts, "node_labels": random.integers(3, size=len(graph))}.items():
        np.savetxt(folder / f"TOY_{name}.txt", values, "%d", ", ")
    return folder

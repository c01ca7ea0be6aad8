"""Kills, full disks, damage and clashes. Each ends in a clear message or a clean restart, and loses nothing."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks import benchmark
from benchmarks.report.__main__ import report
from catalogue.files import atomic
from catalogue.run import Run
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError
from export import export
from export.manifest import Manifest
from tests.support import command, start, wait_for, write_photos

resource = pytest.importorskip("resource")
slow = pytest.mark.slow
TRAINING = ["mlp", "--data", "digits", "--epochs", 8]  # as for `digits_run`
CALLS = {
    "train": lambda out: ["catalogue.train", *TRAINING, "--out", out],
    "export": lambda out: ["export", out, "--precision", "float32", "--precision", "int8"],
    "report": lambda out: ["benchmarks.report", out],
    "benchmarks": lambda out: ["benchmarks", out],
    "compare": lambda out: ["benchmarks.compare", *TRAINING, "--seeds", 2, "--precision", "int8", "--out", out],
}


@pytest.fixture
def out(name, digits_run, digits_export, tmp_path):
    """The folder as the command `name` finds it."""
    if name not in ("train", "compare"):
        left_out = shutil.ignore_patterns("report.html", "bundle*" if name == "export" else "bundle-*")
        shutil.copytree(digits_run.folder, tmp_path / "out", ignore=left_out)
    return tmp_path / "out"


def contents(folder):
    """The files that a user sees, without drafts and checkpoints."""
    files = (path for path in folder.rglob("*") if "/." not in str(path) and path.name != "checkpoint.npz")
    return {path: path.read_bytes() for path in files if path.is_file()}


def listing(folder):
    return [(parent, sorted(files)) for parent, _, files in os.walk(folder)]


def alive(session):
    """Processes of a session, but for those that only wait to be reaped."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session, *_ = path.read_text().rpartition(")")[2].split()
            found += [path] * (int(its_session) == session and state != "Z")
    return found


def assert_whole(out, digits_run, digits_export):
    """Whatever looks finished is, and equals the work of an unbroken command."""
    for path in out.glob("run.json"):
        assert (Run.open(path.parent).outputs("test") == digits_run.outputs("test")).all()
    for path in out.glob("trials/*/run.json"):
        Run.open(path.parent)
    for folder in [*out.glob("bundle*/"), *out.glob("trials/*/bundle*/")]:
        Bundle(folder).self_test()
    for artifact in (one for folder in out.glob("bundle*/") for one in Manifest.open(folder).artifacts):
        (unbroken,) = (one for one in digits_export["artifacts"] if one["precision"] == artifact.precision)
        assert (artifact.val_accuracy, artifact.bytes) == (unbroken["val_accuracy"], unbroken["bytes"])
    for path in out.glob("report.html"):
        assert path.read_text().rstrip().endswith("</html>")
    for path in out.glob("results.json"):
        assert json.loads(path.read_text())["recommended"]


def assert_finishes(name, out, digits_run, digits_export):
    command(*CALLS[name](out))
    assert_whole(out, digits_run, digits_export)
    assert not list(out.rglob(".draft-*"))


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param(name, seed, marks=[slow] * (seed > 0 or name not in ("train", "export")))
        for name in CALLS
        for seed in range(1 if name in ("report", "benchmarks") else 2)
    ],
)
def test_kills_at_random_moments(name, seed, out, digits_run, digits_export):
    """Moments are counted in changes to the folder: by the clock, most would fall while TensorFlow is imported."""
    draw, before = random.Random(seed), contents(out)
    for _ in range(2 + 2 * seed):
        with start(*CALLS[name](out), start_new_session=True) as process:
            deadline = time.monotonic() + (draw.uniform(0.3, 1.5) if name == "benchmarks" else 60)
            for _ in range(draw.randint(1, 25 if name == "compare" else 6)):
                seen = listing(out)
                while listing(out) == seen and process.poll() is None and time.monotonic() < deadline:
                    time.sleep(0.001)
            process.send_signal(draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        wait_for(lambda: not alive(process.pid), 20)  # noqa: B023
        assert_whole(out, digits_run, digits_export)
    assert_finishes(name, out, digits_run, digits_export)
    assert before.items() <= contents(out).items()


@pytest.mark.parametrize(
    ("name", "room"),
    [
        ("train", 20_000),
        ("export", 20_000),
        *(pytest.param(name, room, marks=slow) for name in ("train", "export", "compare") for room in (50, 3000)),
        *(pytest.param(name, room, marks=slow) for name, room in (("train", 100_000), ("report", 20_000))),
        pytest.param("compare", 250_000, marks=slow),
    ],
)
def test_a_full_disk(name, room, out, digits_run, digits_export):
    """A limit on the size of files fails the same writes, in every library and child process."""
    before = contents(out)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with start(*CALLS[name](out), preexec_fn=limit, stderr=subprocess.PIPE, text=True) as process:
        errors = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in errors and "full disk" in errors.splitlines()[-1], errors
    assert_whole(out, digits_run, digits_export)
    assert_finishes(name, out, digits_run, digits_export)
    assert before.items() <= contents(out).items()
    if name == "export":
        assert not Manifest.open(out / "bundle-float32-int8").rejected


@pytest.mark.parametrize("name", ["train", *(pytest.param(name, marks=slow) for name in ("export", "compare"))])
def test_two_commands_on_one_folder(name, out, digits_run, digits_export):
    both = [start(*CALLS[name](out), stderr=subprocess.PIPE, text=True) for _ in range(2)]
    (first, _), (second, errors) = sorted((one.wait(), one.communicate()[1]) for one in both)
    assert first == 0 and (second == 0 or "Another command is working" in errors)
    assert_finishes(name, out, digits_run, digits_export)


USES = {
    "export": export,
    "benchmark": lambda out: benchmark(out),
    "report": report,
    "predict": lambda out: Bundle(out / "bundle", "int8").classify(out.parent / "photos"),
}
DAMAGE = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_text('{"format": 1}'),
}


@pytest.mark.parametrize("name", ["report"])
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("file", "uses"),
    [
        *((file, "export benchmark report") for file in ("run.json", "model.keras", "samples.npz", "outputs.npy")),
        *((f"bundle/{file}", "export benchmark report predict") for file in ("bundle.json", "model-int8.tflite")),
        ("bundle.predictions.npz", "report"),
    ],
)
def test_damage_is_named(file, uses, damage, out):
    write_photos(out.parent / "photos", count=1)
    DAMAGE[damage](out / file)
    for use in uses.split():
        with pytest.raises(InputError, match=Path(file).name):
            USES[use](out)


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match="cut short.*new.npy"), atomic(tmp_path / "new.npy"):
        raise OSError("8 requested and 4 written")


@pytest.mark.parametrize("name", ["report"])
def test_a_bundle_without_its_code_is_not_finished(out, bare_python):
    (out / "bundle/runtime/samples.py").unlink()
    done = subprocess.run([bare_python, "-E", out / "bundle/predict.py", "--self-test"], capture_output=True, text=True)
    assert done.returncode == 1 and "Copy the bundle again" in done.stderr
    (out / "bundle/predict.py").unlink()
    with pytest.raises(InputError, match="predict.py is missing"):
        export(out)

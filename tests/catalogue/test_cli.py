"""Under --json a failure prints one object too, and a damaged record of a folder's settings gets a message."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from catalogue import cli
from catalogue.files import claimed
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.notes import say
from catalogue.train import train
from tests.support import command, start

COMMANDS = ["catalogue", "catalogue.train", "export", "benchmarks", "benchmarks.compare", "benchmarks.report"]


@pytest.mark.parametrize("module", COMMANDS)
def test_a_wrong_flag_gives_an_object(module):
    done = command(module, "--no-such-flag", "--json", status=2)
    assert f"Error: {json.loads(done.stdout)['error']}" in done.stderr and "--help" in done.stderr


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a function as a command with --json, and gives how it ended and the object that it printed."""
    monkeypatch.setattr(cli, "collect_less_garbage", lambda: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def call(function):
        def wrapped(*, common: cli.Common = cli.Common()):
            function()

        with pytest.raises((SystemExit, ZeroDivisionError)) as ending:
            cli.run(wrapped, "test", ["--json"])
        return getattr(ending.value, "code", "traceback"), json.loads(capsys.readouterr().out)

    return call


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (InputError("Not this."), 2, "Not this."),
        (OSError("No space left"), 1, "full disk"),
        (MemoryError(), 1, "Out of memory"),
        (KeyboardInterrupt(), 130, "Interrupted"),
        (ZeroDivisionError("a bug"), "traceback", "ZeroDivisionError: a bug"),
    ],
)
def test_every_failure_gives_an_object_with_the_notes_so_far(error, status, text, run):
    def fail():
        print("A builder prints its summary.")
        say("A column is left out.")
        raise error

    ended, result = run(fail)
    assert ended == status and text in result["error"] and result["notes"] == ["A column is left out."]


def test_a_result_that_is_followed_by_a_failure_gains_the_error(run):
    def fail_late():
        cli.print_json({"recommended": None, "notes": ["Its own."]})
        raise WorkError("Nothing fits.")

    assert run(fail_late) == (1, {"recommended": None, "notes": ["Its own."], "error": "Nothing fits."})
    assert run(lambda: cli.print_json({"a": 1})) == (0, {"a": 1})


def test_ctrl_c_gives_an_object(tmp_path):
    (tmp_path / "slow.py").write_text("import time\nprint('ready', flush=True)\ntime.sleep(100)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with start("catalogue", "--builders", tmp_path / "slow.py", "--json", **pipes, **default) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in json.loads(process.communicate()[0])["error"] and process.returncode == 130


@pytest.mark.parametrize(("flags", "text"), [(["--threads", "many"], "--threads"), ([], "model-int8.tflite")])
def test_a_bundles_benchmark_gives_an_object(flags, text, digits_export, bare_python, tmp_path):
    folder = Path(shutil.copytree(digits_export["bundle"], tmp_path / "bundle"))
    (folder / "model-int8.tflite").write_bytes(b"TFL3")
    done = subprocess.run([bare_python, folder / "benchmark.py", *flags, "--json"], capture_output=True, cwd=tmp_path)
    assert done.returncode == 2 and text in json.loads(done.stdout)["error"]


REQUEST = {"candidates": ["mlp"], "data": "abc", "seeds": 3, "epochs": None, "budget": {"bytes": None}}
DAMAGED = [
    *(b"", b"{}", b"[]", b"null", b"7", b'[["seeds", 3]]', b'{"format": 1}', b"\xff\xfe\0\0"),
    json.dumps(REQUEST)[:30].encode(),
    *(json.dumps(REQUEST | wrong).encode() for wrong in ({"seeds": "3"}, {"budget": []}, dict.fromkeys(REQUEST))),
]


@pytest.mark.parametrize("content", DAMAGED)
def test_a_damaged_record_is_named_and_nothing_is_lost(content, tmp_path):
    files = {tmp_path / "comparison.json": content, tmp_path / "results.json": b"work"}
    for path, data in files.items():
        path.write_bytes(data)
    message = "comparison.json.*damaged.*Restore the file, or give another --out"
    with pytest.raises(InputError, match=message), claimed(tmp_path, REQUEST, "comparison.json"):
        pass
    assert {path: path.read_bytes() for path in files} == files


def test_a_run_opens_again_once_its_settings_are_restored(digits_run, digits, tmp_path):
    folder = shutil.copytree(digits_run.folder, tmp_path / "run")
    (folder / "settings.json").write_text("{}")
    with pytest.raises(InputError, match="settings.json.*damaged"):
        train("mlp", digits, out=folder, epochs=8)
    shutil.copy(digits_run.folder / "settings.json", folder)
    assert train("mlp", digits, out=folder, epochs=8).record.as_json() == digits_run.record.as_json()

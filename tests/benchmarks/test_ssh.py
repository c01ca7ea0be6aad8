import json
import os
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from benchmarks import benchmark
from benchmarks.__main__ import command
from benchmarks.devices import Job, link, open_device
from catalogue.cli import Common
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.model import CORES
from tests import support
from tests.benchmarks import sshd


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    python = support.python_with(tmp_path_factory.mktemp("board"), ["ai-edge-litert", "numpy"])
    assert subprocess.run([python, "-c", "import tensorflow"], capture_output=True).returncode
    with sshd.running(tmp_path_factory.mktemp("sshd"), python) as board:
        yield board


@pytest.fixture
def board(server, monkeypatch):
    """Whatever a test does, the board must end up clean."""
    monkeypatch.setenv("PATH", f"{server.bin}{os.pathsep}{os.environ['PATH']}")
    yield server
    sshd.wait_until(lambda: not list(server.tmp.iterdir()))
    assert not list(server.home.iterdir())


@pytest.fixture
def files(digits_export):
    return [one["path"] for one in digits_export["artifacts"] if one["precision"] in ("float32", "int8")]


def python_whose_runtime(folder, source):
    python = support.python_with(folder, ["numpy"])
    if source:
        Path(sysconfig.get_path("purelib", vars={"base": str(folder)}), "ai_edge_litert.py").write_text(source)
    return python


def test_a_board_scores_as_local_does_under_awkward_names(board, digits_run, files, tmp_path):
    run = shutil.copytree(digits_run.folder, tmp_path / """it's a "run" $(touch x); é""")
    paths = [run / "bundle" / Path(file).name for file in files]
    remote = support.json_command("benchmarks", *paths, "--device", board.address)["results"]
    for theirs, ours in zip(remote, benchmark(*paths)["results"], strict=True):
        assert theirs["accuracy"] == ours["accuracy"] > 0.8
        assert (theirs["path"], theirs["machine"]) == (ours["path"], ours["machine"])
        assert theirs["device"] == board.address
        assert 0 < theirs["latency_us"]["p50"] < theirs["end_to_end_us"]["p50"]
        assert theirs["latency_by_threads"].keys() >= {"1", str(min(2, CORES))}
        assert theirs["load_ms"] > 0 and theirs["ram_bytes"] >= theirs["bytes"]
        assert "lack of Pillow" in theirs["preprocessing"] and "resize" in ours["preprocessing"]


@pytest.mark.parametrize("alias, reason", [("Stranger", "Permission denied"), ("Impostor", "Host key verification")])
def test_a_refused_key_on_either_side(board, alias, reason):
    with pytest.raises(WorkError, match=reason):
        open_device(f"ssh://{alias}:{board.port}").check()


def test_an_unreachable_board(board, files):
    done = support.command("benchmarks", *files, "--device", f"ssh://{sshd.HOST}:{sshd.free_port()}", status=1)
    assert "Connection refused" in done.stderr and not done.stdout


def test_a_missing_runtime_gets_the_install_line(board, tmp_path):
    python = python_whose_runtime(tmp_path / "an 'env'", None)
    with pytest.raises(WorkError, match="(?s)No module named 'ai_edge_litert'.* -m pip install numpy ai-edge-litert"):
        open_device(f"{board.address}?python={quote(str(python))}").check()
    with pytest.raises(WorkError, match="has no Python"):
        open_device(f"{board.address}?python=~/absent;touch%20x").check()


def test_a_32_bit_system_on_a_64_bit_kernel_gets_the_older_runtime(board, tmp_path):
    pretence = "import sys, platform; sys.maxsize, platform.machine = 2**31 - 1, lambda: 'aarch64'; raise ImportError"
    python = python_whose_runtime(tmp_path / "env", pretence)
    with pytest.raises(WorkError, match="pip install 'numpy<2' tflite-runtime"):
        open_device(f"{board.address}?python={python}").check()


def test_the_environment_of_the_install_line_is_found(board):
    python_whose_runtime(board.home / ".venvs/edge-catalogue", "raise ImportError('from that environment')")
    try:
        with pytest.raises(WorkError, match="(?s)from that environment.*venv ~/.venvs/edge-catalogue"):
            open_device(board.address).check()
    finally:
        shutil.rmtree(board.home / ".venvs")


@pytest.mark.parametrize(
    "source, reason", [("import time; time.sleep(600)", "no progress for 2 s"), ("import os; os.abort()", "SIGABRT")]
)
def test_a_runtime_that_hangs_or_crashes(board, tmp_path, source, reason):
    python, start = python_whose_runtime(tmp_path, source), time.monotonic()
    with pytest.raises(WorkError, match=reason):
        open_device(f"{board.address}?python={python}&timeout={2 if 'sleep' in source else 60}").check()
    assert time.monotonic() - start < 30


def test_a_cut_link_keeps_the_finished_results(board, files, monkeypatch, capsys):
    cable, converse = sshd.Cable(board.port), link.converse

    def until_the_first_result(*arguments):
        for message in converse(*arguments):
            if "figures" in message:
                assert list(board.tmp.iterdir()) or cable.was_cut.is_set()
                cable.cut()
            yield message

    monkeypatch.setattr(link, "converse", until_the_first_result)
    with pytest.raises(WorkError, match="link .* was lost"):
        command(*map(Path, files), device=cable.address, common=Common(json=True))
    report = json.loads(capsys.readouterr().out)
    assert report["results"][0]["accuracy"] > 0.8 and report["results"][0]["latency_us"] is None
    assert "was lost" in report["error"]


@pytest.mark.slow
def test_a_link_that_falls_silent_is_given_up(board, digits_run, files):
    cable, start = sshd.Cable(board.port), time.monotonic()
    with pytest.raises(WorkError, match="link .* was lost"):
        for _ in open_device(cable.address).measure(
            [Job(Path(files[0]), digits_run.samples("test"), digits_run.decoder)], 1
        ):
            cable.silent = True
    assert time.monotonic() - start < 60


@pytest.mark.parametrize(
    "address",
    ["ssh", "ssh://", "ssh://-V", "ssh://-x@h", "ssh://a:secret@h", "ssh://h:x", "ssh://h;ls", "ssh://h/folder"]
    + ["ssh://h?pyton=x", "ssh://h?timeout=0", "ssh://h?timeout=nan"],
)
def test_a_wrong_address_is_refused_before_any_connection(address):
    with pytest.raises(InputError, match="USER@HOST") as refusal:
        open_device(address)
    assert "secret" not in str(refusal.value)


def test_an_address_becomes_arguments():
    assert open_device("ssh://pi@[::1]:2222").login == ["-l", "pi", "-p", "2222", "--", "::1"]
    assert open_device("ssh://MyPi").login == ["--", "MyPi"]

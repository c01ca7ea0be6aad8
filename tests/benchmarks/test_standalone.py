import json
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks import benchmark
from catalogue.runtime import board
from catalogue.runtime.errors import InputError
from tests import support


@pytest.fixture(scope="module")
def recorded(digits_run, digits_export, bare_python, tmp_path_factory):
    """The benchmark.json of a bundle of one file, with samples, that was run far from this package."""
    folder = shutil.copytree(digits_export["bundle"], tmp_path_factory.mktemp("board") / "my bundle")
    digits_run.samples("test").save(folder / "test_samples.npz")
    manifest = json.loads((folder / "bundle.json").read_text())
    manifest["artifacts"] = [one for one in manifest["artifacts"] if one["precision"] == "int8"]
    (folder / "bundle.json").write_text(json.dumps(manifest | {"recommended": "int8"}))
    subprocess.run([bare_python, folder / "benchmark.py"], cwd=folder.parent, check=True)
    shutil.rmtree(folder)
    return folder.with_name("benchmark.json")


def test_a_bundles_own_benchmark_is_taken_back_in(recorded, digits_export):
    file = Path(digits_export["bundle"], "model-int8.tflite")
    here, there = benchmark(file, recorded)["results"]
    for key in ("path", "accuracy", "bytes", "multiply_adds", "dataset", "preprocessing"):
        assert here[key] == there[key] is not None
    assert here["device"] != there["device"] and there["latency_us"]["p95"] > 0
    assert f"{there['accuracy']:.2%}" in support.command("benchmarks", recorded).stdout


@pytest.mark.parametrize("damage", [{"bytes": "9"}, {"machine": {}}, {"latency_us": {"p50": "fast"}}, "{", "[]"])
def test_a_damaged_record_is_named(recorded, tmp_path, damage):
    report = json.loads(recorded.read_text())
    text = damage if isinstance(damage, str) else json.dumps(report | {"results": [report["results"][0] | damage]})
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match="bad.json"):
        benchmark(tmp_path / "bad.json")


@pytest.mark.parametrize("before, after, throttled", [(0x50000, "50000", False), (0, "40000", True), (4, "4", True)])
def test_what_a_raspberry_pi_tells(tmp_path, monkeypatch, before, after, throttled):
    for name, text in {
        "proc/cpuinfo": "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd08\n",
        "proc/device-tree/model": "Raspberry Pi 4 Model B\0",
        "sys/class/thermal/thermal_zone0/temp": "61300\n",
        "sys/class/thermal/thermal_zone1/temp": "",
        "sys/devices/platform/soc/soc:firmware/get_throttled": after,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(board, "ROOT", tmp_path)
    assert board.health(before) == {"temperature_c": 61.3, "throttled": throttled}
    assert (board.machine()["cpu"], board.machine()["board"]) == ("Cortex-A72", "Raspberry Pi 4 Model B")

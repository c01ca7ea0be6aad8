"""Benchmarks, comparisons and reports on an emulated core."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import benchmark
from benchmarks.compare import compare
from benchmarks.compare.budget import Budget
from benchmarks.compare.choice import Entry, choose
from benchmarks.compare.emulation import emulate
from benchmarks.compare.records import Finished
from benchmarks.compare.statistics import TrialScores
from benchmarks.devices import Job, cortex_m, open_device
from benchmarks.measuring import mark_unbeaten
from benchmarks.records import Benchmark, CoreCosts, LayerCycles, Measurement
from benchmarks.tables import print_results
from catalogue.runtime.errors import InputError, WorkError
from export.manifest import Manifest
from export.targets.c import toolchain
from tests.support import command, json_command, make_table, start, write_tu

pytest.importorskip("unicorn")

CORE = {"device": "cortex-m4", "clock": "64MHz"}
OPTIONS = {"data": "digits", "seeds": 1, "epochs": 3, "max_flash": "16KB", "max_latency": "500us", **CORE}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    return compare("mlp", **OPTIONS, out=tmp_path_factory.mktemp("core") / "out")


def test_the_recommended_costs_are_those_of_the_shipped_file(compared):
    chosen = compared["recommended"]
    (again,) = benchmark(chosen["path"], **CORE)["results"]
    assert (chosen["flash_bytes"], chosen["ram_bytes"]) == (again["flash_bytes"], again["ram_bytes"])
    assert chosen["cycles"] == pytest.approx(again["cycles"], rel=0.02)  # of another sample
    assert chosen["instructions"] < chosen["cycles"] == pytest.approx(64 * chosen["latency_us"]["p95"])
    assert chosen["ram_bytes"] == chosen["static_ram_bytes"] + chosen["stack_bytes"]
    assert Path(chosen["firmware"], "src/model.h").is_file() and "flash" in chosen["why"]


def test_precisions_that_can_not_fit_are_not_exported(compared):
    reasons = {one["precision"]: one["reason"] for one in compared["rejected"]}
    assert "at the very least, its flash" in reasons["float32"] and "--max-latency" in reasons["int16x8"]
    (row,) = compared["results"]
    assert [path.name for path in Path(row["path"]).parent.glob("*.tflite")] == ["model-int8.tflite"]


def test_the_report_has_the_cores_costs(compared):
    page, chosen = Path(compared["report"]).read_text(), compared["recommended"]
    assert all(f'alt="Accuracy against {cost}' in page for cost in ("flash", "RAM", "latency on the emulated core"))
    assert all(f"<td>{layer['cycles']:,}</td>" in page for layer in chosen["layers"]) and chosen["layers"]
    assert "without wait states" in page and "bundle/firmware/int8" in page and "p95 latency" not in page


def test_a_moved_comparison_keeps_its_firmware_and_its_clock(compared, tmp_path):
    out = shutil.copytree(Path(compared["report"]).parent, tmp_path / "moved")
    flags = [word for name, value in OPTIONS.items() for word in (f"--{name.replace('_', '-')}", value)]
    shown = command("benchmarks.compare", "mlp", *flags, "--out", out).stdout
    assert f"Firmware: {out / 'bundle/firmware/int8'}" in shown and f"{compared['recommended']['cycles']:,}" in shown
    with pytest.raises(InputError, match="clock_hz was 64000000"):
        compare("mlp", **OPTIONS | {"clock": "16MHz"}, out=out)


@pytest.mark.slow
def test_lost_firmware_is_made_again(compared, tmp_path):
    out = shutil.copytree(Path(compared["report"]).parent, tmp_path / "out")
    shutil.rmtree(out / "bundle/firmware")
    assert Path(compare("mlp", **OPTIONS, out=out)["recommended"]["firmware"], "src/model.h").is_file()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_flash": "32KB"}, "local does not report flash"),
        ({"max_flash": "32KB", "device": "micro"}, "micro does not report flash"),
        ({"max_flash": "much", **CORE}, "--max-flash takes"),
        ({"clock": "80", "device": "cortex-m4"}, "--clock takes"),
        ({"clock": "80MHz"}, "for an emulated core"),
        (CORE, "not installed"),
    ],
)
def test_mistakes_are_found_before_training(options, message, digits, tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain.importlib.util, "find_spec", lambda *_: None)
    with pytest.raises(WorkError, match=message):
        compare("mlp", data=digits, out=tmp_path, **options)
    assert not (tmp_path / "trials").exists()


def test_a_refused_file_costs_only_itself(digits_run, digits_export, monkeypatch):
    folder, samples = Path(digits_export["bundle"]), digits_run.samples("val").take(np.arange(2))
    artifacts = [one for one in Manifest.open(folder).artifacts if one.precision in ("dynamic", "int8")]
    files = [(one, Job(folder / one.file, samples, digits_run.decoder)) for one in artifacts]
    assert [list(part) for part in emulate(files, open_device("cortex-m4"), Budget())] == [["int8"], ["dynamic"]]
    monkeypatch.setitem(cortex_m.MAX_MULTIPLY_ADDS["cortex-m4"], "int8", 100)
    with pytest.raises(WorkError, match="can't run on cortex-m4: it takes 9,472 multiply-adds"):
        emulate(files, open_device("cortex-m4"), Budget())


def test_flash_decides_among_models_and_cycles_among_a_models_files(digits):
    scores, result = TrialScores([digits], [np.ones(240)], [np.ones(360)]), SimpleNamespace()
    common = {"name": "a", "status": "fits", "task": "classify", "metric": "accuracy", "val_score": 1.0}
    fast, small = entries = [
        Entry(result, scores, Finished.model_construct(**common, **own))
        for own in (
            {"precision": "int8", "bytes": 100, "flash_bytes": 900, "cycles": 10},
            {"precision": "int16x8", "bytes": 200, "flash_bytes": 800, "cycles": 80},
        )
    ]
    assert choose(entries)[0] is fast
    small.result = SimpleNamespace()
    assert choose(entries)[0] is small


def test_unbeaten_is_by_flash_cycles_and_ram():
    common = {"dataset": "d", "device": "cortex-m4", "task": "classify", "metric": "accuracy", "sha256": ""}
    figures = [(9, 5, 5, 5), (1, 6, 5, 5), (9, 6, 4, 5), (9, 6, 6, 4)]
    results = [
        Measurement.model_construct(**common, bytes=size, flash_bytes=flash, cycles=cycles, ram_bytes=ram)
        for size, flash, cycles, ram in figures
    ]
    mark_unbeaten(results)
    assert [one.unbeaten for one in results] == [True, False, True, True]


def test_many_layers_are_cut_short_and_lose_no_cycle():
    layers = [LayerCycles(function=name, ops=[], cycles=n) for name, n in zip("abcde", (1, 8, 2, 9, 3), strict=True)]
    shown = CoreCosts(layers=layers).slowest_layers(2)
    assert [(one.function, one.cycles) for one in shown] == [("b", 8), ("d", 9), ("3 others", 6)]


def test_the_table_suits_a_core(digits_export, capsys):
    report = Benchmark(**benchmark(digits_export["bundle"], **CORE))
    assert {Path(one.path).stem for one in report.skipped} >= {"model-dynamic"}
    for results in (report.results, report.results[:1]):
        print_results(results)
        heading, *lines = capsys.readouterr().out.splitlines()
        assert "emulated Cortex-M4F at 64 MHz" in heading and max(map(len, lines)) <= 100
        assert "p95" not in lines[0] and "without wait states" in " ".join(lines)
        for one in results:
            figures = one.cycles, one.instructions, max(layer.cycles for layer in one.layers)
            assert all(f"{figure:,}" in " ".join(lines) for figure in figures)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_ends_a_command_quietly(flags):
    with start("catalogue", *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() != 0


@pytest.mark.slow
def test_users_models_are_compared_and_one_that_is_refused_fails_alone(digits_run, digits_export, tmp_path):
    files = {
        one["precision"]: shutil.copy(one["path"], tmp_path / f"{one['precision']}.tflite")
        for one in digits_export["artifacts"]
    }
    models = [shutil.copy(digits_run.folder / "model.keras", tmp_path), files["int8"], files["dynamic"]]
    result = compare(*models, "logistic", **OPTIONS, out=tmp_path / "out")
    statuses = {(Path(row["name"]).name, row["status"]) for row in result["results"]}
    assert statuses >= {("model.keras", "fits"), ("int8.tflite", "fits"), ("dynamic.tflite", "failed")}
    assert Path(result["recommended"]["firmware"], "src/model.h").is_file()


@pytest.mark.slow
def test_graphs_are_refused_before_their_training(tmp_path):
    result = compare(data=write_tu(tmp_path / "data"), **CORE, out=tmp_path / "out")
    assert "gcn: " in result["problem"] and "needs fixed shapes" in result["problem"]
    assert not list(tmp_path.glob("out/trials/*seed*"))


@pytest.mark.slow
def test_widths_follow_the_flash_limit(tmp_path):
    options = {"data": "digits", "seeds": 1, "epochs": 3, "precision": ["int8"], "max_flash": "9KB"}
    chosen = compare("cnn_tiny", **options, **CORE, out=tmp_path)["recommended"]
    assert chosen["name"].startswith("cnn_tiny width=0.") and chosen["flash_bytes"] <= 9 * 1024


@pytest.mark.slow
def test_when_nothing_fits_the_nearest_miss_names_the_cores_costs(tmp_path):
    options = ["--data", "digits", "--device", "cortex-m0plus", "--max-flash", "1KB", "--max-latency", "1us", "--json"]
    done = command("benchmarks.compare", "logistic", *options, "--out", tmp_path, status=1)
    assert "--max-flash of 1.0 KB and its latency is" in json.loads(done.stdout)["problem"]
    assert "No recommendation" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_cluster_trains_a_regression_for_a_core(tmp_path):
    distributed = pytest.importorskip("distributed")
    table = make_table(900)
    table.assign(cost=table["height"] * 100 + table["member"] * 20).to_csv(tmp_path / "a.csv", index=False)
    options = [
        "--data",
        tmp_path / "a.csv",
        "--label",
        "cost",
        "--task",
        "regress",
        "--seeds",
        1,
        "--device",
        "cortex-m4",
    ]
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        options += ["--max-flash", "32KB", "--scheduler", cluster.scheduler_address, "--out", tmp_path / "out"]
        result = json_command("benchmarks.compare", "logistic", "mlp", *options)
    assert result["task"] == "regress" and Path(result["recommended"]["firmware"], "src/model.h").is_file()

"""What users stored in format 1 opens whole. The archives are never made again: a new format gets its own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

from benchmarks import benchmark
from benchmarks.compare import compare, experiment
from benchmarks.compare.records import Comparison
from benchmarks.report.__main__ import report
from catalogue.data.readers.arrays import from_arrays
from catalogue.run import Run
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError
from catalogue.train import train
from export import export
from export.compression.tuning import reopen


@pytest.fixture
def stored(tmp_path):
    """A comparison of `logistic` on scikit-learn's wine data, without its page and its copies of the runtime."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_a_run_opens_exports_and_reports(stored):
    (folder,) = stored.glob("comparison/trials/*")
    run = Run.open(folder)
    np.testing.assert_allclose(run.model()(run.samples("test").arrays["x"]), run.outputs("test"), atol=1e-5)
    assert train("logistic", from_arrays(*load_wine(return_X_y=True), name="wine"), out=folder).result == run.result
    assert "logistic on wine" in report(folder).read_text()


def test_a_bundle_predicts_and_is_measured_beside_its_stored_results(stored):
    x, y = load_wine(return_X_y=True)
    np.save(stored / "x.npy", x)
    bundle = Bundle(stored / "comparison/bundle")
    bundle.self_test()
    assert np.mean([int(one["label"]) for one in bundle.classify(stored / "x.npy")] == y) > 0.95
    now, then = benchmark(*stored.glob("comparison/trials/*"), stored / "benchmark.json")["results"]
    assert (now["accuracy"], now["sha256"]) == (then["accuracy"], then["sha256"])


def test_format_1_is_scored_only_where_its_training_samples_are_known(stored):
    (x, y), (run,), bundle = (
        load_wine(return_X_y=True),
        stored.glob("comparison/trials/*"),
        stored / "comparison/bundle",
    )
    np.savez(stored / "same.npz", x=x, y=y)
    np.savez(stored / "changed.npz", x=x[1:], y=y[1:])
    assert (
        benchmark(run, data=stored / "same.npz")["results"][0]["accuracy"] == benchmark(run)["results"][0]["accuracy"]
    )
    for model, data in ((run, "changed.npz"), (bundle, "same.npz")):
        with pytest.raises(InputError, match="Can't tell.*format 1"):
            benchmark(model, data=stored / data)
    assert benchmark(bundle, data=stored / "changed.npz", part="all")["results"][0]["test_samples"] == 177


def test_a_comparison_is_reprinted_or_rebuilt_without_training(stored, monkeypatch):
    monkeypatch.delattr(experiment.storage, "save")
    out, wine = stored / "comparison", from_arrays(*load_wine(return_X_y=True), name="wine")
    (expected,) = json.loads((out / "results.json").read_text())["results"]
    for models in (["logistic"], []):  # rebuilt, for lack of its page; then reprinted, with its own candidates
        (row,) = compare(*models, data=wine, out=out, seeds=1, precision=["int8"])["results"]
        assert (row["test_accuracy"], row["fit_seconds"]) == (expected["test_accuracy"], expected["fit_seconds"])


def test_a_later_format_is_refused_and_left_alone(stored):
    (path,) = stored.glob("comparison/trials/*/run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    wine = from_arrays(*load_wine(return_X_y=True), name="wine")
    with pytest.raises(InputError, match="newer edge-catalogue"):
        compare("logistic", data=wine, out=stored / "comparison", seeds=1, precision=["int8"])
    assert path.exists()


@pytest.fixture
def kinds(tmp_path, monkeypatch):
    """A run and a bundle of each kind, with their data and what `train` and `predict.py` printed."""
    shutil.unpack_archive(Path(__file__).with_name("format-1-kinds.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def printed(name):
    return json.loads(Path(f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["tables", "recordings", "images", "series", "nodes", "graphs"])
def test_each_kind_opens_whole_and_answers_as_it_did(kinds, name):
    run, (folder,) = Run.open(name), Path(name).glob("bundle*/")
    assert printed(f"{name}.train").items() <= run.result.items()
    data = run.record.data.source.data
    old, new = printed(f"{name}.predictions")["predictions"], Bundle(folder).classify(data)
    assert [one["label"] for one in new] == [one["label"] for one in old]
    assert [one["probability"] for one in new] == pytest.approx([one["probability"] for one in old], abs=1e-4)
    assert reopen(run).fingerprint == run.record.data.fingerprint  # its split is found again
    (result,) = benchmark(name, data=data)["results"]
    assert result["accuracy"] == result["score"] == run.result["test_accuracy"]


def test_a_table_of_format_1_gets_a_bundle_of_format_2_that_reads_as_the_old_one(kinds):
    made = Bundle(export("tables", precision="float32")["bundle"])
    assert made.manifest["format"] == 2
    old = printed("tables.predictions")["predictions"]
    assert [one["label"] for one in made.predict("data/table.csv")] == [one["label"] for one in old]


def test_results_of_a_board_and_of_a_comparison_with_a_budget_lose_no_figure(kinds):
    (old,), (new,) = printed("board")["results"], benchmark("board.json")["results"]
    assert old.items() <= new.items()
    old, new = printed("comparison/results"), Comparison.read(Path("comparison/results.json"), "").as_json()
    assert {row["status"] for row in old["results"]} >= {"fits", "skipped"} and old.keys() <= new.keys()
    for key in ("results", "yardsticks", "comparisons"):
        assert all(before.items() <= after.items() for before, after in zip(old[key], new[key], strict=True))
    assert old["recommended"].items() <= new["recommended"].items()

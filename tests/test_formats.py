"""What users stored in format 1 opens whole. The archive is never made again: a new format gets one of its own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

from benchmarks import benchmark
from benchmarks.compare import compare, experiment
from benchmarks.report.__main__ import report
from catalogue.data.readers.arrays import from_arrays
from catalogue.run import Run
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError
from catalogue.train import train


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
    for _ in ("rebuilt, for lack of its page", "reprinted"):
        (row,) = compare("logistic", data=wine, out=out, seeds=1, precision=["int8"])["results"]
        assert (row["test_accuracy"], row["fit_seconds"]) == (expected["test_accuracy"], expected["fit_seconds"])


def test_a_later_format_is_refused_and_left_alone(stored):
    (path,) = stored.glob("comparison/trials/*/run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    wine = from_arrays(*load_wine(return_X_y=True), name="wine")
    with pytest.raises(InputError, match="newer edge-catalogue"):
        compare("logistic", data=wine, out=stored / "comparison", seeds=1, precision=["int8"])
    assert path.exists()

"""predict.py, run without TensorFlow or this package, on the raw test files of each kind of data."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.named import write_social
from catalogue.train import train
from export import export
from tests import support


def predict(python, bundle, *arguments, status=0):
    done = subprocess.run(
        [python, "-E", bundle / "predict.py", *arguments], capture_output=True, text=True, cwd=bundle.parent
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


# Each gives: a builder, its data, the raw input, and which of the predictions are of test samples.
def photos(folder):
    dataset = load(support.write_photos(folder / "photos", size=(20, 14)))
    return "cnn_nano", dataset, folder / "photos", dataset.splits["test"]


def table(folder):
    rows = support.make_table()
    rows.to_csv(folder / "a.csv", index=False)
    rows.drop(columns="plan").iloc[:, ::-1].to_csv(folder / "raw.csv", sep=";", decimal=",", index=False)
    dataset = load(DataOptions(str(folder / "a.csv"), label="plan"))
    return "mlp", dataset, folder / "raw.csv", dataset.splits["test"]


def recordings(folder):
    rows = support.make_recordings()
    rows["split"] = np.where(rows["subject"] == "s0", "test", "train")
    rows.to_csv(folder / "a.csv", index=False)
    rows[rows["split"] == "test"].sort_values(["take", "time"])[["time", "ay", "ax"]].to_csv(
        folder / "raw.csv", index=False
    )
    options = DataOptions(str(folder / "a.csv"), "activity", group="subject", time="time", window=32, recording="take")
    return "stats_mlp", load(options), folder / "raw.csv", slice(None)


def series(folder):
    support.write_ts(folder / "a_TRAIN.ts")
    raw = support.write_ts(folder / "a_TEST.ts", seed=1)
    return "cnn1d", load(folder), raw, slice(None)


def nodes(folder):
    write_social(folder)
    dataset = load(folder)
    return "gcn", dataset, folder, dataset.splits["test"]


def graphs(folder):
    dataset = load(support.write_tu(folder))
    return "gcn", dataset, folder, dataset.splits["test"]


@pytest.mark.parametrize("case", [photos, table, recordings, series, nodes, graphs])
def test_raw_files_get_the_predictions_that_export_scored(case, bare_python, tmp_path):
    (tmp_path / "data").mkdir()
    model, dataset, raw, tested = case(tmp_path / "data")
    run = train(model, dataset, out=tmp_path / "run", epochs=20)
    result = export(run, precision="dynamic" if model == "gcn" else "int8", tolerance=10)
    bundle = shutil.copytree(result["bundle"], tmp_path / "elsewhere")
    found = pd.DataFrame(json.loads(predict(bare_python, bundle, raw, "--json", "--self-test").stdout)["predictions"])
    truth = np.array(dataset.decoder.names)[run.samples("test").labels]
    assert np.mean(found["label"].to_numpy()[tested] == truth) == result["artifacts"][0]["test_accuracy"] > 0.8
    assert found["probability"].between(1 / len(dataset.decoder.names) - 0.01, 1).all()
    if case is nodes:  # a graph of another size
        write_social(tmp_path / "data", 30, 50)
        assert len(predict(bare_python, bundle, raw).stdout.splitlines()) == 30


def test_a_bundle_holds_no_samples_and_reports_mistakes(digits, digits_export, bare_python, tmp_path):
    bundle = shutil.copytree(digits_export["bundle"], tmp_path / "bundle")
    assert subprocess.run([bare_python, "-c", "import tensorflow"], capture_output=True).returncode
    assert [path.name for path in bundle.rglob("*.np*")] == ["self_test.npz"]
    known = {row.tobytes() for row in np.rint(digits.samples.arrays["x"]).astype(np.uint8)}
    assert not known & {row.tobytes() for row in np.load(bundle / "self_test.npz")["x"]}
    (tmp_path / "a.png").write_text("junk")
    assert "a.png" in predict(bare_python, bundle, tmp_path / "a.png", status=2).stderr
    assert "int8" in predict(bare_python, bundle, "--self-test", "--precision", "int9", status=2).stderr

    manifest = json.loads((bundle / "bundle.json").read_text())
    manifest["artifacts"][0]["self_test"][0][0] += 0.2
    (bundle / "bundle.json").write_text(json.dumps(manifest))
    assert "Self-test failed" in predict(bare_python, bundle, "--self-test", status=1).stderr

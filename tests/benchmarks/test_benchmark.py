import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import benchmark
from benchmarks.measuring import mark_unbeaten
from benchmarks.records import Latency, Measurement
from benchmarks.report.__main__ import report
from catalogue.backend import tf
from catalogue.data.loading import load, read
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError
from catalogue.train import train
from export import export
from tests.support import command, json_command, make_recordings, make_table


def test_a_runs_files_are_measured_without_tensorflow(digits_run, digits_export):
    results = json_command("benchmarks", digits_run.folder)["results"]
    exported = {one["path"]: one for one in digits_export["artifacts"]}
    for result in (one for one in results if one["path"] in exported):
        latency, artifact = result["latency_us"], exported.pop(result["path"])
        assert (result["accuracy"], result["bytes"]) == (artifact["test_accuracy"], artifact["bytes"])
        assert 0 < latency["p50"] <= latency["p95"] <= latency["p99"]
        assert result["ram_bytes"] >= result["bytes"] > result["gzip_bytes"]
        assert (result["params"], result["multiply_adds"]) == (64 * 128 + 128 + 1290, 64 * 128 + 1280)
    assert not exported
    done = command("benchmarks", digits_export["artifacts"][0]["path"], PYTHONPROFILEIMPORTTIME="1")
    assert "float32 *" in done.stdout and "| tensorflow" not in done.stderr


def test_anyones_file_gets_the_pixel_range_that_it_expects(digits, digits_run, tmp_path):
    kernel, bias, *head = digits_run.model().get_weights()

    @tf.function(input_signature=[tf.TensorSpec((None, 64))])
    def from_zero_to_one(x):
        return tf.nn.relu(x @ kernel + bias) @ head[0] + head[1]

    converter = tf.lite.TFLiteConverter.from_concrete_functions([from_zero_to_one.get_concrete_function()])
    (tmp_path / "theirs.tflite").write_bytes(converter.convert())
    assert (
        benchmark(tmp_path / "theirs.tflite", data="digits")["results"][0]["accuracy"]
        == digits_run.result["test_accuracy"]
    )
    assert benchmark(tmp_path / "theirs.tflite")["results"][0]["accuracy"] is None


def test_other_data_is_encoded_and_labelled_as_in_training(digits_export, tmp_path):
    from sklearn.datasets import load_digits

    digits = load_digits()
    chosen = np.isin(digits.target, (3, 7))
    np.savez(tmp_path / "two.npz", x=digits.images[chosen], y=digits.target[chosen])
    assert benchmark(digits_export["artifacts"][0]["path"], data=tmp_path / "two.npz")["results"][0]["accuracy"] > 0.9


def test_data_of_another_kind_is_refused(digits_export):
    with pytest.raises(InputError, match="takes images, but social is read as nodes"):
        benchmark(digits_export["artifacts"][0]["path"], data="social")


def test_what_is_no_model_is_refused(digits_run, tmp_path):
    (tmp_path / "junk.tflite").write_bytes(b"junk" * 100)
    bare = shutil.copytree(digits_run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("bundle*"))
    for path, message in {tmp_path / "junk.tflite": "junk.tflite", tmp_path / "x": "not exist", bare: "export"}.items():
        with pytest.raises(InputError, match=message):
            benchmark(path)


def test_only_files_that_no_other_beats_on_validation_data_are_marked():
    figures = [(0.9, 0.1, 100, 5), (0.9, 1.0, 200, 5), (0.8, 0.1, 50, 9), (0.95, 0.1, 900, 90)]
    common = {"dataset": "d", "device": "local", "task": "classify", "metric": "accuracy"}
    results = [
        Measurement.model_construct(
            **common, sha256=size, val_score=val, score=test, bytes=size, latency_us=Latency(p50=time, p95=0, p99=0)
        )
        for val, test, size, time in figures
    ]
    mark_unbeaten(results)
    assert [one.unbeaten for one in results] == [True, False, True, True]


def test_a_copied_bundle_is_never_scored_on_its_training_samples(tmp_path):
    make_table().assign(plan=np.random.default_rng(0).integers(2, size=240)).to_csv(tmp_path / "a.csv", index=False)
    options = DataOptions(str(tmp_path / "a.csv"), label="plan")
    run = train("mlp_deep", replace(options, fold="2/3"), out=tmp_path / "run")
    exported = export(run, precision="float32")
    (result,) = benchmark(shutil.copytree(exported["bundle"], tmp_path / "copy"), data=options)["results"]
    assert result["accuracy"] == run.result["test_accuracy"]


def test_grown_data_is_scored_on_unseen_rows_by_run_and_by_bundle(tmp_path):
    """The labels are drawn by lot and learned by heart, so only a leak scores well."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(900, 40))).add_prefix("v").assign(toss=random.integers(2, size=900))
    table[:800].to_csv(tmp_path / "a.csv", index=False)
    run = train("mlp_deep", DataOptions(str(tmp_path / "a.csv"), label="toss"), out=tmp_path / "run")
    assert np.mean(run.outputs("calibration").argmax(1) == run.labels("calibration")) > 0.8
    copy = shutil.copytree(export(run, precision="float32")["bundle"], tmp_path / "copy")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    for result in benchmark(run.folder, copy, data=tmp_path / "a.csv")["results"]:
        assert result["accuracy"] < 0.62 and 150 < result["test_samples"] <= 190
    table[800:].to_csv(tmp_path / "new.csv", index=False)
    found = json_command("benchmarks", copy, "--data", tmp_path / "new.csv", "--part", "all")
    assert found["results"][0]["test_samples"] == 100 and "100 of the 100" in found["notes"][-1]
    table[800:].assign(v0=table["v0"] * 1000).to_csv(tmp_path / "new.csv", index=False)
    assert "'v0' is unlike" in " ".join(benchmark(copy, data=tmp_path / "new.csv", part="all")["notes"])


def test_what_was_said_of_the_data_reaches_every_output_but_no_name_reaches_the_bundle(tmp_path):
    table = make_recordings().assign(site=1)
    table.loc[table["take"] == "s0-run", "activity"] = "hop"
    table.assign(subject="patient_" + table["subject"]).to_csv(tmp_path / "a.csv", index=False)
    options = DataOptions(
        str(tmp_path / "a.csv"), "activity", group="subject", time="time", window=32, recording="take"
    )
    run = train("logistic", options, out=tmp_path / "run", epochs=2)
    exported, page = export(run), report(run.folder).read_text()
    measured = benchmark(Path(exported["bundle"], "model-float32.tflite"))
    assert run.result["untested_classes"] == exported["untested_classes"] == ["hop"]
    assert measured["results"][0]["untested_classes"] == ["hop"]
    card = Path(exported["bundle"], "README.md").read_text()
    for text in (*(" ".join(one["notes"]) for one in (run.result, exported, measured)), card, page):
        assert "cover 2 of 3 classes" in text and "Left out column" in text
    assert "patient_" in " ".join(run.result["notes"])
    assert not any(b"patient_" in path.read_bytes() for path in Path(exported["bundle"]).rglob("*.*"))


def test_options_of_training_are_kept_but_for_a_column_that_new_data_lacks(tmp_path):
    table = make_table(600).assign(note="x", person=np.arange(600) % 30)
    table[:400].to_csv(tmp_path / "a.csv", index=False)
    options = DataOptions(str(tmp_path / "a.csv"), "plan", ignore=("note",), group="person", fold="2/3")
    run = train("logistic", options, out=tmp_path / "run", epochs=2)
    export(run, precision="float32")
    table[:400].drop(columns="note").to_csv(tmp_path / "same.csv", index=False)
    assert benchmark(run.folder, data=tmp_path / "same.csv")["results"][0]["test_samples"] == len(run.labels("test"))
    table.drop(columns="person").to_csv(tmp_path / "grown.csv", index=False)
    with pytest.raises(InputError, match="column that it was split by is missing"):
        benchmark(run.folder, data=tmp_path / "grown.csv")


def test_recordings_at_another_rate_are_refused(tmp_path):
    make_recordings().to_csv(tmp_path / "a.csv", index=False)
    options = DataOptions(str(tmp_path / "a.csv"), label="activity", time="time", window=32, recording="take")
    encoder = load(options).encoder
    make_recordings().eval("time = time * 2").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="same rate"):
        read(options, encoder)

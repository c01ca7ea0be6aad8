import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from catalogue import lowering
from catalogue.backend import keras
from catalogue.objectives import fitted
from catalogue.run import Run
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.model import Model, dequantize, quantize
from catalogue.runtime.samples import Rows
from catalogue.train import train
from export import checks, export
from export.request import Request
from export.tflite import anatomy, conversion, worker
from tests.support import command, json_command


@pytest.fixture
def run_copy(digits_run, tmp_path):
    return shutil.copytree(digits_run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("bundle*"))


def test_every_precision_is_scored_from_its_own_file(digits_run, digits_export):
    artifacts = {one["precision"]: one for one in digits_export["artifacts"]}
    assert list(artifacts) == ["float32", "float16", "dynamic", "int8", "int16x8"]
    test = digits_run.samples("test")
    for one in artifacts.values():
        model = Model(one["path"])
        assert (model.predict(test).argmax(1) == test.labels).mean() == one["test_accuracy"] > 0.9
        assert Path(one["path"]).stat().st_size == one["bytes"]
        assert model.inputs["x"]["shape_signature"].tolist() == [1, 8, 8, 1]
        assert model.interpreter.get_signature_list() == {
            "serving_default": {"inputs": ["x"], "outputs": ["probabilities"]}
        }
    assert Model(artifacts["int8"]["path"]).inputs["x"]["quantization"] == (1.0, -128)
    assert artifacts[digits_export["recommended"]]["bytes"] < artifacts["float32"]["bytes"] / 1.9
    assert json_command("export", digits_run.folder) == digits_export


def test_an_lstm_is_fused_and_has_no_memory(digits, tmp_path):
    run = train("lstm", digits, out=tmp_path, epochs=15, options={"widths": (48, 32)})
    result = export(run, tolerance=3)
    assert {"float32", "int8"} <= {one["precision"] for one in result["artifacts"]}
    assert all(one["reason"] for one in result["rejected"])
    for one in result["artifacts"]:
        ops = anatomy.describe(Path(one["path"])).ops
        assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in ops and "WHILE" not in ops
        outputs = Model(one["path"]).predict(run.samples("test").take(np.array([0, 50, 0])))
        np.testing.assert_array_equal(outputs[0], outputs[2])


def test_a_fused_lstm_counts_past_ten(digits_run, tmp_path):
    inputs, lstm = keras.Input((65, 1)), keras.layers.LSTM(2)
    model = keras.Model(inputs, lstm(inputs))
    lstm.set_weights([np.repeat([[0, 0, 9, 0]], 2, 1), np.zeros((2, 8)), np.repeat([9, 9, 0, 9], 2)])
    lowering.save(lowering.lower(model), tmp_path / "saved", "probabilities")
    (tmp_path / "a.tflite").write_bytes(worker.convert(tmp_path / "saved", "float32", digits_run, Request()))
    up_then_down = np.repeat([1.0, -1.0], [40, 25]).reshape(1, 65, 1)
    np.testing.assert_allclose(Model(tmp_path / "a.tflite").predict(Rows(x=up_then_down)), 1, atol=1e-3)


def test_depthwise_convolutions_export_in_int16x8(digits, tmp_path):
    run = train("ds_cnn", digits, out=tmp_path, epochs=3, options={"width": 0.25})
    (artifact,) = export(run, precision="int16x8")["artifacts"]
    assert artifact["max_difference"] < 0.1


def test_a_mixed_precision_model_exports_with_parity(digits, tmp_path):
    run = train("cnn_quick", digits, out=tmp_path, epochs=3, mixed_precision=True)
    assert run.result["precision"] == "mixed_float16" and run.result["val_accuracy"] > 0.9
    (artifact,) = export(run, precision="float32")["artifacts"]
    assert artifact["max_difference"] < 1e-4


def test_a_crash_of_the_converter_fails_one_file(run_copy, tmp_path):
    (tmp_path / "crash.py").write_text(
        "import os; from export.tflite import worker; real = worker.convert\n"
        "worker.convert = lambda *given: os.abort() if given[1] == 'float16' else real(*given)\n"
    )
    result = export(run_copy, precision=("float32", "float16", "int8"), builders=[tmp_path / "crash.py"])
    assert [one["precision"] for one in result["artifacts"]] == ["float32", "int8"]
    assert result["rejected"][0]["precision"] == "float16" and "crashed" in result["rejected"][0]["reason"]


def test_a_file_is_converted_once_for_all_bundles(digits_run, digits_export, tmp_path, monkeypatch):
    folder = shutil.copytree(digits_run.folder, tmp_path / "run")
    monkeypatch.delattr(conversion, "isolated")
    (artifact,) = export(folder, precision="int8")["artifacts"]
    assert Path(artifact["path"]).read_bytes() == (folder / "bundle/model-int8.tflite").read_bytes()
    assert not Request(target="micro").differs_only_in_precisions("bundle-int8")
    for manifest in folder.glob("bundle*/bundle.json"):  # as an earlier release wrote them
        manifest.write_text(manifest.read_text().replace('"oldest_runtime": "2.14"', '"oldest_runtime": null'))
    assert not conversion._earlier_files(Run.open(folder), Request(precision=("float32",)))


def test_a_rare_class_weighs_in_the_choice_of_precision():
    labels = np.repeat([0, 1], [980, 20])
    decoder = ClassDecoder(["a", "b"], [4900, 100])
    run = SimpleNamespace(decoder=decoder, objective=fitted(decoder), labels=lambda part: labels, val_groups=None)
    # Four common samples are won, and four rare ones lost.
    reference, hits = (np.eye(2)[labels ^ wrong] for wrong in (np.arange(1000) < 4, np.arange(1000) >= 996))
    assert not checks.within_noise(reference, hits, run) and checks.within_noise(hits, reference, run)


def test_a_named_precision_that_is_rejected_fails_the_command(tmp_path):
    run = train("gcn", "social", out=tmp_path, epochs=2)
    done = command("export", run.folder, "--precision", "int8", "--json", status=1)
    assert "SEGMENT_SUM" in json.loads(done.stdout)["rejected"][0]["reason"]
    assert not list(tmp_path.glob("bundle*"))


def test_a_damaged_bundle_is_not_taken_for_whole(digits_export, digits_run, tmp_path):
    folder = shutil.copytree(digits_run.folder, tmp_path / "run")
    (folder / "bundle/model-int8.tflite").write_bytes(b"TFL3")
    with pytest.raises(InputError, match="model-int8.tflite is missing or damaged"):
        export(folder)


def test_losses_are_judged_overall_and_by_class():
    labels = np.repeat([0, 1], [980, 20])

    def verdict(wrong, count=1000):
        guesses = labels.copy()
        guesses[wrong] ^= 1
        return fitted(ClassDecoder(["a", "b"])).excess_loss(
            np.eye(2)[guesses[:count]], np.eye(2)[labels[:count]], labels[:count], 0.01
        )

    assert verdict(slice(10)) is None and verdict(slice(2), count=20) is None
    assert "1.10 points" in verdict(slice(11))
    assert "class 'b'" in verdict(slice(992, None))


@pytest.mark.parametrize("seed", range(6))
def test_quantizing_rounds_and_clamps(seed):
    random = np.random.default_rng(seed)
    dtype = (np.int8, np.uint8, np.int16)[seed % 3]
    limits, scale, zero = np.iinfo(dtype), random.uniform(0.01, 2), int(random.integers(100))
    tensor = {"dtype": dtype, "quantization": (scale, zero)}
    values = random.normal(0, limits.max * scale, 1000)
    expected = values.clip((limits.min - zero) * scale, (limits.max - zero) * scale)
    np.testing.assert_allclose(dequantize(quantize(values, tensor), tensor), expected, atol=0.51 * scale)


CUSTOM = """
import keras
from catalogue import register

@keras.saving.register_keras_serializable("mine")
class Double(keras.Layer):
    def call(self, x):
        return 2 * x

@register()
def doubled(task):
    inputs, x = task.inputs()
    return keras.Model(inputs, task.classify(keras.layers.GRU(8)(keras.layers.Reshape((8, 8))(Double()(x)))))
"""


@pytest.mark.slow
def test_a_users_layers_are_imported_only_when_named(tmp_path):
    (tmp_path / "mine.py").write_text(CUSTOM)
    own = ["--builders", tmp_path / "mine.py"]
    command("catalogue.train", "doubled", "--data", "digits", "--epochs", 2, "--out", tmp_path / "run", *own)
    assert "--builders" in command("export", tmp_path / "run", status=2).stderr
    assert json_command("export", tmp_path / "run", "--precision", "float32", *own)["recommended"] == "float32"

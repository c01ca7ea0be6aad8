"""A user's own .keras or .tflite file goes wherever a run goes. Most are linear, so their answers are known."""

import importlib.util
import json
import subprocess
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pandas as pd
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from scipy.special import expit, softmax

from benchmarks import benchmark
from benchmarks.compare import compare
from benchmarks.report.__main__ import report
from catalogue import keras_files, lowering
from catalogue.backend import keras, tf
from catalogue.data.options import DataOptions
from catalogue.runtime.adapter import Adapter, Feed, Readout
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.errors import InputError, WorkError
from export import export
from export.foreign import model as foreign_model
from export.foreign.wrapping import wrapped
from export.tflite.anatomy import parse
from tests import support
from tests.benchmarks.test_foreign import convert, nearest_mean
from tests.export.firmware import Firmware
from tests.support import write_class_folders

MICRO = bool(importlib.util.find_spec("tflite_micro"))
TARGET = "micro" if MICRO else "litert"
RANDOM = np.random.default_rng(0)
NAMES = ["blue", "green", "red"]
LABELS = np.arange(150) % 3
PIXELS = (RANDOM.uniform(90, 160, (3, 8, 8, 3))[LABELS] + RANDOM.normal(0, 25, (150, 8, 8, 3))).astype(np.uint8)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("own") / "photos", PIXELS, [NAMES[one] for one in LABELS])


@pytest.fixture(scope="module")
def theirs(photos):
    """Trained by plain `fit`, on pixels from 0 to 1, with logits and its own order of classes."""
    keras.utils.set_random_seed(0)
    inner = keras.Sequential([keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Flatten()])
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.RandomContrast(0.1), inner, keras.layers.Dense(3)])
    model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(PIXELS / 255, (LABELS + 1) % 3, epochs=8, verbose=0)
    model.save(path := photos.with_name("theirs.keras"))
    return path, softmax(np.asarray(model(PIXELS / 255)), 1)


@pytest.fixture(scope="module")
def exported(theirs, photos):
    options = ["--data", photos, "--out", photos.with_name("out"), "--precision", "int8", "--target", TARGET]
    return support.json_command("export", theirs[0], *options), options


def answers(bundle, data, precision=None):
    """The labels and probabilities, in the order in which the samples were made."""
    found = Bundle(bundle, precision).predict(data)
    found = sorted(found, key=lambda one: Path(one["input"]).name) if data.is_dir() else found
    return np.array([one["label"] for one in found]), np.array([one["probability"] for one in found])


def check_firmware(result, tmp_path):
    if MICRO:
        for artifact in result["artifacts"]:
            assert Firmware(tmp_path / artifact["firmware"]).self_test()


def test_a_keras_model_gives_an_int8_bundle_for_raw_photos(theirs, exported, photos, bare_python, tmp_path):
    bundle = Path(exported[0]["bundle"])
    labels, probabilities = answers(bundle, photos)
    assert np.mean(labels == np.array(NAMES)[LABELS]) >= np.mean(theirs[1].argmax(1) == (LABELS + 1) % 3) - 0.01 > 0.9
    np.testing.assert_allclose(probabilities, theirs[1].max(1), atol=0.06)
    assert (bundle / "labels.txt").read_text().split() == ["red", "blue", "green"]
    for text in (" ".join(exported[0]["notes"]), (bundle / "README.md").read_text()):
        assert all(words in text for words in ("from 0 to 1", "gives logits", "red, blue, green", "Nothing tells"))
        assert str(photos.parent) not in text
    subprocess.run([bare_python, bundle / "predict.py", "--self-test"], check=True)
    check_firmware(exported[0], tmp_path)


def test_finished_work_is_reused_and_a_changed_file_is_noticed(theirs, exported, photos, tmp_path):
    done = support.command("export", theirs[0], *exported[1])
    assert "finished already" in done.stderr and "Trying out" not in done.stderr
    (changed := tmp_path / "theirs.keras").write_bytes(theirs[0].read_bytes() + b"\0")
    with pytest.raises(InputError, match="model was"):
        export(changed, data=photos, out=exported[0]["run"])
    with pytest.raises(InputError, match="holds theirs.keras itself"):
        export(changed, data=photos, out=tmp_path)
    with pytest.raises(InputError, match="trained elsewhere"):
        export(exported[0]["run"], qat=True)


@pytest.mark.slow
def test_its_run_is_reported_and_benchmarked(theirs, exported, photos, tmp_path, monkeypatch):
    assert "gives logits" in report(exported[0]["run"]).read_text()
    score = exported[0]["keras"]["test_score"]
    assert benchmark(exported[0]["run"], data=photos)["results"][0]["score"] == pytest.approx(score, abs=0.04)
    monkeypatch.chdir(tmp_path)
    for part, count in (("test", 30), ("all", 150)):
        results = benchmark(theirs[0], data=photos, part=part)["results"]
        assert len(results) == 5 and {one["test_samples"] for one in results} == {count} and results[0]["score"] > 0.9


def test_a_tflite_file_is_bundled_as_it_is(photos, tmp_path):
    """With channels first, BGR, logits, a state that is handed back, and a class that the data lacks."""
    x = (PIXELS[..., ::-1] / 127.5 - 1).transpose(0, 3, 1, 2)
    scores = nearest_mean(x, 2 - LABELS)
    function = lambda h, x: (h + 1, tf.concat([scores(x) / 2, h[:, :1] - 9], 1))  # noqa: E731
    path = convert(tmp_path / "a.tflite", function, (1, 9), (1, 3, 8, 8))
    flags = {"input_range": (-1, 1), "channel_order": "bgr", "classes": [*NAMES[::-1], "other, or none"]}
    result = export(path, data=photos, out=tmp_path / "out", target=TARGET, **flags)
    assert [Path(one["path"]).read_bytes() for one in result["artifacts"]] == [path.read_bytes()]
    labels, probabilities = answers(result["bundle"], photos)
    expected = [softmax([*scores(one.astype("f"))[0] / 2, -9]).max() for one in x[:9]]
    assert labels.tolist() == [NAMES[one] for one in LABELS]
    np.testing.assert_allclose(probabilities[:9], expected, atol=1e-3)
    Bundle(result["bundle"]).self_test()
    check_firmware(result, tmp_path)
    assert benchmark(result["run"], data=photos)["results"][0]["accuracy"] == 1
    with pytest.raises(InputError, match="bundled as it is"):
        export(result["run"], precision="int8")


@pytest.fixture
def table(tmp_path):
    rows = support.make_table(600).drop(columns=["joined", "height"])
    x = rows.assign(town=pd.factorize(rows["town"], sort=True)[0])[["income", "member", "town"]].to_numpy("f")
    logits = x @ np.array([[1e-4], [4], [-2]], "f") - 5
    rows.assign(plan=np.where(logits[:, 0] > 0, "yes", "no")).to_csv(tmp_path / "a.csv", index=False)
    return DataOptions(str(tmp_path / "a.csv"), label="plan"), x, expit(np.abs(logits[:, 0]))


@pytest.mark.slow
def test_a_sigmoid_model_on_raw_columns_keeps_its_small_ones_in_int8(table, tmp_path):
    data, x, expected = table
    norm = keras.layers.Normalization()
    norm.adapt(x)
    model = keras.Sequential([keras.Input((3,)), norm, keras.layers.Dense(1, "sigmoid")])
    weights = np.array([[1e-4], [4], [-2]])
    model.layers[-1].set_weights([weights * x.std(0)[:, None], x.mean(0) @ weights - 5])
    model.save(tmp_path / "a.keras")
    result = export(tmp_path / "a.keras", data=data, out=tmp_path / "out", precision=("float32", "int8"), target=TARGET)
    assert "values as stored, with categories as codes" in " ".join(result["notes"])
    for precision, tolerance in (("float32", 1e-3), ("int8", 0.06)):
        labels, probabilities = answers(result["bundle"], Path(data.data), precision)
        assert np.mean(labels == pd.read_csv(data.data)["plan"]) > 0.98
        assert np.quantile(np.abs(probabilities - expected), 0.99) < tolerance
    check_firmware(result, tmp_path)


def test_a_tflite_file_gets_the_users_own_scaling_in_firmware_too(table, tmp_path):
    data, _, expected = table
    path = convert(tmp_path / "a.tflite", lambda x: x @ np.array([[1], [4], [-2]], "f") - 2, (1, 3))
    flags = {"input_mean": "30000,0,0", "input_std": "10000,1,1", "outputs": "logits"}
    result = export(path, data=data, out=tmp_path / "out", target=TARGET, **flags)
    np.testing.assert_allclose(answers(result["bundle"], Path(data.data))[1], expected, atol=1e-3)
    check_firmware(result, tmp_path)


@pytest.fixture(scope="module")
def early_file(tmp_path_factory):
    """An int8 file whose bias names its kernel's axis for its scales, as TFLite Micro's person detector does."""
    folder = tmp_path_factory.mktemp("early")
    layers = [keras.layers.DepthwiseConv2D(3, bias_initializer="ones"), keras.layers.Flatten(), keras.layers.Dense(2)]
    lowering.save(keras.Sequential([keras.Input((8, 8, 3)), *layers]), folder / "saved", "y")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved"))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    converter.representative_dataset = lambda: ([x[None].astype("f") / 255] for x in PIXELS[:9])
    model = parse(converter.convert())
    next(one for one in model.subgraphs[0].tensors if one.shape.tolist() == [3]).quantization.quantizedDimension = 3
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    (path := folder / "early.tflite").write_bytes(builder.Output())
    with pytest.raises(ValueError, match="quantized_dimension"):
        Interpreter(str(path))
    return path


def test_an_early_converters_file_runs_and_gets_firmware_without_data(early_file, tmp_path):
    assert benchmark(early_file, device="micro" if MICRO else "local")["results"][0]["ram_bytes"] > 0
    result = export(early_file, out=tmp_path / "out", target=TARGET)
    assert result["artifacts"][0]["test_score"] is None and "early converters" in " ".join(result["notes"])
    np.save(tmp_path / "x.npy", PIXELS[:2] / 255)
    assert [len(one["outputs"]) for one in Bundle(result["bundle"]).predict(tmp_path / "x.npy")] == [2, 2]
    check_firmware(result, tmp_path)
    with pytest.raises(InputError, match="without data"):
        report(result["run"])


def test_flags_alone_make_a_classifier_of_photos(early_file, photos, tmp_path):
    flags = ["--input-range", "-1,1", "--classes", "no,yes", "--target", TARGET]
    result = support.json_command("export", early_file, *flags, cwd=tmp_path)
    labels, probabilities = answers(tmp_path / result["bundle"], photos)
    assert set(labels) <= {"no", "yes"} and 0.5 <= probabilities.min() <= probabilities.max() <= 1
    check_firmware(result, tmp_path)


@pytest.mark.slow
def test_without_data_a_keras_model_gets_the_files_that_need_none(theirs, tmp_path):
    result = export(theirs[0], out=tmp_path / "out")
    assert [one["precision"] for one in result["artifacts"]] == ["float32", "float16", "dynamic"]
    assert all("--data" in one["reason"] for one in result["rejected"]) and len(result["rejected"]) == 2
    Bundle(result["bundle"]).self_test()
    assert len(benchmark(result["run"])["results"]) == 3


@pytest.mark.slow
def test_a_nested_lstm_in_mixed_precision_is_fused(tmp_path):
    support.make_recordings().to_csv(tmp_path / "a.csv", index=False)
    data = DataOptions(str(tmp_path / "a.csv"), "activity", group="subject", time="time", window=16, recording="take")
    inner = keras.Sequential([keras.Input((None, 2)), keras.layers.LSTM(4, dtype="mixed_float16")])
    keras.Sequential([keras.Input((None, 2)), inner, keras.layers.Dense(2, "softmax")]).save(tmp_path / "a.keras")
    options = {"precision": ("float32", "int8"), "target": TARGET, "tolerance": 100}
    result = export(tmp_path / "a.keras", data=data, out=tmp_path / "out", **options)
    assert [("UNIDIRECTIONAL_SEQUENCE_LSTM" in one["ops"]) for one in result["artifacts"]] == [True, True]


@pytest.mark.parametrize(
    "feed",
    [
        Feed.identity(3).scaled([1, 2, 3], [0, 1, -1]).reversed(),
        Feed([0, 1, 2], [0, 1, 2], [0.5] * 3, [1.0] * 3, channels_first=True, shape=[3, 3, 3]),
        Feed.identity(3).scaled(1 / 255),
    ],
)
@pytest.mark.parametrize(
    "readout", [Readout([0.0, 1.0], softmax=True), Readout([-1.0, 1.0], [1.0, 0.0]), Readout([3.0])]
)
def test_the_layers_around_a_model_do_what_its_adapter_does(feed, readout):
    layers = [keras.layers.Rescaling(2, -1), keras.layers.Flatten(), keras.layers.Dense(1)]
    model, x = keras.Sequential([keras.Input((3, 3, 3)), *layers]), RANDOM.random((5, 3, 3, 3), "f")
    expected = readout.apply(np.asarray(model(feed.apply(x))))
    np.testing.assert_allclose(wrapped(model, Adapter(feed, readout), (3, 3, 3))(x), expected, atol=1e-4)


def test_what_a_file_holds_is_never_run(tmp_path):
    class Mine(keras.layers.Layer):
        def call(self, x):
            return x

    mark = str(tmp_path / "ran")
    leaving_a_mark = keras.layers.Lambda(lambda x, mark=mark: open(mark, "w").close() or x, output_shape=(2,))  # noqa
    for layer, remedy in ((leaving_a_mark, "Lambda layer"), (Mine(), "Mine.*--builders")):
        keras.Sequential([keras.Input((2,)), layer]).save(tmp_path / "a.keras")
        Path(mark).unlink(missing_ok=True)
        with pytest.raises(InputError, match=remedy):
            keras_files.load(tmp_path / "a.keras", in_float32=True)
        assert not Path(mark).exists()


@pytest.mark.slow
def test_builders_register_a_models_own_layers_and_class(photos, tmp_path):
    (source := tmp_path / "mine.py").write_text(
        "import keras\n"
        "@keras.saving.register_keras_serializable()\n"
        "class Net(keras.Model):\n"
        "    def __init__(self, **options):\n"
        "        super().__init__(**options)\n"
        "        self.dense = keras.layers.Dense(3)\n"
        "    def call(self, x):\n"
        "        return self.dense(keras.ops.mean(x, (1, 2)))\n"
        "if __name__ == '__main__':\n"
        "    (net := Net())(keras.ops.zeros((1, 8, 8, 3)))\n"
        "    net.save('a.keras')\n"
    )
    support.command("mine", cwd=tmp_path)
    result = export(tmp_path / "a.keras", data=photos, out=tmp_path / "out", builders=[source], precision="float32")
    assert result["artifacts"] and "hardly better than guessing" in " ".join(result["notes"])


def test_other_formats_and_damaged_files_get_a_message(theirs, tmp_path):
    whole = theirs[0].read_bytes()
    (tmp_path / "saved").mkdir()
    files = {
        "a.h5": (b"", "NAME.keras"),
        "saved/saved_model.pb": (b"", "NAME.keras"),
        "old.keras": (b"\x89HDF\r\n", "HDF5"),
        "cut.keras": (whole[:-99], "damaged"),
        "flipped.keras": (whole[:-999] + b"?" * 9 + whole[-990:], "checksum"),
        "empty.tflite": (b"", "whole .tflite"),
    }
    for name, (content, remedy) in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=remedy):
            export(tmp_path / name.partition("/")[0], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with zipfile.ZipFile(tmp_path / "odd.keras", "w") as archive:
        archive.writestr("config.json", "[1, ")
    with pytest.raises(InputError, match="odd.keras"):
        keras_files.load(tmp_path / "odd.keras")


def test_a_file_that_never_answers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(foreign_model, "SECONDS", 1)
    endless = lambda x: tf.while_loop(lambda x: x[0, 0] > -9, lambda x: [tf.sin(x)], [x])[0]  # noqa: E731
    with pytest.raises(WorkError, match="hangs the runtime"):
        export(convert(tmp_path / "a.tflite", endless, (1, 2)), out=tmp_path / "out")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"input_range": "1,0"}, "LOW,HIGH"),
        ({"input_mean": "a"}, "takes numbers"),
        ({"input_std": 0}, "above 0"),
        ({"classes": "a,b,c"}, "takes 2 names"),
        ({"input_mean": "1,2"}, "don't fit"),
    ],
)
def test_wrong_flags_are_named(flags, message, early_file, tmp_path):
    with pytest.raises(InputError, match=message):
        export(early_file, out=tmp_path / "out", **flags)


def test_a_runs_bundle_can_go_elsewhere(digits_run, digits_export, tmp_path):
    result = export(digits_run, out=tmp_path / "out", precision="int8")
    assert result["bundle"] == str(tmp_path / "out/bundle-int8") and not list(tmp_path.rglob("*predictions*"))
    assert benchmark(tmp_path / "out")["results"]
    with pytest.raises(InputError, match="--classes is for"):
        export(digits_run, classes="a,b")
    with pytest.raises(InputError, match="other files"):
        export(digits_run, out=tmp_path)


def test_a_file_is_compared_on_the_same_samples_as_a_builder(photos, tmp_path):
    path = convert(tmp_path / "a.tflite", nearest_mean(PIXELS / 255, 2 - LABELS), (1, 8, 8, 3))
    result = compare(path, "mlp", data=photos, out=tmp_path / "out", seeds=1, epochs=1, precision=["float32"])
    rows = {row["name"]: row for row in result["results"]}
    assert result["folds"] == 6 and rows[str(path)]["val_score"] == rows[str(path)]["test_score"] == 1
    assert result["recommended"]["name"] == str(path) and "Nothing tells" in " ".join(result["warnings"])
    assert answers(result["recommended"]["bundle"], photos)[0].tolist() == [NAMES[one] for one in LABELS]
    assert json.loads((tmp_path / "out/results.json").read_text())["comparisons"]


@pytest.fixture
def prices(tmp_path):
    x = RANDOM.uniform([20, 0], [200, 1], (300, 2)).astype("f")
    y = x @ np.array([[3000], [50_000]], "f") + 10_000
    noisy = y[:, 0] + RANDOM.normal(0, 20_000, 300)
    pd.DataFrame(x, columns=["area", "view"]).assign(price=noisy).to_csv(tmp_path / "a.csv", index=False)
    return DataOptions(str(tmp_path / "a.csv"), label="price"), y[:, 0]


def values(bundle, data, precision=None):
    return np.array([one["value"] for one in Bundle(bundle, precision).predict(data.data)])


@pytest.mark.parametrize(
    ("unit", "flags", "words"),
    [(1, {}, "own units"), (1000, {}, "units of 1,000"), (7, {"output_std": 7}, "as stated")],
)
def test_a_regression_files_unit_is_found_or_stated(unit, flags, words, prices, tmp_path):
    path = convert(tmp_path / "a.tflite", lambda x: (x @ np.array([[3000], [50_000]], "f") + 10_000) / unit, (1, 2))
    result = export(path, data=prices[0], out=tmp_path / "out", target=TARGET if flags else "litert", **flags)
    assert result["task"] == "regress" and words in " ".join(result["notes"])
    np.testing.assert_allclose(values(result["bundle"], prices[0]), prices[1], rtol=1e-4)
    if flags:
        check_firmware(result, tmp_path)


@pytest.mark.slow
def test_a_keras_regression_model_keeps_its_units_and_is_compared(prices, tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.set_weights([np.array([[3000], [50_000]]), np.array([10_000])])
    model.save(tmp_path / "a.keras")
    options = {"seeds": 1, "epochs": 1, "precision": ["int8"]}
    result = compare(tmp_path / "a.keras", "mlp", data=prices[0], out=tmp_path / "out", **options)
    assert result["recommended"]["name"].endswith("a.keras")
    assert np.abs(values(result["recommended"]["bundle"], prices[0]) - prices[1]).mean() < 3000


def test_photos_are_resized_as_the_model_learned_them(tmp_path):
    """Stripes tell the classes apart, and antialiasing would wipe them out."""
    labels = np.arange(60) % 2
    x = RANDOM.integers(40, size=(60, 24, 24, 3)) + 200 * (
        np.arange(24)[:, None] % 3 == 1 - labels[:, None, None, None]
    )
    for index, pixels in enumerate(x.astype(np.uint8)):
        (tmp_path / "photos" / str(labels[index])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / str(labels[index]) / f"{index:02}.png")
    path = convert(tmp_path / "a.tflite", lambda x: 20 * (0.2 - tf.reduce_mean(x, (1, 2, 3))[:, None]), (1, 8, 8, 3))
    result = export(path, data=tmp_path / "photos", out=tmp_path / "out", input_range="0,1")
    assert "bilinear resizing" in " ".join(result["notes"])
    found, probabilities = answers(result["bundle"], tmp_path / "photos")
    assert found.tolist() == list(map(str, labels))
    expected = expit(np.abs(20 * (0.2 - tf.image.resize(x / 255, (8, 8)).numpy().mean((1, 2, 3)))))
    np.testing.assert_allclose(probabilities, expected, atol=0.01)
    assert benchmark(result["run"], data=tmp_path / "photos")["results"][0]["accuracy"] == 1


def test_a_models_default_layer_names_may_be_those_of_the_layers_around_it():
    inputs = keras.Input((4, 4, 3))
    x = keras.layers.Rescaling(1 / 255, name="x")(inputs)
    x = keras.layers.Multiply(name="multiply")([keras.layers.Activation("relu", name="activation")(x), x])
    model = keras.Model(inputs, keras.layers.Flatten(name="identity")(x))
    keras.backend.clear_session()  # as in a process that has only loaded the model
    assert wrapped(model, Adapter(Feed.identity(3)), (4, 4, 3))(
        np.full((1, 4, 4, 3), 510.0)
    ).numpy().mean() == pytest.approx(4)

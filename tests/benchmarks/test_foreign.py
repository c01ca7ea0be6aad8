"""Other people's files. Each is a linear model with known weights, so the right accuracy is known too."""

import importlib.util
import zipfile

import numpy as np
import pandas as pd
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from benchmarks import benchmark
from catalogue.backend import tf
from catalogue.objectives import OutputHints
from catalogue.objectives.classify.foreign import found_order, interpret, stated_order
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows
from export.foreign.label_files import output_hints
from export.foreign.options import ModelOptions
from tests.support import write_class_folders

RANDOM = np.random.default_rng(0)
NAMES = ["1", "2", "10", "b"]
LABELS = np.arange(240) % 4
PIXELS = (RANDOM.uniform(60, 190, (4, 6, 6, 3))[LABELS] + RANDOM.normal(0, 15, (240, 6, 6, 3))).astype(np.uint8)


def convert(path, function, *shapes, module=None):
    specs = [tf.TensorSpec(shape, name=f"in{number}") for number, shape in enumerate(shapes)]
    concrete = tf.function(function, specs).get_concrete_function()
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([concrete], module or tf.Module()).convert())
    return path


def nearest_mean(x, labels):
    """Class scores for inputs like `x`. Its bias makes it fail on any other scale."""
    means = np.stack([x[labels == label].mean(0).ravel() for label in range(labels.max() + 1)]).astype(np.float32)
    return lambda batch: tf.reshape(batch, (1, -1)) @ means.T - (means**2).sum(1) / 2


def scored(path, data, **options):
    report = benchmark(path, data=data, **options)
    return report["results"][0]["accuracy"], " ".join(report["notes"])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("foreign") / "photos", PIXELS, [NAMES[one] for one in LABELS])


def test_a_pytorch_style_file_gets_its_layout_scale_and_class_order(photos, tmp_path):
    x = ((PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    path = convert(tmp_path / "a.tflite", nearest_mean(x, np.array([0, 2, 1, 3])[LABELS]), (1, 3, 6, 6))
    accuracy, notes = scored(path, photos)
    assert accuracy == 1 and "channels first" in notes and "order 1, 10, 2, b: by sorting" in notes


def test_a_file_for_larger_gray_images_gets_them_and_any_class_order_is_found(photos, tmp_path):
    x = np.stack([np.asarray(Image.fromarray(one).convert("L").resize((12, 12), 2)) for one in PIXELS]) / 127.5 - 1
    path = convert(tmp_path / "a.tflite", nearest_mean(x, np.array([3, 0, 1, 2])[LABELS]), (1, 12, 12, 1))
    accuracy, notes = scored(path, photos, part="all")
    assert accuracy == 1 and "stretched to 12 x 12 x 1" in notes and "order 2, 10, b, 1" in notes


@pytest.mark.parametrize("scale", ["as stored", "standardised", "scaled from 0 to 1"])
def test_columns_get_the_scale_that_the_file_learned(scale, tmp_path):
    values = RANDOM.uniform([100, 0], [140, 0.1], (500, 2))
    labels = (values[:, 0] > 131).astype(int)
    pd.DataFrame(values, columns=["u", "v"]).assign(label=labels).to_csv(tmp_path / "a.csv", index=False)
    cut = {"as stored": 131, "standardised": 11 / values[:, 0].std(), "scaled from 0 to 1": 0.775}[scale]
    accuracy, notes = scored(convert(tmp_path / "a.tflite", lambda x: x[:, :1] - cut, (1, 2)), tmp_path / "a.csv")
    assert accuracy > 0.96 and scale in notes


@pytest.mark.parametrize("text", ["b\n10\n1\n2\n", "0 B\n1 10\n2 1\n3 2", '{"b": 0, "1": 2, "2": 3, "10": 1}'])
def test_a_labels_file_or_metadata_states_the_order(text, tmp_path):
    (path := tmp_path / "net.tflite").write_bytes(b"stands for a model")
    assert stated_order(output_hints(path, "net", ModelOptions()), NAMES, 4) is None
    (tmp_path / "Labels.txt").write_text(text)
    assert stated_order(output_hints(path, "net", ModelOptions()), NAMES, 4).outputs.tolist() == [2, 3, 1, 0]
    with zipfile.ZipFile(path, "a") as attached:
        attached.writestr("names.txt", "none\n1\n2\n10\nb")
    assert stated_order(output_hints(path, "net", ModelOptions()), NAMES, 5).outputs.tolist() == [1, 2, 3, 4]


def test_large_photos_are_not_shrunk_on_the_way(tmp_path):
    """Only stripes one pixel wide tell the classes apart."""
    labels = np.arange(40) % 2
    x = (RANDOM.integers(40, size=(40, 160, 160)) + 200 * ((np.arange(160) + labels[:, None, None]) % 2)).astype(
        "uint8"
    )
    for index, pixels in enumerate(x):
        (tmp_path / "photos" / str(labels[index])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / str(labels[index]) / f"{index}.png")
    path = convert(tmp_path / "a.tflite", lambda x: x[:, 80, 80] - x[:, 80, 81] + [0.0], (1, 160, 160, 1))
    accuracy, notes = scored(path, tmp_path / "photos")
    assert accuracy == 1 and "160 x 160 x 1" in notes


def test_a_file_for_one_hot_columns_gets_them(tmp_path):
    table = pd.DataFrame({"kind": RANDOM.choice(list("uvw"), 400), "size": RANDOM.uniform(0, 100, 400)})
    weights = np.array([[1], [-20], [-50], [-80]], "float32")
    table.assign(label=(pd.get_dummies(table).to_numpy(float) @ weights)[:, 0] > 0).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert scored(convert(tmp_path / "a.tflite", lambda x: x @ weights, (1, 4)), tmp_path / "a.csv")[0] == 1


def test_two_swapped_classes_are_found_on_few_samples():
    labels = np.arange(32) % 4
    assert found_order(list("abcd"), 4, np.array([0, 2, 1, 3])[labels], labels).outputs.tolist() == [0, 2, 1, 3]


def test_a_free_order_does_not_flatter_a_model_that_guesses():
    for seed in range(50):
        guesses, labels = np.random.default_rng(seed).integers(10, size=(2, 200))
        assert found_order(list("0123456789"), 10, guesses, labels).outputs.tolist() == list(range(10))


def test_state_is_cleared_between_samples(photos, tmp_path):
    module, scores = tf.Module(), nearest_mean(PIXELS.astype(float), LABELS)
    module.memory = tf.Variable(tf.zeros((1, 4)))
    path = convert(tmp_path / "a.tflite", lambda x: module.memory.assign_add(scores(x)), (1, 6, 6, 3), module=module)
    assert np.mean(Model(path).predict(Rows(x=PIXELS)).argmax(1) == LABELS) < 0.7
    accuracy, notes = scored(path, photos)
    assert accuracy == 1 and "keeps state" in notes
    if importlib.util.find_spec("tflite_micro"):
        assert scored(path, photos, device="micro")[0] == 1


def test_two_inputs_are_no_graph(photos, tmp_path):
    scores = nearest_mean(PIXELS.astype(float), LABELS)
    streaming = convert(tmp_path / "a.tflite", lambda h, x: (h + 1, scores(x) + h[:, :4]), (1, 9), (1, 6, 6, 3))
    for device in ["local"] + ["micro"] * bool(importlib.util.find_spec("tflite_micro")):
        assert scored(streaming, photos, device=device)[0] == 1
    fused = convert(tmp_path / "b.tflite", lambda x, more: scores(x) + more[:, :4], (1, 6, 6, 3), (1, 9))
    assert benchmark(fused)["results"][0]["latency_us"]["p50"] > 0
    with pytest.raises(InputError, match="can fill only one"):
        benchmark(fused, data=photos)


def test_a_file_that_crashes_the_runtime_costs_only_that_file(digits_export, tmp_path):
    """Its op is told to read a tensor far past the last."""
    path = convert(tmp_path / "a.tflite", lambda x: tf.transpose(x, (0, 2, 1)), (1, 4, 3))
    content = bytearray(path.read_bytes())
    schema.Model.GetRootAs(content).Subgraphs(0).Operators(0).InputsAsNumpy()[0] = -1
    path.write_bytes(content)
    report = benchmark(path, digits_export["artifacts"][0]["path"])
    assert len(report["results"]) == 1 and "crashes the runtime" in report["skipped"][0]["reason"]
    with pytest.raises(WorkError, match="a.tflite"):
        benchmark(path)


def test_a_feeding_is_judged_by_its_confidence_and_apart_from_a_wrongly_stated_order():
    labels, data = np.arange(100) % 2, ClassDecoder(["a", "b"], [50, 50])

    def read(confidence, *names):
        outputs = np.where(np.eye(2)[labels], confidence, 1 - confidence)
        return interpret(data, outputs, labels, OutputHints("m", names=[("labels.txt", list(names))] if names else []))

    assert read(0.9).plausible and not read(0.51).plausible
    assert read(0.9, "b", "a").best_merits.all() and "Check labels.txt" in read(0.9, "b", "a").notes[-1]

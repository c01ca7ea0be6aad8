"""The raw-input interface gives the answers of predict.py's encoders and decoders, on each target that has it."""

import ctypes
import functools
import re

import numpy as np
import pandas as pd
import pytest

from catalogue.runtime.adapter import Adapter, Feed, Readout
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.encoders.series import SeriesEncoder
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.model import Model, quantize
from catalogue.runtime.samples import Rows
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular.columns import Column
from catalogue.runtime.tabular.sheets import Conventions
from export.request import Request
from export.targets import TARGETS
from tests.export.firmware import (
    DECODERS,
    ENCODERS,
    NAMES,
    NUMBERS,
    Firmware,
    categories,
    class_result,
    disguised,
    in_litert,
    structure,
    value_result,
)

WITH_FIRMWARE = [one.name for one in TARGETS if one.has_firmware]
PRECISIONS = {"images": "int8", "recordings": "int16x8", "nodes": "float32", "tables": "int8", "tensors": "int8"}


@pytest.fixture(scope="module")
def built(digits_export, tmp_path_factory):
    @functools.cache
    def build(kind, task="classify", target="micro", precision=None):
        folder = tmp_path_factory.mktemp(kind)
        return Firmware(disguised(digits_export, folder, target, kind, task, precision or PRECISIONS[kind])[1])

    return build


def assert_encodes(firmware, raw, expected):
    tensor = Model(firmware.path).inputs["x"]
    inputs = np.zeros(64, tensor["dtype"])
    firmware.call("model_encode", None, raw, inputs)
    np.testing.assert_allclose(inputs, quantize(expected, tensor).ravel(), atol=1e-5)


def assert_classifies(firmware, raw, outputs):
    result = firmware.call("model_classify", class_result(), raw)
    (answer,) = DECODERS["classify"].answers(outputs[None])
    assert (result.ok, result.index, result.label.decode()) == (True, outputs.argmax(), answer["label"])
    np.testing.assert_allclose([result.probability, *result.probabilities], [outputs.max(), *outputs], atol=2e-4)


def assert_regresses(firmware, raw, outputs):
    result = firmware.call("model_predict", value_result(), raw)
    (answer,) = DECODERS["regress"].answers(outputs[None])
    expected = [list(part.values()) for part in answer.values()]
    assert result.ok
    np.testing.assert_allclose([result.values, result.low, result.high], expected, rtol=1e-4)


def assert_hands_on(firmware, raw, outputs):
    assert firmware.call("model_predict", structure(ok=ctypes.c_bool), raw).ok
    np.testing.assert_allclose([firmware.call("model_value", ctypes.c_float, i) for i in range(10)], outputs, atol=2e-4)


CHECKS = {"classify": assert_classifies, "regress": assert_regresses, "outputs": assert_hands_on}


@pytest.mark.parametrize("target", WITH_FIRMWARE)
@pytest.mark.parametrize(
    ("kind", "task"),
    [(kind, task) for kind in ENCODERS for task in DECODERS if task != "outputs" or kind == "tensors"],
)
def test_raw_input_gets_pythons_answer(built, target, kind, task):
    firmware, (raw, x) = built(kind, task, target), ENCODERS[kind].examples(20)
    (outputs,) = (in_litert if firmware.stand_in else TARGETS[target].run)(firmware.path, Rows(x=x)).outputs
    assert len(np.unique(outputs, axis=0)) > 2
    for one, expected in zip(raw, outputs, strict=True):
        CHECKS[task](firmware, one, expected)
    assert firmware.self_test()


def test_labels_arrive_unharmed(built):
    assert [one.decode() for one in (ctypes.c_char_p * 10).in_dll(built("images").c, "model_labels")] == NAMES


def test_a_sensors_values_become_the_pixels_of_python(built):
    kelvin = np.append(np.linspace(290, 305, 63), np.nan).astype(np.float32)
    pixels = [built("images").call("model_pixel", ctypes.c_uint8, ctypes.c_float(one)) for one in kelvin]
    np.testing.assert_allclose(pixels, ENCODERS["images"].encode(kelvin.reshape(1, 8, 8, 1)).ravel(), atol=0.5)


def test_ties_and_wild_values_are_quantized_as_in_python(built):
    firmware = built("tensors")
    values = np.append(np.arange(60) / 4 + 90, [-1e30, 1e30, -0.5, 255.5]).astype(np.float32)  # a step is 1
    assert Model(firmware.path).inputs["x"]["quantization"][0] == 1
    assert_encodes(firmware, values, values)


def test_the_ring_buffer_holds_the_last_window(built):
    firmware, scaling = built("recordings"), ENCODERS["recordings"].scaling
    readings, window = scaling.undo(6 * np.random.default_rng(0).standard_normal((75, 2))), np.zeros(66, np.float32)
    readings[[50, 64], 0] = np.nan
    answered = []
    for reading in readings:
        firmware.call("model_window_push", None, window, reading)
        answered.append(firmware.call("model_classify_window", class_result(), window).ok)
    assert answered == [False] * 31 + [True] * 44
    inputs, tensor = np.zeros(64, np.int16), Model(firmware.path).inputs["x"]
    firmware.call("model_encode_window", None, window, inputs)
    last = scaling.apply(pd.DataFrame(readings).ffill().to_numpy()[-32:])
    np.testing.assert_array_equal(inputs, quantize(last, tensor).ravel())
    firmware.call("model_window_clear", None, window)
    assert firmware.call("model_classify_window", class_result(), window).index == -1


def test_blank_and_wild_readings_on_a_large_offset_are_scaled_as_in_python(built):
    scaling = ENCODERS["recordings"].scaling
    readings = scaling.undo(6 * np.random.default_rng(0).standard_normal((32, 2)))
    readings[5] = np.nan
    assert_encodes(built("recordings", precision="float32"), readings, scaling.apply(readings))


def test_sparse_node_features_get_unit_length_as_in_python(built):
    for row in (np.arange(64) % 7 == 0, np.zeros(64)):
        assert_encodes(built("nodes"), row.astype(np.float32), ENCODERS["nodes"].encode(row[None]))


@pytest.mark.parametrize(
    ("columns", "doubles"),
    [
        (ENCODERS["tables"].columns, True),
        ([*NUMBERS, categories(61)], False),
        ([*NUMBERS, Column("latitude", "number", False, [59.91], [1e-4]), categories(60)], True),
    ],
)
def test_rows_are_encoded_as_in_python_and_in_doubles_only_at_need(columns, doubles, digits_export, tmp_path):
    encoder = TableEncoder(columns, Conventions())
    _, folder = disguised(digits_export, tmp_path, "micro", "tables", precision="float32", encoder=encoder)
    assert ("double value" in (folder / "input.cpp").read_text()) == doubles
    noise = 4 * np.random.default_rng(0).standard_normal((len(columns), 12))
    noise[2, 1] = -86.5  # before 1970
    cells, texts = zip(*map(Column.example, columns, noise), strict=True)
    cells, table = np.stack(cells, 1), pd.concat(texts, axis=1, keys=[column.name for column in columns])
    cells[0, :-1], cells[0, -1], table.iloc[0] = np.nan, 0, None
    firmware = Firmware(folder)
    for row, expected in zip(cells, encoder.encode(table), strict=True):
        assert_encodes(firmware, row, expected)


FLIPPED = Feed([3, 2, 1, 0], [0, 1, 2, 3], [1.0] * 4, [0.0] * 4, channels_first=True)
GRAY = Feed([0, 1, 2], [0, 0, 0], [0.25, 0.5, 0.125], [3.0])


@pytest.mark.parametrize("target", WITH_FIRMWARE)
@pytest.mark.parametrize(
    ("kind", "encoder", "feed"),
    [
        ("images", ImageEncoder([4, 4, 4]), FLIPPED),
        ("images", ImageEncoder([8, 8, 3]), GRAY),
        ("recordings", SeriesEncoder([16, 4], Scaling([9.0] * 4, [2.0] * 4), None), FLIPPED.scaled(30, 90)),
    ],
)
def test_a_foreign_model_is_fed_and_read_as_in_python(target, kind, encoder, feed, digits_export, tmp_path):
    adapter = Adapter(feed, Readout([4.0], np.linspace(0, 1, 10).tolist(), softmax=True))
    firmware = Firmware(disguised(digits_export, tmp_path, target, kind, encoder=encoder, adapter=adapter)[1])
    raw, x = encoder.examples(12)
    run = in_litert if firmware.stand_in else TARGETS[target].run
    for one, expected in zip(raw, run(firmware.path, Rows(x=x), adapter=adapter).outputs[0], strict=True):
        assert_classifies(firmware, one, expected)
    assert firmware.self_test()


@pytest.mark.parametrize("target", WITH_FIRMWARE)
@pytest.mark.parametrize(
    ("kind", "precision", "right", "wrong"),
    [
        ("images", "int8", r"(raw\[\w\] - )128", r"\g<1>127"),
        ("recordings", "int16x8", r"8\.0f, 1e-05f", "2.0f, 1e-05f"),
        ("tables", "float32", r"5\.0, 2\.0", "5.1, 2.0"),
        ("images", "int8", r"\* 0\.00390625f", "* 0.0078125f"),
    ],
)
def test_the_self_test_notices_wrong_scaling(target, kind, precision, right, wrong, digits_export, tmp_path):
    _, folder = disguised(digits_export, tmp_path, target, kind, precision=precision)
    (path,) = [one for one in folder.rglob("*.c*") if re.search(right, one.read_text()) and one.stem != "model"]
    path.write_text(re.sub(right, wrong, path.read_text()))
    assert not Firmware(folder).self_test()


@pytest.mark.parametrize("name", ["", "2nd", "my-model", "a__b", "_a", "a_", "é", "a\n", "int", "Math", "m", "a_raw"])
def test_a_name_that_would_break_the_build_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        Request(target="micro", name=name)


def test_a_name_needs_firmware_and_gets_a_bundle_of_its_own():
    assert Request(target="micro", name="qat").folder_name == "bundle-micro-name-qat"
    with pytest.raises(InputError, match="Add --target .*micro"):
        Request(name="digits")

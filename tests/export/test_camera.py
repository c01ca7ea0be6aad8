"""The firmware makes of a camera's frame what predict.py makes of the same picture."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from catalogue.backend import tf
from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.pictures import OTHER_RESIZES, SMOOTH, fit
from export import export
from tests.export.firmware import Firmware, class_result, disguised, need_c_target, structure

GRAY, RGB888, RGB565_LE, RGB565_BE = range(4)
Frame = structure(
    pixels=ctypes.c_void_p, width=ctypes.c_int, height=ctypes.c_int, format=ctypes.c_int, stride=ctypes.c_size_t
)


def noise_frame(random, width, height, pixel_format, gap):
    """The frame, its bytes, and the picture that Pillow reads in them."""
    row = width * (1, 3, 2, 2)[pixel_format]
    content = random.integers(0, 256, (height, row + gap), np.uint8)
    pixels = content[:, :row].copy()
    if pixel_format == RGB565_BE:
        pixels = pixels.view(np.uint16).byteswap()
    mode, packing = (("L", "L"), ("RGB", "RGB"), ("RGB", "BGR;16"), ("RGB", "BGR;16"))[pixel_format]
    picture = Image.frombytes(mode, (width, height), pixels.tobytes(), "raw", packing)
    return Frame(content.ctypes.data, width, height, pixel_format, gap and row + gap), content, picture


def camera(digits_export, folder, shape, resize=SMOOTH):
    """The digits model has one channel, so of a colour picture it gets the green."""
    adapter = Adapter(Feed([1], [0], [1.0], [0.0])) if shape[2] == 3 else None
    encoder = ImageEncoder(shape, resize=resize)
    return Firmware(disguised(digits_export, folder, "micro", encoder=encoder, adapter=adapter)[1])


@pytest.mark.parametrize(
    ("shape", "resize"),
    [([4, 16, 1], SMOOTH), ([16, 4, 3], SMOOTH), *(([8, 8, 1], resize) for resize in OTHER_RESIZES)],
)
def test_frames_of_any_size_and_format_are_stretched_as_in_python(shape, resize, digits_export, tmp_path):
    firmware, random, errors = camera(digits_export, tmp_path, shape, resize), np.random.default_rng(0), []
    sizes = [shape[1::-1], (640, 480), (1, 1), (32767, 2), *np.exp(random.uniform(0, 6, (300, 2))).astype(int).tolist()]
    for number, (width, height) in enumerate(sizes):
        frame, _content, picture = noise_frame(random, width, height, number % 4, gap=number % 3)
        inputs = np.zeros(shape[:2], np.int8)
        assert firmware.call("model_encode_frame", ctypes.c_bool, ctypes.byref(frame), inputs)
        errors.append(inputs.astype(int) + 128 - fit(picture, shape, resize)[..., shape[2] // 2])
    assert np.abs(errors).max() <= 1 and np.mean(np.equal(errors, 0)) > (0.7 if resize == "bilinear" else 0.95)


def test_a_colour_model_of_a_usual_size_gets_every_channel(tmp_path):
    need_c_target()
    shape, random = [96, 96, 3], np.random.default_rng(0)
    mean = tf.function(lambda x: tf.reduce_mean(x, (1, 2)), input_signature=[tf.TensorSpec([1, *shape])])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([mean.get_concrete_function()], mean)
    converter.optimizations, converter.inference_input_type = [tf.lite.Optimize.DEFAULT], tf.int8
    converter.representative_dataset = lambda: ([np.full([1, *shape], level, np.float32)] for level in (0, 1))
    (tmp_path / "a.tflite").write_bytes(converter.convert())
    made = export(tmp_path / "a.tflite", out=tmp_path / "out", target="c", input_range="0,1")
    firmware = Firmware(Path(made["artifacts"][0]["firmware"]))
    for width, height in [(96, 96), (96, 97), (80, 60), (160, 120), (320, 240), (240, 320), (575, 575), (640, 480)]:
        for pixel_format in range(4):
            frame, _content, picture = noise_frame(random, width, height, pixel_format, gap=3)
            inputs = np.zeros(shape, np.int8)
            assert firmware.call("model_encode_frame", ctypes.c_bool, ctypes.byref(frame), inputs)
            errors = inputs.astype(int) + 128 - fit(picture, shape)
            assert np.abs(errors).max() <= 1 and np.mean(errors == 0) > 0.95, (width, height, pixel_format)


def test_a_frame_gets_the_answer_of_its_pixels_and_an_impossible_one_gets_none(digits_export, tmp_path):
    firmware = camera(digits_export, tmp_path, [8, 8, 1])
    frame, _content, picture = noise_frame(np.random.default_rng(0), 16, 16, RGB565_BE, gap=6)
    expected = firmware.call("model_classify", class_result(), fit(picture, [8, 8, 1]).copy())
    firmware.call("model_classify", class_result(), np.zeros(64, np.uint8))
    result = firmware.call("model_classify_frame", class_result(), ctypes.byref(frame))
    assert result.ok and result.probabilities[:] == expected.probabilities[:]
    for field, value in {"pixels": None, "width": 0, "height": 32768, "format": 4, "stride": 31}.items():
        wrong = Frame.from_buffer_copy(frame)
        setattr(wrong, field, value)
        assert not firmware.call("model_classify_frame", class_result(), ctypes.byref(wrong)).ok

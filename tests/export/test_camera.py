"""The firmware makes of a camera's frame what predict.py makes of the same picture."""

import ctypes

import numpy as np
import pytest
from PIL import Image

from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.pictures import OTHER_RESIZES, SMOOTH, fit
from tests.export.firmware import Firmware, class_result, disguised, structure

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


def camera(export, folder, shape, resize=SMOOTH):
    """The digits model has one channel, so of a colour picture it gets the green."""
    adapter = Adapter(Feed([1], [0], [1.0], [0.0])) if shape[2] == 3 else None
    encoder = ImageEncoder(shape, resize=resize)
    return Firmware(disguised(export, folder, "micro", encoder=encoder, adapter=adapter)[1])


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

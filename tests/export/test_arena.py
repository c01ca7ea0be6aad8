"""The arena that we state has room for vendors' kernels. Expected sizes are what their own functions return."""

from types import SimpleNamespace

import numpy as np
import pytest

from catalogue import registry
from catalogue.task import Task
from export.targets.micro import arena
from export.targets.micro.arena import Buffer, planned_bytes
from export.targets.micro.vendor_kernels import Op, cmsis_nn, esp_nn
from export.tflite.anatomy import parse
from tests.export.test_portability import converted


@pytest.mark.parametrize(
    ("name", "x", "kernel", "output", "stride", "on_arm", "on_esp"),
    [
        ("CONV_2D", (28, 28, 1), (5, 5), (14, 14, 16), 2, 128, 704),
        ("CONV_2D", (14, 14, 16), (3, 3), (14, 14, 16), 1, 576, 12928),
        ("CONV_2D", (14, 14, 16), (3, 3), (12, 12, 16), 1, 576, 4736),
        ("CONV_2D", (1, 128, 6), (1, 5), (1, 64, 24), 2, 128, 5212),
        ("CONV_2D", (12, 12, 20), (1, 1), (12, 12, 64), 1, 0, 5440),
        ("DEPTHWISE_CONV_2D", (25, 5, 64), (3, 3), (25, 5, 64), 1, 4464, 12688),
        ("DEPTHWISE_CONV_2D", (48, 48, 32), (3, 3), (24, 24, 32), 2, 4464, 5104),
        ("DEPTHWISE_CONV_2D", (12, 12, 24), (3, 3), (12, 12, 24), 1, 4464, 13152),
        ("DEPTHWISE_CONV_2D", (12, 12, 12), (3, 3), (12, 12, 12), 1, 4464, 7408),
        ("DEPTHWISE_CONV_2D", (12, 12, 16), (5, 5), (12, 12, 16), 1, 12400, 5440),
        ("DEPTHWISE_CONV_2D", (49, 10, 1), (10, 8), (25, 5, 8), 2, 960, 2292),
    ],
)
def test_scratch_space_covers_the_vendors_own_figures(name, x, kernel, output, stride, on_arm, on_esp):
    options = SimpleNamespace(strideH=stride, strideW=stride, dilationHFactor=1, dilationWFactor=1)
    op = Op(name, 1, [[1, *x], [output[-1], *kernel, x[-1]]], [1, *output], options)
    assert on_arm <= cmsis_nn(op).scratch <= on_arm + 128 and on_esp <= esp_nn(op).scratch <= on_esp + 64


def test_buffers_share_memory_only_when_not_in_use_together():
    chain = [Buffer(100, 0, 1), Buffer(64, 1, 2), Buffer(32, 2, 3)]
    assert planned_bytes(chain) == 112 + 64 == planned_bytes([*chain, Buffer(80, 2, 2)])
    assert planned_bytes([*chain, Buffer(80, 1, 1)]) == 112 + 80 + 64


@pytest.mark.parametrize(
    ("name", "smallest", "library", "needed"),
    [
        ("cnn_tiny", 8512, "esp-nn", 11_680 + 716 + 3072),  # the last convolution's scratch, its tensors, bookkeeping
        ("lstm", 6480, "cmsis-nn", 7444),  # what it used in an emulated Cortex-M4
    ],
)
def test_the_arena_grows_by_what_a_vendor_needs(name, smallest, library, needed, digits_run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "export.tflite.worker.calibration_calls", lambda run: [{"x": np.ones((1, 28, 28, 1), np.float32)}]
    )
    model = registry.get(name).build(Task("images", (28, 28, 1), 10))
    quantized, plain = converted(model, ["int8", "float32"], digits_run, tmp_path, target="micro")
    sizes = arena.sizes(parse(quantized.read_bytes()), smallest)
    assert sizes["reference"] == smallest + 1024 and needed + 1024 < sizes[library] < 1.5 * needed
    assert set(arena.sizes(parse(plain.read_bytes()), smallest).values()) == {smallest + 1024}

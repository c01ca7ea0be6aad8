"""The memory that vendors' kernels ask of TFLite Micro's arena, beyond what the reference kernels do.

Each rule is an upper bound over the library's cores, read from its source: CMSIS-NN of July 2026 for plain, DSP and
Helium cores, and ESP-NN of April 2026 for the ESP32, S3 and P4.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

HELIUM_CHANNELS = 124  # that a depthwise kernel takes at a time
LSTM_PARAMETERS = 256  # bytes


class Op(NamedTuple):
    """An integer op. Shapes are as in the file: NHWC, and filters as (out, height, width, in)."""

    name: str
    value_bytes: int  # 1 for int8, 2 for int16
    inputs: list[list[int]]
    output: list[int]
    options: Any


class Needs(NamedTuple):
    scratch: int = 0  # bytes while the op runs
    persistent: int = 0  # bytes for good


class Axis(NamedTuple):
    """The height or the width of a convolution."""

    size: int
    kernel: int
    stride: int
    dilation: int
    output: int

    @property
    def padding(self) -> int:
        """At each end; the far one may get one more."""
        return max(0, (self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - self.size) // 2

    @property
    def padded(self) -> int:
        return self.size + 2 * self.padding

    @property
    def overrun(self) -> int:
        """How far past the input ESP-NN may read."""
        return max(0, self.output * self.stride + self.kernel - 1 - self.size)


def _axes(op: Op) -> tuple[Axis, Axis]:
    (x, kernel, *_), options = op.inputs, op.options
    return (
        Axis(x[1], kernel[1], options.strideH, options.dilationHFactor, op.output[1]),
        Axis(x[2], kernel[2], options.strideW, options.dilationWFactor, op.output[2]),
    )


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def cmsis_nn(op: Op) -> Needs:
    channels, units = op.inputs[0][-1], op.output[-1]

    def patches(kernel: list[int], depth: int) -> int:
        """Four patches of the input, each in whole vectors."""
        return 4 * rounded_up(kernel[1] * kernel[2] * depth * op.value_bytes, 16)

    match op.name, op.value_bytes:
        case "CONV_2D", _:
            return Needs(patches(op.inputs[1], channels))
        case "DEPTHWISE_CONV_2D", 1:
            taps = op.inputs[1][1] * op.inputs[1][2]
            as_convolution = patches(op.inputs[1], 1) + taps * units if channels == 1 else 0
            return Needs(max(as_convolution, taps * max(2 * channels, 4 * HELIUM_CHANNELS) * (channels == units)))
        case "TRANSPOSE_CONV", 1:  # rolling rows of sums, or else a convolution with a reversed copy of the filter
            (_, height, width, depth), options = op.inputs[1], op.options
            row = (op.inputs[2][2] - 1) * options.strideW + max(width, options.strideH)
            rolling = 4 * row * units * max(height, options.strideH)
            return Needs(max(rolling, patches(op.inputs[1], depth) + units * height * width * depth))
        case "FULLY_CONNECTED", 1:  # over steps, it runs as a 1x1 convolution; Helium keeps each unit's sum of weights
            return Needs((8 * units + 4 * op.inputs[1][-1]) * (len(op.output) > 2), persistent=4 * units)
        case ("AVERAGE_POOL_2D", _) | ("BATCH_MATMUL", 1):
            return Needs(4 * units)
        case "UNIDIRECTIONAL_SEQUENCE_LSTM", _:  # two biases for each of the four gates
            return Needs(persistent=8 * units * 4 * op.value_bytes + LSTM_PARAMETERS)
    return Needs()


def esp_nn(op: Op) -> Needs:
    match op.name, op.value_bytes:
        case "CONV_2D", 1:
            return Needs(max(rule(*_axes(op), op.inputs[0][-1], op.output[-1]) for rule in (_s3_conv, _p4_conv)))
        case "DEPTHWISE_CONV_2D", 1:
            return Needs(_s3_depthwise(*_axes(op), op.inputs[0][-1], op.output[-1]))
        case "SOFTMAX", 1:
            return Needs(4 * max(op.output))
    return Needs()


def _is_pointwise(y: Axis, x: Axis) -> bool:
    return y.kernel == x.kernel == y.stride == x.stride == 1


def _s3_conv(y: Axis, x: Axis, channels: int, filters: int) -> int:
    """Mostly copies of the filters and of the input, padded to whole vectors."""
    slack, patch = 64, y.kernel * x.kernel * channels
    if _is_pointwise(y, x):
        return rounded_up(channels, 8) * (filters + 16 + y.size * x.size * bool(channels % 8)) + slack
    if x.kernel * channels < 16 <= patch:
        return (filters + 1) * rounded_up(patch, 16) + 4 * filters + 32 + slack
    filter_row = x.kernel * rounded_up(channels, 16) + rounded_up(x.kernel * channels, 16)
    pixels = y.padded * x.padded * bool(y.padding or x.padding)
    pixels += (y.size + y.overrun) * (x.size + x.overrun) * bool(y.overrun or x.overrun)
    return filters * (y.kernel * filter_row + 4) + pixels * channels + slack


def _p4_conv(y: Axis, x: Axis, channels: int, filters: int) -> int:
    """Only where it can need more than the S3: a patch of under 16 values is widened to 16 channels."""
    if y.kernel * x.kernel * channels >= 16:
        return 0
    rows = 0 if _is_pointwise(y, x) else y.padded + 2 * y.padding
    return 16 * (y.kernel * x.kernel * filters + rows * x.padded) + 4 * filters + 64


def _s3_depthwise(y: Axis, x: Axis, channels: int, filters: int) -> int:
    slack, taps = 64, y.kernel * x.kernel
    if channels == filters and channels % 8 == 0 and channels > 8 and y.kernel == x.kernel == 3:  # it stays in int8
        if channels % 16:
            pixels = (y.padded + y.overrun) * (x.padded + x.overrun) + y.output * x.output
            return rounded_up(channels, 16) * (taps + pixels) + slack
        height, width = (one.padded if y.padding or x.padding else one.size + one.overrun for one in (y, x))
        rows = height if height * width * channels <= 40 * 2**10 else y.kernel  # a large input goes strip by strip
        return channels * (taps + rows * width) + slack
    if channels == filters > 3 and channels % 8:  # widened to 16 bits, and to whole vectors of channels
        return rounded_up(channels, 8) * (2 * (taps + y.size * x.size) + y.output * x.output + 12) + slack
    if (channels != filters or channels % 8) and filters // channels % 4:
        return slack  # a plain kernel
    whole = 2 * (taps * filters + y.size * x.size * channels)
    in_strips = channels == filters and not y.kernel == x.kernel == 3 and whole > 48 * 2**10
    return (2 * channels * (taps + y.kernel * x.size) if in_strips else whole) + slack


LIBRARIES: dict[str, Callable[[Op], Needs]] = {"cmsis-nn": cmsis_nn, "esp-nn": esp_nn}

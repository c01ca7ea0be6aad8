"""The conversion itself, which runs in a child process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from catalogue import lowering, registry
from catalogue.backend import tf
from catalogue.isolation import Report
from catalogue.run import Run
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import Model
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Samples
from export.bundle import file_name
from export.checks import within_noise
from export.compression import stages
from export.foreign import wrapping
from export.request import INTEGER, Request
from export.tflite import flatbuffer
from export.tflite.anatomy import parse, per_channel_ops

SMALL_FILE = 16 * 2**10
ENOUGH_SAMPLES = 1000  # of validation data, to see a loss
GLANCE, CLOSE = 100, 0.05  # a file whose outputs are this close on so many samples needs no longer look


class Scales(Enum):
    """Which weights share a scale."""

    PER_TENSOR = auto()
    # The usual form. With a scale for each unit, a dense layer is refused by NNAPI, misread by vendors' older copies
    # of TFLite Micro, and in a dynamic file needs TensorFlow Lite 2.17.
    DENSE_PER_TENSOR = auto()
    PER_CHANNEL = auto()


def calibration_calls(run: Run) -> Iterator[dict[str, np.ndarray]]:
    feed = run.adapter and run.adapter.feed
    for number, call in enumerate(run.samples("calibration").calls()):
        x = feed.apply(call["x"]) if feed else call["x"].astype(np.float32)
        if number == 0 and run.kind.pixels:
            x.flat[[0, -1]] = 0, 255  # so that the input's int8 steps are exactly the pixel values
        yield {"x": x}


def convert(saved_model: Path, precision: str, run: Run, request: Request) -> bytes:
    """The form of this precision that runs in the most places and is smallest, as far as validation data allows."""
    candidate = saved_model.with_name("candidate.tflite")

    def made(scales: Scales, bias_type: Any = None) -> bytes:
        return _convert(saved_model, precision, run, request, scales, bias_type)

    def outputs(content: bytes, samples: Samples) -> np.ndarray:
        candidate.write_bytes(content)
        return Model(candidate, adapter=run.adapter).predict_on_all_cores(samples)

    def fastest(scales: Scales) -> bytes:
        if precision == "int16x8" and request.runtime.narrow_biases:
            # LiteRT's fast 16-bit kernels need 32-bit biases, which some ops, such as depthwise ones, don't take.
            with suppress(WorkError):
                outputs(content := made(scales, tf.int32), run.samples("calibration").take(slice(1)))
                return content
        return made(scales)

    def is_accurate(content: bytes) -> bool:
        rows = slice(None, None, max(1, run.record.parts["val"] // ENOUGH_SAMPLES))
        val, reference = run.samples("val").take(rows), run.outputs("val")[rows]
        glance = slice(None, None, max(1, len(val) // GLANCE))
        if np.abs(outputs(content, val.take(glance)) - reference[glance]).max() < CLOSE:
            return True
        tolerance = min(request.tolerance, Request.tolerance) / 100
        return not run.objective.excess_loss(outputs(content, val), reference, val.labels, tolerance)

    if stages.shares_scales(run, request):
        return made(Scales.PER_TENSOR)
    content = fastest(Scales.DENSE_PER_TENSOR)
    if precision not in INTEGER:
        return content
    if request.runtime.per_channel_dense and not request.qat and not is_accurate(content):
        finer = fastest(Scales.PER_CHANNEL)
        return finer if is_accurate(finer) else content
    # In a small int8 file, a scale for each channel is a tenth of the bytes. One a layer may do as well.
    small = precision == "int8" and len(content) <= SMALL_FILE and per_channel_ops(parse(content))
    if not small or run.record.parts["val"] < ENOUGH_SAMPLES:
        return content
    smaller, val = made(Scales.PER_TENSOR), run.samples("val")
    as_good = len(smaller) < len(content) and within_noise(outputs(content, val), outputs(smaller, val), run)
    return smaller if as_good else content


def _convert(saved_model: Path, precision: str, run: Run, request: Request, scales: Scales, bias_type: Any) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    converter.exclude_conversion_metadata = True
    converter._experimental_disable_per_channel = scales is Scales.PER_TENSOR
    converter._experimental_disable_per_channel_quantization_for_dense_layers = scales is not Scales.PER_CHANNEL
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision in INTEGER:
        ops = tf.lite.OpsSet
        wide = precision == "int16x8"
        converter.target_spec.supported_ops = [
            ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 if wide else ops.TFLITE_BUILTINS_INT8
        ]
        converter.inference_input_type = converter.inference_output_type = tf.int16 if wide else tf.int8
        converter._experimental_full_integer_quantization_bias_type = bias_type
        converter.representative_dataset = lambda: calibration_calls(run)
    return flatbuffer.finish(converter.convert(), request.block_sparse, request.runtime.delegates)


def explain(error: Exception) -> str:
    if missing := lowering.missing_ops(error):
        return f"it needs ops that are not built in: {', '.join(missing)}."
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return f"the converter failed: {lines[0].rpartition('error: ')[2][:300]}"


def work(
    report: Report, run: str, options: Json, builders: list[str], precisions: list[str], to: str, scratch: str
) -> None:
    opened, request, saved_model = Run.open(run), Request(**options), Path(scratch, "saved_model")
    if not saved_model.exists():  # it outlives a crash
        registry.load_files(builders)
        model = stages.compress(opened, request, report) if request.compresses else opened.model()
        if origin := opened.record.origin:
            model = wrapping.wrapped(model, origin.adapter, opened.record.data.shape, fed=bool(origin.around))
        lowering.save(lowering.lower(model), saved_model, opened.decoder.output_name)
    for precision in precisions:
        report(started=precision)
        try:
            content = convert(saved_model, precision, opened, request)
        except (OSError, MemoryError):
            raise  # no fault of the model's, so the file must not count as rejected
        except Exception as error:
            report(precision=precision, failure=explain(error))
        else:
            Path(to, file_name(precision)).write_bytes(content)
            for text in stages.size_notes(request, content):
                report(note=text)
            if precision == "int8" and "FULLY_CONNECTED" in per_channel_ops(parse(content)):
                report(note="To keep its accuracy, int8 has a scale for each dense unit, which NNAPI doesn't take.")
            report(precision=precision)

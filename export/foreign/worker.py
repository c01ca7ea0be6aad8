"""Loading and running someone else's model. This runs in a child process: a damaged file can crash or hang it."""

from __future__ import annotations

import faulthandler
import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from catalogue import evaluation, keras_files, registry
from catalogue.backend import keras
from catalogue.isolation import Report
from catalogue.records import Record
from catalogue.run import Layer
from catalogue.runtime import mending
from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.made_up import made_up
from catalogue.runtime.model import Model
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Rows, Samples
from export.foreign import wrapping
from export.foreign.options import is_keras
from export.tflite import anatomy

BATCH = 32
TRIAL_SIZE = 96  # of a free axis, to learn the outputs' shapes


class Input(Record):
    shape: tuple[int | None, ...]  # with the batch axis, and None for a free size
    dtype: str = "float32"
    scale: float = 0.0
    zero_point: int = 0

    @property
    def sample(self) -> tuple[int | None, ...]:
        return self.shape[1:] if len(self.shape) > 1 and self.shape[0] == 1 else self.shape


class Interface(Record):
    """What a model tells of itself."""

    inputs: dict[str, Input]
    outputs: list[tuple[int, ...]]
    params: int
    layers: list[Layer] = []
    precision: str | None = None  # of a .tflite file
    remarks: list[str] = []  # each follows the model's name in a note


@contextmanager
def _limit(seconds: float) -> Iterator[None]:
    """Ends this process if the block takes longer, even inside native code."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def inspect(report: Report, path: str, builders: list[str], seconds: float) -> None:
    file = Path(path)
    if is_keras(file):
        keras_files.check(file)
        keras.version()  # a slow import is no fault of the file's
    with _limit(seconds):
        report(**(_keras_interface(file, builders) if is_keras(file) else _tflite_interface(file)).as_json())


def predict(report: Report, path: str, builders: list[str], seconds: float, folder: str, adapters: list[Json]) -> None:
    """Writes the outputs under each adapter, for the samples in `folder`."""
    file, samples = Path(path), Samples.load(Path(folder, "samples.npz"))
    size = BATCH if is_keras(file) else 8 * BATCH if isinstance(samples, Rows) else len(samples)
    for number, adapter in enumerate(map(Adapter.from_record, adapters)):
        model, outputs = _keras_model(file, *builders) if is_keras(file) else Model(file, adapter=adapter), []
        for start in range(0, len(samples), size):
            batch = samples.take(slice(start, start + size))
            with _limit(seconds * size / BATCH):
                if isinstance(model, Model):
                    outputs.append(model.predict_on_all_cores(batch))
                else:
                    x = adapter.feed.apply(batch.values) if adapter.feed else batch.values
                    outputs.append(adapter.readout.apply(_call(file, model, x)[adapter.output].reshape(len(x), -1)))
        np.save(Path(folder, f"{number}.npy"), np.concatenate(outputs))


def outer_feed(report: Report, path: str, builders: list[str], seconds: float, feed: Json, shape: list[int]) -> None:
    outer = wrapping.outer_feed(_keras_model(Path(path), *builders), Feed(**feed), tuple(shape))
    report(feed=outer and asdict(outer))


def _tflite_interface(path: Path) -> Interface:
    model = Model(path, adapter=Adapter())  # first, since LiteRT verifies the file and the parser trusts it
    params, inputs = anatomy.describe(path).params, {}
    for name, tensor in model.inputs.items():
        sizes = enumerate(zip(tensor["shape"].tolist(), tensor["shape_signature"].tolist(), strict=False))
        shape = tuple(None if axis and (size, allowed) == (1, -1) else size for axis, (size, allowed) in sizes)
        scale, zero_point = tensor["quantization"]
        inputs[name] = Input(shape=shape, dtype=np.dtype(tensor["dtype"]).name, scale=scale, zero_point=zero_point)
    if not any(None in one.shape for one in inputs.values()):
        with reading(path, "Is it a whole .tflite file whose inputs are numbers?"):
            model.predict(made_up(model, pixels=False, count=1))
    remarks = {
        "keeps state between calls, so that is cleared before each sample.": model.stateful,
        f"has a fault of early converters ({mending.SYMPTOM}). TFLite Micro overlooks it. LiteRT refuses it, so it "
        "is mended in memory here and in predict.py.": model.mended,
    }
    return Interface(
        inputs=inputs,
        outputs=[tuple(one["shape"].tolist()) for one in model.interpreter.get_output_details()],
        params=params,
        precision=anatomy.precision(anatomy.parse(path.read_bytes())),
        remarks=[text for text, holds in remarks.items() if holds],
    )


@cache
def _keras_model(path: Path, *builders: str) -> keras.Model:
    registry.load_files(builders)
    model = keras_files.load(path, in_float32=True)
    gc.freeze()  # or each job would search TensorFlow's objects
    return model


def _call(path: Path, model: keras.Model, x: np.ndarray) -> list[np.ndarray]:
    try:
        return [np.asarray(one, np.float32) for one in keras.tree.flatten(model(x.astype(np.float32), training=False))]
    except MemoryError:
        raise
    except Exception as error:  # whatever its layers raise
        cause = " ".join(str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").split())[:300]
        raise InputError(f"{path} fails on numbers of shape {list(x.shape[1:])}: {cause}") from error


def _keras_interface(path: Path, builders: list[str]) -> Interface:
    model = _keras_model(path, *builders)
    shape = _input_shape(path, model)
    layers = [one for one in model._flatten_layers() if not isinstance(one, keras.Model)]
    resizing = next((one for one in layers if isinstance(one, keras.layers.Resizing)), None)
    if resizing and len(shape) == 3 and shape[:2] == (None, None):
        shape = (resizing.height, resizing.width, shape[2])
    sizes = [size or TRIAL_SIZE for size in shape]
    if math.prod(sizes) > 2**28:
        raise InputError(f"{path} takes input of shape {list(shape)}, which is too large. It may be damaged.")
    return Interface(
        inputs={"x": Input(shape=(1, *shape))},
        outputs=[one.shape for one in _call(path, model, np.zeros((1, *sizes)))],
        params=evaluation.parameters(model),
        layers=[evaluation.describe(one) for one in layers if one.built and not type(one).__name__.endswith("Cell")],
    )


def _input_shape(path: Path, model: Any) -> tuple[int | None, ...]:
    if inputs := getattr(model, "inputs", None):
        shapes = [one.shape for one in inputs]
    else:  # a subclass of Model
        shapes = [(model.get_build_config() or {}).get("input_shape")] if isinstance(model, keras.Model) else []
    if len(shapes) != 1 or not isinstance(shapes[0], list | tuple) or not all(map(_is_size, shapes[0])):
        raise InputError(
            f"{path} must be a built model with one input, since a sample is one array. "
            "Wrap it in a keras.Model that has one keras.Input, and save that."
        )
    return tuple(shapes[0][1:])


def _is_size(value: object) -> bool:
    return value is None or isinstance(value, int)

"""A `.tflite` file, run by LiteRT."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from . import mending
from .adapter import Adapter
from .errors import InputError, WorkError, reading
from .limits import cores
from .quiet import native_log
from .samples import Arrays, Inputs, Rows, Samples, unlabelled

try:
    import ai_edge_litert as library
    from ai_edge_litert.interpreter import Interpreter
except ImportError:  # 32-bit Arm has only the older package
    import tflite_runtime as library  # type: ignore[no-redef]
    from tflite_runtime.interpreter import Interpreter  # type: ignore[no-redef]

RUNTIME = f"{library.__name__.replace('_', '-')} {library.__version__}"
CORES = cores()
BLOCK_VALUES = 2**16
FED_VALUES = 2**24  # at a time, since an adapter makes floats of pixels
TRIED_ROWS = 32
THREADED_SECONDS = 30e-6  # with shorter calls, threads only wait for each other at the interpreter lock
RECURRENT_OPS = ("LSTM", "RNN", "SVDF")  # their state is in variable tensors, which the runtime can reset
RESOURCE_OPS = {"VAR_HANDLE", "ASSIGN_VARIABLE", "CALL_ONCE"}  # theirs lasts as long as the interpreter
Tensor = dict[str, Any]  # LiteRT's details of an input or output


def quantize(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    """`values` in the tensor's type: rounded and clamped, since a plain cast would wrap around."""
    scale, zero_point = tensor["quantization"]
    if np.dtype(tensor["dtype"]).kind not in "iu" or (not scale and values.dtype == tensor["dtype"]):
        return values.astype(tensor["dtype"], copy=False)
    scale = scale or 1
    limits = np.iinfo(tensor["dtype"])
    steps = np.rint(values.astype(np.float32) / np.float32(scale)) + zero_point
    return np.clip(steps, limits.min, limits.max).astype(tensor["dtype"])


def dequantize(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    scale, zero_point = tensor["quantization"]
    values = values.astype(np.float32)
    return (values - zero_point) * np.float32(scale) if scale else values


class Model:
    """Takes real values and returns real values, whatever the precision of the file.

    Someone else's file has an `adapter`. It may also keep state, which is then cleared before each sample.
    """

    def __init__(self, path: Path, threads: int = 1, adapter: Adapter | None = None, **options: Any) -> None:
        self.path, self._options = Path(path), {"num_threads": threads, **options}
        self.adapter, self.mended = adapter or Adapter(), False
        self._load()
        self.output: Tensor = self.interpreter.get_output_details()[self.adapter.output]
        ops = {op["op_name"] for op in self.interpreter._get_ops_details()} if adapter else set()
        self._reloads = bool(ops & RESOURCE_OPS)
        self.stateful = self._reloads or any(word in op for op in ops for word in RECURRENT_OPS)

    def _load(self) -> None:
        with reading(self.path, "Is it a whole .tflite file with built-in ops only?"), native_log():
            content = self.path.read_bytes()
            try:
                self.interpreter = Interpreter(model_content=content, **self._options)
            except ValueError as error:
                if mending.SYMPTOM not in str(error):
                    raise
                self.interpreter = Interpreter(model_content=mending.mended(content), **self._options)
                self.mended = True
            self.inputs = self._inputs_by_name()
            self.interpreter.allocate_tensors()
        self._shapes = {name: tuple(tensor["shape"]) for name, tensor in self.inputs.items()}

    def _inputs_by_name(self) -> dict[str, Tensor]:
        tensors = self.interpreter.get_input_details()
        if len(tensors) == 1:
            return {"x": tensors[0]}
        if len(self.interpreter.get_signature_list()) == 1:  # the converter reorders inputs
            return self.interpreter.get_signature_runner().get_input_details()
        return {tensor["name"]: tensor for tensor in tensors}

    def fed(self, samples: Samples) -> Samples:
        """Encoded samples as the file takes them."""
        if self.adapter.feed is None:
            return samples
        x = self.adapter.feed.apply(samples.values)
        if len(self.inputs) == 1:
            return Rows(**{**samples.arrays, "x": x})
        states = {name: np.zeros((len(x), *tensor["shape"]), np.float32) for name, tensor in self.inputs.items()}
        return Inputs(**{**states, self.adapter.input: x}, labels=unlabelled(len(x)))

    def bind(self, call: Arrays) -> None:
        """Quantize and copy in the inputs of one call."""
        self._fit(call)
        for name, values in call.items():
            tensor = self.inputs[name]
            self.interpreter.set_tensor(tensor["index"], quantize(values, tensor).reshape(self._shapes[name]))

    def _fit(self, call: Arrays) -> None:
        """Give the inputs the shapes of this call."""
        if call.keys() != self.inputs.keys():
            raise InputError(f"{self.path} takes {sorted(self.inputs)}, but this data gives {sorted(call)}.")
        resized = [name for name, values in call.items() if self._resize(name, values.shape)]
        if resized:
            with native_log():
                self.interpreter.allocate_tensors()

    def _resize(self, name: str, shape: tuple[int, ...]) -> bool:
        if math.prod(shape) == math.prod(self._shapes[name]):
            return False
        allowed = self.inputs[name]["shape_signature"].tolist()
        if len(allowed) != len(shape) or any(size not in (-1, given) for size, given in zip(allowed, shape)):
            raise InputError(
                f"{self.path} takes input of shape {allowed}, but this data has {list(shape)}. "
                "Use the kind and size of data that it was trained on."
            )
        self.interpreter.resize_tensor_input(self.inputs[name]["index"], shape)
        self._shapes[name] = shape
        return True

    def predict(self, samples: Samples) -> np.ndarray:
        """The outputs, one row a sample."""
        if self.adapter.feed is None:
            return self.adapter.readout.apply(self._predict(samples))
        blocks = np.array_split(samples.values, min(len(samples.values), 1 + samples.values.size // FED_VALUES))
        outputs = [self._predict(self.fed(Rows(x=x))).reshape(len(x), -1) for x in blocks]
        return self.adapter.readout.apply(np.concatenate(outputs))

    def _predict(self, samples: Samples) -> np.ndarray:
        try:
            in_blocks = isinstance(samples, Rows) and not self.stateful
            outputs = self._run_rows(samples) if in_blocks else self._run_calls(samples)
            return samples.pick(dequantize(np.concatenate(list(outputs)), self.output))
        except RuntimeError as error:
            raise WorkError(f"LiteRT can't run {self.path}: {error}") from error

    def _run_calls(self, samples: Samples) -> Iterator[np.ndarray]:
        for call in samples.calls():
            if self.stateful:
                (self._load if self._reloads else self.interpreter.reset_all_variables)()
            self.bind(call)
            self.interpreter.invoke()
            output = self.interpreter.get_tensor(self.output["index"])
            yield output.reshape(-1, (output.shape or [1])[-1])

    def _run_rows(self, samples: Samples) -> Iterator[np.ndarray]:
        """Quantized a block at a time: for one sample, that takes longer than a small model does."""
        x, interpreter = samples.arrays["x"], self.interpreter
        self._fit({"x": x[:1]})
        tensor, count, results = self.inputs["x"], max(1, BLOCK_VALUES // x[0].size), self.output["index"]
        for start in range(0, len(x), count):
            outputs = []
            for values in quantize(x[start : start + count], tensor).reshape(-1, *self._shapes["x"]):
                interpreter.set_tensor(tensor["index"], values)
                interpreter.invoke()
                outputs.append(interpreter.get_tensor(results))
            yield np.array(outputs).reshape(-1, (outputs[0].shape or [1])[-1])

    def predict_on_all_cores(self, samples: Samples) -> np.ndarray:
        """The same, with a long job shared among copies of the model."""
        if not isinstance(samples, Rows) or len(samples) <= 2 * TRIED_ROWS or CORES == 1 or self.stateful:
            return self.predict(samples)
        x, start = samples.arrays["x"], time.perf_counter()
        first = self.predict(Rows(x=x[:TRIED_ROWS]))
        quick = time.perf_counter() - start < TRIED_ROWS * THREADED_SECONDS
        shares = np.array_split(x[TRIED_ROWS:], 1 if quick else min(CORES, 8))
        models = [self, *(copy.copy(self) for _ in shares[1:])]
        for model in models[1:]:
            model._load()
        with ThreadPoolExecutor(len(shares)) as pool:
            return np.concatenate([first, *pool.map(lambda model, x: model.predict(Rows(x=x)), models, shares)])


def predict(path: Path, samples: Samples) -> np.ndarray:
    """The outputs of a file."""
    return Model(path).predict_on_all_cores(samples)

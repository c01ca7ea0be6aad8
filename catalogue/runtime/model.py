"""A `.tflite` file, run by LiteRT."""

from __future__ import annotations

import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, WorkError, reading
from .quiet import native_log
from .samples import Arrays, Rows, Samples

try:
    import ai_edge_litert as library
    from ai_edge_litert.interpreter import Interpreter
except ImportError:  # 32-bit Arm has only the older package
    import tflite_runtime as library  # type: ignore[no-redef]
    from tflite_runtime.interpreter import Interpreter  # type: ignore[no-redef]

RUNTIME = f"{library.__name__.replace('_', '-')} {library.__version__}"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
Tensor = dict[str, Any]  # LiteRT's details of an input or output


def quantize(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    """`values` in the tensor's type: rounded and clamped, since a plain cast would wrap around."""
    scale, zero_point = tensor["quantization"]
    if not scale:
        return values.astype(tensor["dtype"], copy=False)
    limits = np.iinfo(tensor["dtype"])
    steps = np.rint(values.astype(np.float32) / np.float32(scale)) + zero_point
    return np.clip(steps, limits.min, limits.max).astype(tensor["dtype"])


def dequantize(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    scale, zero_point = tensor["quantization"]
    values = values.astype(np.float32)
    return (values - zero_point) * np.float32(scale) if scale else values


class Model:
    """Takes real values and returns probabilities, whatever the precision of the file."""

    def __init__(self, path: Path, threads: int = 1, **options: Any) -> None:
        self.path = Path(path)
        with reading(path, "Is it a whole .tflite file with built-in ops only?"), native_log():
            self.interpreter = Interpreter(model_content=self.path.read_bytes(), num_threads=threads, **options)
            self.inputs = self._inputs_by_name()
            self.interpreter.allocate_tensors()
        self.output: Tensor = self.interpreter.get_output_details()[0]
        self._shapes = {name: tuple(tensor["shape"]) for name, tensor in self.inputs.items()}

    def _inputs_by_name(self) -> dict[str, Tensor]:
        tensors = self.interpreter.get_input_details()
        if len(tensors) == 1:
            return {"x": tensors[0]}
        if len(self.interpreter.get_signature_list()) == 1:  # the converter reorders inputs
            return self.interpreter.get_signature_runner().get_input_details()
        return {tensor["name"]: tensor for tensor in tensors}

    def bind(self, call: Arrays) -> None:
        """Quantize and copy in the inputs of one call."""
        if call.keys() != self.inputs.keys():
            raise InputError(f"{self.path} takes {sorted(self.inputs)}, but this data gives {sorted(call)}.")
        resized = [name for name, values in call.items() if self._resize(name, values.shape)]
        if resized:
            with native_log():
                self.interpreter.allocate_tensors()
        for name, values in call.items():
            tensor = self.inputs[name]
            self.interpreter.set_tensor(tensor["index"], quantize(values, tensor).reshape(self._shapes[name]))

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
        """Probabilities, one row a sample."""
        outputs = []
        try:
            for call in samples.calls():
                self.bind(call)
                self.interpreter.invoke()
                outputs.append(self.interpreter.get_tensor(self.output["index"]))
        except RuntimeError as error:
            raise WorkError(f"LiteRT can't run {self.path}: {error}") from error
        stacked = np.concatenate([output.reshape(-1, output.shape[-1]) for output in outputs])
        return samples.pick(dequantize(stacked, self.output))


def predict(path: Path, samples: Samples) -> np.ndarray:
    """Probabilities from a file; long jobs are shared among the cores."""
    if not isinstance(samples, Rows) or len(samples) < 100 or CORES == 1:
        return Model(path).predict(samples)
    shares = np.array_split(samples.arrays["x"], min(CORES, 8))
    models = [Model(path) for _ in shares]
    with ThreadPoolExecutor(len(shares)) as pool:
        return np.concatenate(list(pool.map(lambda model, x: model.predict(Rows(x=x)), models, shares)))

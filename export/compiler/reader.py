"""A `.tflite` file -> a graph, with constants folded and unused ops left out."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from catalogue.messages import size
from catalogue.runtime.errors import listed, reading
from export.compiler.graph import Graph, Layout, Node, Tensor, Unsupported
from export.compiler.operators import Operand, Operator, require
from export.compiler.ops import READERS
from export.compiler.ops.shapes import SHAPE_OPERANDS
from export.compiler.passes.constants import folded
from export.tflite.anatomy import op_name, parse, shape
from export.tflite.shapes import running_shapes

MAX_FILE_BYTES, MAX_ELEMENTS, MAX_OPS = 2**25, 2**24, 5000  # far beyond any microcontroller
TYPE_NAMES = {number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()}
STORED_TYPES = ("float32", "int8", "uint8", "int16", "int32")
CONSTANT_TYPES = (*STORED_TYPES, "float16", "int64")
RESHAPING = ("SHAPE", "SPACE_TO_BATCH_ND")  # after these, the shapes that a file states can't be trusted
LOOP_ADVICE = " Export the .keras file instead, or convert it with its recurrent layers unrolled."


def read(path: Path) -> Graph:
    with reading(path, "Is it a whole .tflite file?"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unsupported(f"the C target takes files of up to {size(MAX_FILE_BYTES)}.")
        content = path.read_bytes()
        require(content[4:8] == b"TFL3", "it lacks the mark of that format")
        return _Reader(path, parse(content)).graph()


class _Reader:
    def __init__(self, path: Path, model: Any) -> None:
        self._path, self._model, self._stated = path, model, model.subgraphs[0]
        self._operands: dict[int, Operand] = {}  # those that have a value so far

    def graph(self) -> Graph:
        operators = self._needed()
        if missing := sorted({name for name, _ in operators} - READERS.keys()):
            names = listed(name if name.isprintable() else ascii(name) for name in missing)
            advice = LOOP_ADVICE * ("WHILE" in missing)
            raise Unsupported(f"the C target has no {names} op{'s' * (len(missing) > 1)}.{advice}")
        if len(operators) > MAX_OPS:
            raise Unsupported(f"the C target takes up to {MAX_OPS:,} ops, not {len(operators):,}.")
        if any(op_name(self._model, one) in RESHAPING for one in self._stated.operators or []):
            shapes = running_shapes(self._path)
            for index, tensor in enumerate(self._stated.tensors):
                tensor.shape = np.array(shapes.get(index, shape(tensor)), np.int32)
        try:
            self._operands = {index: self._operand(index) for index in self._stated.inputs}
        except Unsupported as cause:
            raise Unsupported(f"the C target can't work {cause}.") from None
        require(all(one.tensor.data is None for one in self._operands.values()), "an input is a constant")
        inputs = list(self._operands.values())
        nodes = [node for name, operator in operators for node in self._nodes(name, operator)]
        require(inputs and len(self._stated.outputs), "it has no input or no output")
        outputs = list(map(self._known, self._stated.outputs))
        layouts = [Layout(one.shape, next(iter(one.scales), None), one.zero_point) for one in inputs + outputs]
        return Graph(nodes, [one.tensor for one in inputs], [one.tensor for one in outputs], layouts)

    def _needed(self) -> list[tuple[str, Any]]:
        """The ops that the outputs depend on. Shapes are fixed, so those that only compute a shape are not."""
        wanted, needed = set(self._stated.outputs), []
        for operator in reversed(self._stated.operators or []):
            if wanted.intersection(operator.outputs):
                name, operator.inputs = op_name(self._model, operator), list(operator.inputs)
                if (place := SHAPE_OPERANDS.get(name, math.inf)) < len(operator.inputs):
                    operator.inputs[place] = -1
                wanted.update(operator.inputs)
                needed.append((name, operator))
        return needed[::-1]

    def _nodes(self, name: str, operator: Any) -> list[Node]:
        try:
            inputs = [None if index == -1 else self._known(index) for index in operator.inputs]
            outputs = [self._operand(index) for index in operator.outputs]
            for one in outputs:
                one.tensor.data = None  # that of a variable
            stated = Operator(name, inputs, outputs, operator.builtinOptions)
            nodes = [node for node in READERS[name](stated) if not folded(node)]
            for node in nodes:
                node.ops = [name]
                if odd := {one.dtype.name for one in [*node.inputs, node.output]}.difference(STORED_TYPES):
                    raise Unsupported(f"on {odd.pop()}")
        except Unsupported as cause:
            raise Unsupported(f"the C target has no {name} op {cause}.") from None
        except (ValueError, IndexError, AttributeError, TypeError, ArithmeticError) as fault:
            raise ValueError(f"its {name} op is malformed ({fault})") from None
        self._operands.update(zip(operator.outputs, outputs, strict=True))
        return nodes

    def _known(self, index: int) -> Operand:
        if index not in self._operands:
            self._operands[index] = self._operand(index)
            require(self._operands[index].tensor.data is not None, f"nothing computes tensor {index}")
        return self._operands[index]

    def _operand(self, index: int) -> Operand:
        stated = self._stated.tensors[index]
        sizes, data, name = tuple(shape(stated)), self._model.buffers[stated.buffer].data, TYPE_NAMES[stated.type]
        data = data if data is not None and len(data) else None
        require(index >= 0 and min(sizes, default=0) >= 0, f"tensor {index} has no valid shape")
        if name not in (STORED_TYPES if data is None else CONSTANT_TYPES):
            raise Unsupported(f"on {name}")
        if stated.sparsity:
            raise Unsupported("on sparse weights")
        if not 0 < math.prod(sizes) <= MAX_ELEMENTS or len(sizes) > 8:
            raise Unsupported(f"on a tensor of shape {list(sizes)}: the limit is 1 to {MAX_ELEMENTS:,} values")
        tensor = Tensor.of(name, math.prod(sizes))
        scales, zero_point = _quantization(stated.quantization, tensor.dtype)
        if data is not None:
            tensor.data = np.frombuffer(data.tobytes(), tensor.dtype).reshape(tensor.size)
        elif stated.isVariable:
            tensor.data = np.full(tensor.size, zero_point, tensor.dtype)
        return Operand(tensor, sizes, scales, zero_point)


def _quantization(stated: Any, dtype: np.dtype) -> tuple[np.ndarray, int]:
    if dtype.kind == "f" or stated is None or stated.scale is None:
        return np.array([]), 0
    zero_points = set([0] if stated.zeroPoint is None else stated.zeroPoint.tolist()) or {0}
    if len(zero_points) > 1:
        raise Unsupported("on a tensor with a zero point for each channel")
    zero_point, limits = zero_points.pop(), np.iinfo(dtype)
    require(np.isfinite(stated.scale).all() and (stated.scale >= 0).all(), "a scale is negative or no number")
    require(limits.min <= zero_point <= limits.max, "a zero point is out of range")
    return stated.scale.astype(float), zero_point

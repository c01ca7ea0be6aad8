"""What a `.tflite` file is made of: its ops, parameters and multiply-adds."""

from __future__ import annotations

import gzip
import math
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from catalogue.records import Record
from catalogue.runtime.errors import reading
from export.tflite.versions import OLDEST, first_release

OP_NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BATCH_MATMUL")


class Anatomy(Record):
    bytes: int
    gzip_bytes: int
    params: int  # the constants of convolutions, dense layers and LSTMs, with batch norm folded in
    multiply_adds: int | None  # a graph's depend on its size
    ops: list[str] = []
    oldest_runtime: str | None = None


def parse(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def op_name(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    if code.customCode:
        return code.customCode.decode()
    return OP_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN")


def describe(path: Path) -> Anatomy:
    with reading(path, "Is it a whole .tflite file?"):
        content = path.read_bytes()
        model = parse(content)
        ops, params, multiply_adds, free_sizes = set(), 0, 0, False
        for graph in model.subgraphs:
            constants = {index for index, one in enumerate(graph.tensors) if model.buffers[one.buffer].data is not None}
            for operator in graph.operators:
                ops.add(name := op_name(model, operator))
                if name in ("DEQUANTIZE", "DENSIFY") and operator.inputs[0] in constants:
                    constants.add(operator.outputs[0])
                if name in WEIGHTED:
                    shapes = {index: shape(graph.tensors[index]) for index in operator.inputs if index >= 0}
                    weights = [sizes for index, sizes in shapes.items() if index in constants]
                    params += sum(map(math.prod, weights))
                    output = graph.tensors[operator.outputs[0]]
                    multiply_adds += _multiply_adds(name, list(shapes.values()), weights, shape(output))
            free_sizes |= any(_has_free_size(graph.tensors[index]) for index in graph.inputs) and len(graph.inputs) > 1
    return Anatomy(
        bytes=len(content),
        gzip_bytes=len(gzip.compress(content, 6)),
        params=params,
        multiply_adds=None if free_sizes else multiply_adds,
        ops=sorted(ops),
        oldest_runtime=oldest_runtime(model),
    )


def oldest_runtime(model: Any) -> str:
    """The oldest release of TensorFlow Lite that runs the file, such as "2.14"."""
    releases = [OLDEST]
    for graph in model.subgraphs:
        for operator in graph.operators:
            version = model.operatorCodes[operator.opcodeIndex].version
            types = (graph.tensors[index].type for index in operator.inputs if index >= 0)
            releases.append(first_release(op_name(model, operator), version, next(types, None)))
    return max(releases)


def precision(model: Any) -> str:
    """The name that an export would give such a file."""
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    weights = {one.type for one in tensors if model.buffers[one.buffer].data is not None}
    quantized = {one.type for one in tensors if model.buffers[one.buffer].data is None and _scale_count(one)}
    types = schema.TensorType
    if quantized:
        return "int8" if quantized & {types.INT8, types.UINT8} else "int16x8"
    return "dynamic" if types.INT8 in weights else "float16" if types.FLOAT16 in weights else "float32"


def computes_in_integers(content: bytes) -> bool:
    """Whether no op makes floats of floats."""
    graph, types = parse(content).subgraphs[0], schema.TensorType
    floats = {index for index, one in enumerate(graph.tensors) if one.type in (types.FLOAT32, types.FLOAT16)}
    return all(not floats & {*one.inputs} or not floats & {*one.outputs} for one in graph.operators)


def per_channel_ops(model: Any) -> set[str]:
    """The ops whose weights have a scale for each channel."""
    return {
        op_name(model, operator)
        for graph in model.subgraphs
        for operator in graph.operators
        for index in operator.inputs
        if index >= 0 and _scale_count(graph.tensors[index]) > 1
    }


def shape(tensor: Any) -> list[int]:
    return [] if tensor.shape is None else tensor.shape.tolist()


def _scale_count(tensor: Any) -> int:
    return 0 if tensor.quantization is None or tensor.quantization.scale is None else len(tensor.quantization.scale)


def _has_free_size(tensor: Any) -> bool:
    return tensor.shapeSignature is not None and -1 in tensor.shapeSignature


def _multiply_adds(name: str, inputs: list[list[int]], weights: list[list[int]], output: list[int]) -> int:
    if name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return math.prod(output[:-1]) * sum(math.prod(sizes) for sizes in weights if len(sizes) == 2)
    if name == "BATCH_MATMUL":
        return math.prod(inputs[0]) * output[-1]
    return math.prod(output[:-1]) * math.prod(inputs[min(1, len(inputs) - 1)])  # every weight, once a position

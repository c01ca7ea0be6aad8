"""Edits to a converted file: no memory between calls, and no bytes that running it doesn't need."""

from __future__ import annotations

import copy
import functools
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.compression import sparse
from export.tflite import slimming
from export.tflite.anatomy import op_name, parse

ALIGNMENT = 16
STATE_TYPES = {
    schema.TensorType.FLOAT32: np.float32,
    schema.TensorType.INT8: np.int8,
    schema.TensorType.INT16: np.int16,
}


def finish(content: bytes, block_sparse: bool = False, for_delegates: bool = True) -> bytes:
    model = parse(content)
    for graph in model.subgraphs:
        _zero_states(model, graph)
        if not for_delegates:  # the GPU delegate takes a dense layer's inputs from the last axis alone
            slimming.skip_flattening(model, graph)
        slimming.unit_scales(model, graph)
    if block_sparse:
        sparse.encode(model)
    slimming.drop_unused(model)
    _strip(model)
    _share_tables(model)
    builder = _SharingBuilder(len(content))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _zero_states(model: Any, graph: Any) -> None:
    """A fused LSTM keeps its state from the last call. An op before it now overwrites that with zeros."""
    operators = []
    for operator in graph.operators:
        if op_name(model, operator) == "UNIDIRECTIONAL_SEQUENCE_LSTM":
            states = [index for index in operator.inputs if index >= 0 and graph.tensors[index].isVariable]
            operators += [_write_zeros(model, graph, state) for state in states]
            if graph.tensors[operator.inputs[0]].type == schema.TensorType.FLOAT32:
                operator.builtinOptions.cellClip = 0.0  # the converter clips the cell at 10, which Keras does not
        operators.append(operator)
    graph.operators = operators


def _write_zeros(model: Any, graph: Any, state: int) -> Any:
    zeros = copy.deepcopy(graph.tensors[state])
    points = zeros.quantization.zeroPoint if zeros.quantization else None
    values = np.full(zeros.shape, 0 if points is None else points[0], STATE_TYPES[zeros.type])
    zeros.isVariable, zeros.buffer = False, len(model.buffers)
    model.buffers.append(schema.BufferT(data=values.view(np.uint8).ravel()))
    graph.tensors.append(zeros)

    # MAXIMUM(zeros, zeros), because runtimes fold a plain copy of a constant away.
    maximum = schema.BuiltinOperator.MAXIMUM
    if maximum not in (code.builtinCode for code in model.operatorCodes):
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=maximum, builtinCode=maximum))
    index = [code.builtinCode for code in model.operatorCodes].index(maximum)
    return schema.OperatorT(opcodeIndex=index, inputs=[len(graph.tensors) - 1] * 2, outputs=[state])


def _strip(model: Any) -> None:
    """Drop names, metadata and empty tables. The signature stays, and inputs and outputs take its names."""
    model.description = model.metadata = model.metadataBuffer = None
    buffers = {b"": 0}
    for graph in model.subgraphs:
        graph.name = None
        for tensor in graph.tensors:
            data = model.buffers[tensor.buffer].data
            tensor.buffer = buffers.setdefault(b"" if data is None else data.tobytes(), len(buffers))
            tensor.name = None
            tensor.hasRank &= tensor.shape is None or not len(tensor.shape)  # only a scalar needs to say so
            if tensor.shapeSignature is not None and -1 not in tensor.shapeSignature:
                tensor.shapeSignature = None
            if tensor.quantization and tensor.quantization.scale is None:
                tensor.quantization = None
            elif tensor.quantization:
                tensor.quantization.min = tensor.quantization.max = None
    model.buffers = [schema.BufferT(data=np.frombuffer(data, np.uint8) if data else None) for data in buffers]
    for signature in model.signatureDefs:
        for end in (*signature.inputs, *signature.outputs):
            model.subgraphs[signature.subgraphIndex].tensors[end.tensorIndex].name = end.name


def _share_tables(model: Any) -> None:
    """Equal quantizations and equal options are written once."""
    tables: dict[tuple[type, bytes], _SharedTable] = {}

    def shared(table: Any) -> _SharedTable:
        alone = flatbuffers.Builder()
        alone.Finish(table.Pack(alone))
        return tables.setdefault((type(table), bytes(alone.Output())), _SharedTable(table))

    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.quantization = tensor.quantization and shared(tensor.quantization)
        for operator in graph.operators:
            operator.builtinOptions = operator.builtinOptions and shared(operator.builtinOptions)


class _SharedTable:
    def __init__(self, table: Any) -> None:
        self.Pack = functools.cache(table.Pack)


class _SharingBuilder(flatbuffers.Builder):
    """Writes equal vectors once. Above all that is the zero points, at 8 bytes a channel and all 0."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._written: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        key = (x.dtype.str, x.tobytes())
        if key not in self._written:
            if x.dtype == np.uint8:  # weights, which kernels read in vector registers
                self.Prep(ALIGNMENT, x.size)
            self._written[key] = super().CreateNumpyVector(x)
        return self._written[key]

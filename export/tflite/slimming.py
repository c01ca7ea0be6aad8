"""Rewrites of a converted graph that keep its arithmetic and save bytes."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.tflite.anatomy import op_name

LINEAR = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
SAME_SCALE = ("MAX_POOL_2D", "AVERAGE_POOL_2D", "RESHAPE", "PAD")
SCALE_FREE = (schema.ActivationFunctionType.NONE, schema.ActivationFunctionType.RELU)


def _readers(graph: Any) -> dict[int, list[Any]]:
    """The ops that read each tensor, with None for the caller."""
    readers = defaultdict(list, {index: [None] for index in graph.outputs})
    for operator in graph.operators:
        for index in operator.inputs:
            readers[index].append(operator)
    return readers


def skip_flattening(model: Any, graph: Any) -> None:
    """A dense layer flattens its own input, so a RESHAPE before it can go."""
    readers = _readers(graph)
    for reshape in [one for one in graph.operators if op_name(model, one) == "RESHAPE"]:
        flat, (dense, *others) = graph.tensors[reshape.outputs[0]], readers[reshape.outputs[0]] or [None]
        if others or dense is None or op_name(model, dense) != "FULLY_CONNECTED":
            continue
        static = flat.shapeSignature is None or -1 not in flat.shapeSignature
        hybrid = graph.tensors[dense.inputs[1]].type != flat.type  # those quantize each row of their input apart
        if static and not hybrid and dense.inputs[0] == reshape.outputs[0] and flat.shape[:-1].tolist() == [1]:
            dense.inputs = [reshape.inputs[0], *dense.inputs[1:]]
            dense.builtinOptions.keepNumDims = False
            graph.operators.remove(reshape)


def unit_scales(model: Any, graph: Any) -> None:
    """Give the activations between two linear ops a scale of 1, and move the difference into the weights' scales.

    Every integer stays as it is. A bias's scales are the input's times the weights', so the two can now be shared.
    """
    readers = _readers(graph)

    def rescalable(operator: Any) -> bool:
        if operator is None or op_name(model, operator) not in LINEAR:
            return False
        return all(
            model.buffers[graph.tensors[i].buffer].data is not None and len(readers[i]) == 1 for i in own(operator)
        )

    def own(operator: Any) -> list[int]:
        return [index for index in operator.inputs[1:] if index >= 0]

    def scale_free(operator: Any) -> bool:
        return getattr(operator.builtinOptions, "fusedActivationFunction", SCALE_FREE[0]) in SCALE_FREE

    def multiply(index: int, factor: float) -> None:
        quantization = graph.tensors[index].quantization
        quantization.scale = (quantization.scale.astype(float) * factor).astype(np.float32)

    for writer in graph.operators:
        between = [writer.outputs[0]]
        if graph.tensors[between[0]].type != schema.TensorType.INT8 or not (rescalable(writer) and scale_free(writer)):
            continue
        ends = []
        for index in between:  # grows on the way
            for reader in readers[index]:
                if reader and op_name(model, reader) in SAME_SCALE and scale_free(reader):
                    between.append(reader.outputs[0])
                else:
                    ends.append(reader)
        if not all(map(rescalable, ends)):
            continue
        scale = float(graph.tensors[between[0]].quantization.scale[0])
        for index in (*between, *own(writer)):
            multiply(index, 1 / scale)
        for reader in ends:
            weights, *bias = own(reader)
            multiply(weights, scale)
            for index in bias:  # equal already, but for rounding
                graph.tensors[index].quantization.scale = graph.tensors[weights].quantization.scale


def drop_unused(model: Any) -> None:
    """Remove the tensors and op codes that nothing refers to."""
    for number, graph in enumerate(model.subgraphs):
        lists = [(one, name) for one in (graph, *graph.operators) for name in ("inputs", "outputs", "intermediates")]
        lists = [(one, name) for one, name in lists if getattr(one, name, None) is not None]
        used = sorted({index for one, name in lists for index in getattr(one, name)} - {-1})
        moved = {-1: -1} | {old: new for new, old in enumerate(used)}
        graph.tensors = [graph.tensors[index] for index in used]
        for one, name in lists:
            setattr(one, name, np.array([moved[index] for index in getattr(one, name)], np.int32))
        for signature in model.signatureDefs:
            for end in (*signature.inputs, *signature.outputs) if signature.subgraphIndex == number else ():
                end.tensorIndex = moved[end.tensorIndex]
    operators = [operator for graph in model.subgraphs for operator in graph.operators]
    codes = sorted({operator.opcodeIndex for operator in operators})
    model.operatorCodes = [model.operatorCodes[index] for index in codes]
    for operator in operators:
        operator.opcodeIndex = codes.index(operator.opcodeIndex)

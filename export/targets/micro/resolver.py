"""The calls that register a file's ops with TFLite Micro."""

from __future__ import annotations

from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from export.tflite.anatomy import op_name

ODD_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}
# The ops that CMSIS-NN's kernels offer in forms for one type of activations. The general form links all types.
# The LSTM's int8 form is left out: it asserts that its weights are int16, and so aborts a debug build.
IN_BOTH = "ADD AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED MAX_POOL_2D SOFTMAX"
FORMS = {"INT8": {*IN_BOTH.split(), "MUL"}, "INT16": set(IN_BOTH.split())}
TYPE_NAMES = {schema.TensorType.INT8: "INT8", schema.TensorType.INT16: "INT16"}


class Registration(NamedTuple):
    method: str  # such as AddConv2D
    form: str | None  # such as Register_CONV_2D_INT8, if that serves every use of the op


def registrations(model: Any) -> list[Registration]:
    uses: dict[str, set[str | None]] = {}
    for graph in model.subgraphs:
        for operator in graph.operators:
            uses.setdefault(op_name(model, operator), set()).add(_activation_type(graph, operator))
    found = []
    for op, (kind, *others) in sorted(uses.items()):
        has_form = kind and not others and op in FORMS[kind]
        found.append(Registration(method(op), f"Register_{op}_{kind}" if has_form else None))
    return found


def method(op: str) -> str:
    """CONV_2D -> AddConv2D"""
    return "Add" + ODD_METHODS.get(op, op.title().replace("_", ""))


def _activation_type(graph: Any, operator: Any) -> str | None:
    """That of both its input and its output. None if they differ, or if it has 4-bit weights."""
    inputs = [graph.tensors[index].type for index in operator.inputs if index >= 0]
    outputs = [graph.tensors[index].type for index in operator.outputs]
    plain = inputs and inputs[:1] == outputs and schema.TensorType.INT4 not in inputs
    return TYPE_NAMES.get(inputs[0]) if plain else None

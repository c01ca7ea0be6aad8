"""The arena that a file needs in TFLite Micro with each library of kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from export.targets.micro.vendor_kernels import LIBRARIES, Op, rounded_up
from export.targets.micro.worker import STEP, with_margin
from export.tflite.anatomy import op_name, shape

Type = schema.TensorType
VALUE_BYTES = {Type.INT8: 1, Type.UINT8: 1, Type.BOOL: 1, Type.INT16: 2, Type.INT64: 8}  # others take 4


class Buffer(NamedTuple):
    size: int
    first: int  # the first and last ops that use it
    last: int


def sizes(model: Any, smallest: int) -> dict[str, int]:
    """Bytes by library, with the margin. `smallest` is the least that ran with the reference kernels."""
    growths = dict.fromkeys(["reference", *LIBRARIES], 0)
    for graph in model.subgraphs:
        tensors, ops = list(_tensor_buffers(model, graph)), dict(_integer_ops(model, graph))
        for library, rule in LIBRARIES.items():
            needs = {step: rule(op) for step, op in ops.items()}
            scratch = [Buffer(one.scratch, step, step) for step, one in needs.items() if one.scratch]
            growths[library] += max(0, planned_bytes(tensors + scratch) - planned_bytes(tensors))
            growths[library] += sum(rounded_up(one.persistent, STEP) for one in needs.values())
    return {library: with_margin(smallest + growth) for library, growth in growths.items()}


def planned_bytes(buffers: list[Buffer]) -> int:
    """As the runtime plans: the largest buffer first, each in the lowest gap among those in use at the same time."""
    placed: list[tuple[int, int, Buffer]] = []
    aligned = [one._replace(size=rounded_up(one.size, STEP)) for one in reversed(buffers)]
    for buffer in sorted(aligned, key=lambda one: -one.size):
        offset = 0
        for start, end, other in sorted(placed):
            if other.first <= buffer.last and buffer.first <= other.last and start < offset + buffer.size:
                offset = max(offset, end)
        placed.append((offset, offset + buffer.size, buffer))
    return max((end for _, end, _ in placed), default=0)


def _tensor_buffers(model: Any, graph: Any) -> Iterator[Buffer]:
    uses = [list(graph.inputs), *([*op.inputs, *op.outputs] for op in graph.operators), list(graph.outputs)]
    for index, tensor in enumerate(graph.tensors):
        steps = [step for step, used in enumerate(uses, -1) if index in used]
        if steps and model.buffers[tensor.buffer].data is None and not tensor.isVariable:
            yield Buffer(math.prod(shape(tensor)) * VALUE_BYTES.get(tensor.type, 4), steps[0], steps[-1])


def _integer_ops(model: Any, graph: Any) -> Iterator[tuple[int, Op]]:
    """Vendors leave float32 to the reference kernels."""
    for step, operator in enumerate(graph.operators):
        inputs = [shape(graph.tensors[index]) or [1] for index in operator.inputs if index >= 0]
        for output in (graph.tensors[index] for index in operator.outputs[:1]):
            if output.type in (Type.INT8, Type.INT16):
                name, value_bytes = op_name(model, operator), VALUE_BYTES[output.type]
                yield step, Op(name, value_bytes, inputs or [[1]], shape(output) or [1], operator.builtinOptions)

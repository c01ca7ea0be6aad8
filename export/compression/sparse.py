"""The one sparse form that LiteRT runs in int8: dense layers' weights in blocks of 16 inputs."""

from __future__ import annotations

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.tflite.anatomy import op_name

BLOCK = 16
SPARSE_VERSION = 8  # of FULLY_CONNECTED
TABLE_BYTES = 200  # what describing one sparse tensor costs, beyond its indices


def encode(model: Any) -> None:
    """Leave out the zero blocks wherever that saves bytes.

    The converter's own option also encodes convolutions and unblocked weights, which XNNPACK then refuses.
    """
    for graph in model.subgraphs:
        for operator in graph.operators:
            if op_name(model, operator) == "FULLY_CONNECTED" and _encode(model, graph.tensors[operator.inputs[1]]):
                code = model.operatorCodes[operator.opcodeIndex]
                code.version = max(code.version, SPARSE_VERSION)


def count(model: Any, fraction: float) -> tuple[int, int]:
    """How many kernels are sparse, and how many are stored whole though about `fraction` of them is zeros."""
    tensors = [one for graph in model.subgraphs for one in graph.tensors if one.type == schema.TensorType.INT8]
    whole = [model.buffers[one.buffer].data for one in tensors if not one.sparsity and np.size(one.shape) > 1]
    pruned = [data for data in whole if data is not None and np.mean(data == 0) > 0.9 * fraction]
    return sum(bool(one.sparsity) for one in tensors), len(pruned)


def _encode(model: Any, weights: Any) -> bool:
    data, (rows, columns) = model.buffers[weights.buffer].data, weights.shape.tolist()
    if data is None or weights.sparsity or weights.type != schema.TensorType.INT8 or columns % BLOCK:
        return False
    blocks = data.reshape(rows, -1, BLOCK)
    kept = blocks.any(2)
    starts, places = _narrow(np.append(0, kept.sum(1).cumsum())), _narrow(kept.nonzero()[1])
    if not kept.any() or blocks[kept].size + starts.nbytes + places.nbytes + TABLE_BYTES >= data.size:
        return False
    compressed = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType, compressed.arraySegments = _index_vector(starts)
    compressed.arrayIndicesType, compressed.arrayIndices = _index_vector(places)
    dimensions = [schema.DimensionMetadataT(denseSize=rows), compressed, schema.DimensionMetadataT(denseSize=BLOCK)]
    weights.sparsity = schema.SparsityParametersT(traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=dimensions)
    weights.buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=blocks[kept].ravel()))
    return True


def _narrow(indices: np.ndarray) -> np.ndarray:
    largest = indices.max(initial=0)
    return indices.astype(np.min_scalar_type(largest) if largest < 2**16 else np.int32)


def _index_vector(indices: np.ndarray) -> tuple[int, Any]:
    name = f"{indices.dtype.name.capitalize()}Vector"
    return getattr(schema.SparseIndexVector, name), getattr(schema, f"{name}T")(values=indices)

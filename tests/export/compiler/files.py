"""Write small .tflite files op by op, without the converter."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

NONE, RELU, RELU_1, RELU6, TANH = range(5)


class Value(NamedTuple):
    index: int
    shape: tuple
    dtype: str
    scale: float
    zero: int


class File:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])
        self.inputs, self.results, self.ops = [], [], []

    def tensor(self, shape, dtype="int8", scale=None, zero=0, data=None, axis=0, variable=False):
        shape = tuple(map(int, shape))
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, dtype.upper()), isVariable=variable)
        if scale is not None and dtype != "float32":
            scales = np.array(scale, np.float32).ravel()
            zeros = np.full(len(scales), zero, np.int64)
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros, quantizedDimension=axis)
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.array(data, dtype).ravel().view(np.uint8)))
        self.graph.tensors.append(tensor)
        return Value(len(self.graph.tensors) - 1, shape, dtype, scale, zero)

    def input(self, *arguments, **options):
        self.inputs.append(self.tensor(*arguments, **options))
        return self.inputs[-1]

    def constant(self, data, dtype="int32", **options):
        return self.tensor(np.shape(data), dtype, data=data, **options)

    def like(self, value, shape=None):
        return self.tensor(value.shape if shape is None else shape, *value[2:])

    def op(self, name, inputs, outputs, table=None, **options):
        """`table` is the name of the op's options in the schema, such as Conv2D."""
        code, many = getattr(schema.BuiltinOperator, name), isinstance(outputs, list)
        operator = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes))
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        operator.inputs = [-1 if one is None else one.index for one in inputs]
        operator.outputs = [one.index for one in (outputs if many else [outputs])]
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        self.graph.operators.append(operator)
        self.results += outputs if many else [outputs]
        self.ops.append(name)
        return outputs

    def save(self, path, outputs=None):
        """By default, the last op's result is the output."""
        self.graph.inputs = [one.index for one in self.inputs]
        self.graph.outputs = [one.index for one in outputs or self.results[-1:]]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path

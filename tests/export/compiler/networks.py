"""Random networks of every op. But for extreme ones, their scales keep values from saturating or vanishing."""

import math

import numpy as np

from tests.export.compiler.files import NONE, RELU, RELU6, RELU_1, TANH, File

STEPS = {"int8": 40, "int16": 6000, "float32": 1}  # the usual spread of stored values
UNARY = {
    "int8": ["RELU", "RELU6", "ABS", "LEAKY_RELU", "LOGISTIC", "TANH", "HARD_SWISH", "RSQRT"],
    "int16": ["RELU", "RELU6", "ABS", "LEAKY_RELU", "LOGISTIC", "TANH"],
}
UNARY["float32"] = [*UNARY["int8"], "ELU", "NEG", "SQUARE", "SQRT", "EXP", "LOG"]
BINARY = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "SQUARED_DIFFERENCE": None, "MAXIMUM": None, "MINIMUM": None}


class Network(File):
    """Each method adds a layer to a 4-D value, and returns another."""

    def __init__(self, seed, dtype="int8", extreme=False):
        super().__init__()
        self.random, self.dtype, self.extreme = np.random.default_rng(seed), dtype, extreme

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def start(self, shape):
        return self.input(shape, self.dtype, *self.quantization(1.0))

    def quantization(self, spread, activation=NONE):
        scale = spread / STEPS[self.dtype] * 2 ** self.random.uniform(-0.5, 0.5)
        if self.dtype != "int8":
            return scale, 0
        usual = activation == RELU and self.random.random() < 0.85
        return (scale / 2, -128) if usual else (scale, int(self.random.integers(-40, 40)))

    def result(self, shape, spread, activation=NONE):
        return self.tensor(shape, self.dtype, *self.quantization(spread, activation))

    def spread(self, x):
        return x.scale * STEPS[self.dtype]

    def noise(self, shape, dtype=None):
        dtype = dtype or self.dtype
        if dtype == "float32":
            return self.random.normal(size=shape).astype(dtype)
        return (
            self.random.normal(0, 1.3 * STEPS[dtype], shape)
            .clip(-np.iinfo(dtype).max, np.iinfo(dtype).max)
            .astype(dtype)
        )

    def activation(self):
        return self.pick(NONE, NONE, RELU, RELU, RELU, RELU, RELU6, RELU_1)

    def weights(self, x, shape, axis=0, dead=0.0, one_scale=None):
        """With a bias, for outputs that spread as the inputs do. Some filters may be all zeros."""
        filters, depth = shape[axis], math.prod(shape) // shape[axis]
        values = self.noise(shape, "float32" if self.dtype == "float32" else "int8")
        np.moveaxis(values, axis, 0)[self.random.random(filters) < dead] = 0
        if self.dtype == "float32":
            return self.constant(values / depth**0.5, "float32"), self.constant(self.noise(filters) / 3, "float32")
        one_scale = self.pick(True, False, False) if one_scale is None else one_scale
        scales = 2 ** self.random.uniform(-1, 0.5, 1 if one_scale else filters) / 52 / depth**0.5
        bias = self.random.normal(0, STEPS[self.dtype] / 3, filters) / scales
        if self.extreme and self.dtype == "int8":
            odd = self.random.random(len(scales)) < 0.4
            scales = scales * np.where(
                odd, 2 ** self.random.uniform(*self.pick((-30, 0), (-30, 11), (5, 11)), len(scales)), 1
            )
            bias = np.where(scales < 1e-6, self.random.normal(0, 20, filters) / scales, bias).clip(-(2**30), 2**30)
        kernel = self.constant(values, "int8", scale=scales, axis=axis)
        return kernel, self.constant(bias, "int32" if self.dtype == "int8" else "int64", scale=scales * x.scale)

    def window(self, x, kernel=None, stride=None, dilation=None, same=None):
        """A kernel that fits, the output's height and width, and the op's options."""
        kernel = kernel or self.pick((1, 1), (3, 3), (3, 3), (3, 3), (2, 2), (5, 5), (1, 7), (4, 1), (2, 3), (3, 4))
        stride = stride or self.pick((1, 1), (1, 1), (1, 1), (2, 2), (1, 2), (3, 1), (2, 4))
        dilation = dilation or self.pick(*[(1, 1)] * 6, (2, 2), (1, 3), (2, 1))
        spans, sizes = (np.array(kernel) - 1) * dilation + 1, np.array(x.shape[1:3])
        same = (spans > sizes).any() or (self.pick(True, True, False) if same is None else same)
        options = {"padding": int(not same), "strideH": stride[0], "strideW": stride[1]}
        dilations = {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        return kernel, (sizes - (1 if same else spans)) // stride + 1, options, dilations

    def conv(self, x, filters=None, activation=None, dead=0.0, groups=None, **window):
        filters = filters or self.pick(1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 18, 35)
        groups = groups or (self.pick(1, 1, 1, 1, 2) if x.shape[3] % 2 == filters % 2 == 0 else 1)
        kernel, size, options, dilations = self.window(x, **window)
        weights = self.weights(x, (filters, *kernel, x.shape[3] // groups), dead=dead)
        activation = self.activation() if activation is None else activation
        output = self.result((x.shape[0], *size, filters), self.spread(x), activation)
        return self.op(
            "CONV_2D", [x, *weights], output, "Conv2D", **options, **dilations, fusedActivationFunction=activation
        )

    def depthwise(self, x, multiplier=None, **window):
        multiplier = multiplier or (self.pick(1, 1, 1, 2, 3) if x.shape[3] < 12 else 1)
        kernel, size, options, dilations = self.window(x, **window)
        filters, activation = x.shape[3] * multiplier, self.activation()
        output = self.result((x.shape[0], *size, filters), self.spread(x), activation)
        options |= dilations | {"depthMultiplier": multiplier, "fusedActivationFunction": activation}
        return self.op(
            "DEPTHWISE_CONV_2D", [x, *self.weights(x, (1, *kernel, filters), 3)], output, "DepthwiseConv2D", **options
        )

    def dense(self, x, units=None, flat=None, dead=0.0):
        """Over each pixel, or over everything."""
        units, activation = units or self.pick(1, 3, 4, 10, 16, 37), self.activation()
        flat = self.pick(False, False, True) if flat is None else flat
        weights, bias = self.weights(x, (units, math.prod(x.shape) if flat else x.shape[3]), dead=dead)
        output = self.result((1, 1, 1, units) if flat else (*x.shape[:3], units), self.spread(x), activation)
        options = {"keepNumDims": True, "fusedActivationFunction": activation}
        return self.op(
            "FULLY_CONNECTED", [x, weights, self.pick(bias, bias, None)], output, "FullyConnected", **options
        )

    def pool(self, x, name=None, **window):
        (height, width), size, options, _ = self.window(x, dilation=(1, 1), **window)
        options |= {"filterHeight": height, "filterWidth": width}
        options["fusedActivationFunction"] = NONE if name else self.pick(NONE, NONE, RELU)
        output = self.like(x, (x.shape[0], *size, x.shape[3]))
        return self.op(name or self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [x], output, "Pool2D", **options)

    def pooled_conv(self, x):
        size = self.pick((2, 2), (2, 2), (1, 3), (3, 3), (2, 1))
        return self.pool(self.conv(x), "MAX_POOL_2D", kernel=size, stride=size, same=False)

    def spare_ram(self, size):
        """A layer that needs so much for a moment, which Winograd's kernel may then use too."""
        large = self.op("PAD", [x := self.start([1]), self.constant([[0, size]])], self.like(x, [size + 1]))
        return self.op("REDUCE_MAX", [large, self.constant([0])], self.like(x), "Reducer", keepDims=True)

    def wide_conv(self, x):
        if self.dtype != "int8":
            return x
        self.spare_ram(self.pick(20_000, 40_000))
        x = self.start((self.pick(1, 1, 2), *2 * self.random.integers(3, 8, 2), self.pick(12, 16, 20, 40)))
        x = self.conv(
            x, self.pick(12, 16, 28), self.pick(NONE, RELU), groups=1, kernel=(3, 3), stride=(1, 1), dilation=(1, 1)
        )
        return self.pick(lambda x: x, lambda x: self.pool(x, "MAX_POOL_2D", kernel=(2, 2), stride=(2, 2)))(x)

    def padded_conv(self, x):
        return self.pick(self.conv, self.depthwise)(self.pad(x, channels=0, value=False))

    def dead_filters(self, x):
        x = self.conv(x, 16, dead=0.6, groups=1)
        x = self.pick(lambda x: x, self.pool, lambda x: self.depthwise(x, 1), lambda x: self.conv(x, 8, groups=8))(x)
        return self.pick(self.conv, self.dense)(x, dead=0.3)

    def residual(self, x):
        branch = self.conv(x, x.shape[3], stride=(1, 1), same=True)
        return self.binary(x, self.pick(lambda x: x, self.unary)(branch), self.pick("ADD", "ADD", "SUB", "MUL"))

    def binary(self, x, other=None, name=None):
        name = name or self.pick(
            *BINARY, "PRELU" if self.dtype != "int16" else "ADD", *["DIV"] * 3 * (self.dtype == "float32")
        )
        same_scale = name in ("MAXIMUM", "MINIMUM")
        if other is None:
            shape = self.pick((), (x.shape[3],), (1, x.shape[1], 1, x.shape[3]), x.shape)
            scale, zero = x[3:] if same_scale else self.quantization(self.spread(x))
            values = np.abs(self.noise(shape)) + 0.5 if name == "DIV" else self.noise(shape)
            other = self.constant(values, self.dtype, scale=scale, zero=zero)
        a, b, activation = self.spread(x), self.spread(other), self.activation() if BINARY.get(name) else NONE
        spread = {"MUL": a * b, "SQUARED_DIFFERENCE": 2 * (a * a + b * b), "PRELU": max(a, a * b)}.get(name, a + b)
        output = self.like(x) if same_scale else self.result(x.shape, spread, activation)
        inputs = [x, other] if name in ("PRELU", "DIV") else self.pick([x, other], [other, x])
        table = BINARY.get(name, "Div" if name == "DIV" else None)
        self.op(name, inputs, output, table, fusedActivationFunction=activation)
        return self.squash(output) if name in ("MUL", "SQUARED_DIFFERENCE", "PRELU") else output

    def squash(self, x, name="TANH"):
        bits = 15 if self.dtype == "int16" else 7 if name == "TANH" else 8
        return self.op(name, [x], self.tensor(x.shape, self.dtype, 2.0**-bits, -128 * (bits == 8)))

    def unary(self, x, name=None):
        name = name or self.pick(*UNARY[self.dtype])
        if name in ("TANH", "LOGISTIC"):
            return self.squash(x, name)
        if name in ("RSQRT", "SQRT", "LOG", "EXP"):
            x = self.squash(self.squash(x), "LOGISTIC")
        if name == "RELU6":
            return self.op(name, [x], self.like(x))
        output = self.result(x.shape, 2 if name == "RSQRT" else self.spread(x))
        return self.op(name, [x], output, "LeakyRelu" if name == "LEAKY_RELU" else None, alpha=self.pick(0.1, 0.3))

    def requantize(self, x):
        """To another type and back."""
        other = self.pick("int8", "uint8", "int16", "float32") if self.dtype == "int8" else "float32"
        if self.dtype == "float32":
            return x
        zero, scale = {"uint8": x.zero + 128, "int8": 3}.get(other, 0), x.scale * self.pick(1, 0.77, 1.3)
        middle = self.op(
            "DEQUANTIZE" if other == "float32" else "QUANTIZE", [x], self.tensor(x.shape, other, scale, zero)
        )
        return self.op("QUANTIZE", [middle], self.result(x.shape, self.spread(x)))

    def reduce(self, x):
        """Then back to its shape, by broadcasting."""
        name = self.pick("MEAN", "MEAN", "SUM", *["REDUCE_MAX", "REDUCE_MIN"] * (self.dtype != "int16"))
        axes = self.pick([1, 2], [-1], [1], [3, 1], [0, 1, 2, 3])
        count = np.zeros(x.shape).sum(tuple(axes), keepdims=True)
        spread = self.spread(x) * (math.prod(x.shape) / count.size if name == "SUM" else 1)
        output = self.like(x, count.shape) if "REDUCE" in name else self.result(count.shape, spread)
        self.op(name, [x, self.constant(axes)], output, "Reducer", keepDims=True)
        return x if name == "SUM" else self.binary(x, output, "SUB")

    def softmax(self, x):
        scale, zero = (2.0**-15, 0) if self.dtype == "int16" else (2.0**-8, -128)
        self.op(
            "SOFTMAX", [x], self.tensor(x.shape, self.dtype, scale, zero), "Softmax", beta=self.pick(1.0, 1.0, 0.4, 9.0)
        )
        return x

    def matmul(self, x):
        flips = {"adjX": self.pick(False, True), "adjY": self.pick(False, True)}
        (rows, depth), columns = x.shape[2:][:: -1 if flips["adjX"] else 1], self.pick(2, 5, 8)
        shape = (*self.pick(x.shape[:2], (1, 1)), *(depth, columns)[:: -1 if flips["adjY"] else 1])
        output = self.result((*x.shape[:2], rows, columns), self.spread(x) * depth**0.5)
        return self.squash(self.op("BATCH_MATMUL", [x, self.start(shape)], output, "BatchMatMul", **flips))

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, self.constant(shape)], self.like(x, shape))

    def pad(self, x, channels=2, value=None):
        widths = np.array([[0, 0], *self.random.integers(4, size=(2, 2)), self.random.integers(channels + 1, size=2)])
        inputs, output = [x, self.constant(widths)], self.like(x, x.shape + widths.sum(1))
        if self.pick(False, True) if value is None else value:
            return self.op("PADV2", [*inputs, self.constant(3, self.dtype, scale=x.scale, zero=x.zero)], output)
        return self.op("PAD", inputs, output)

    def transpose(self, x):
        order = [0, *(1 + self.random.permutation(3))]
        return self.op("TRANSPOSE", [x, self.constant(order)], self.like(x, np.array(x.shape)[order]))

    def slice(self, x):
        begin = np.array([self.random.integers(size // 3 + 1) for size in x.shape])
        if self.pick(True, False):
            return self.op("SLICE", [x, self.constant(begin), self.constant([-1] * 4)], self.like(x, x.shape - begin))
        steps = [1, *(self.pick(1, 1, 2, -1, -2) for _ in range(3))]
        starts = np.where(np.array(steps) < 0, -1 - begin, begin)
        shape = np.zeros(x.shape)[
            tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))
        ].shape
        bounds = map(self.constant, (starts, [0] * 4, steps))
        return self.op("STRIDED_SLICE", [x, *bounds], self.like(x, shape), "StridedSlice", endMask=15)

    def regroup(self, x):
        """Cut it up, and join the parts in another order."""
        axis = int(self.random.integers(1, 4))
        size, shape = x.shape[axis], lambda count: (*x.shape[:axis], *count, *x.shape[axis + 1 :])
        if size <= 5 and self.dtype != "int16":
            parts = self.op(
                "UNPACK", [x], [self.like(x, shape([])) for _ in range(size)], "Unpack", num=size, axis=axis
            )
            return self.op("PACK", parts[::-1], self.like(x), "Pack", valuesCount=size, axis=axis)
        if size % 2 == 0:
            halves = [self.like(x, shape([size // 2])) for _ in range(2)]
            parts = self.op("SPLIT", [self.constant(axis), x], halves, "Split", numSplits=2)
        elif size > 1:
            inputs, outputs = (
                [x, self.constant([1, -1]), self.constant(axis)],
                [self.like(x, shape([n])) for n in (1, size - 1)],
            )
            parts = self.op("SPLIT_V", inputs, outputs, "SplitV", numSplits=2)
        else:
            return x
        return self.op("CONCATENATION", parts[::-1], self.like(x), "Concatenation", axis=axis - self.pick(0, 4))

    def transposed_conv(self, x):
        kernel, stride, same = (
            self.pick((3, 3), (2, 2), (4, 1)),
            self.pick((2, 2), (1, 1), (3, 1)),
            self.pick(True, False),
        )
        size = np.array(x.shape[1:3]) * stride + (0 if same else (np.array(kernel) - stride).clip(0))
        weights, bias = self.weights(x, (self.pick(1, 4, 6), *kernel, x.shape[3]))
        activation, shape = self.pick(NONE, RELU), (x.shape[0], *size, weights.shape[0])
        options = {
            "padding": int(not same),
            "strideH": stride[0],
            "strideW": stride[1],
            "fusedActivationFunction": activation,
        }
        inputs = [self.constant(shape), weights, x, bias]
        return self.op(
            "TRANSPOSE_CONV", inputs, self.result(shape, self.spread(x), activation), "TransposeConv", **options
        )

    def resize(self, x):
        name, table = self.pick(
            ("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
        )
        if self.dtype == "int16" and name == "RESIZE_BILINEAR":  # the reference has no such form
            return x
        size, options = (
            self.random.integers(1, 20, 2),
            self.pick({}, {"alignCorners": True}, {"halfPixelCenters": True}),
        )
        return self.op(name, [x, self.constant(size)], self.like(x, (x.shape[0], *size, x.shape[3])), table, **options)

    def gather(self, x):
        if self.dtype == "int16":
            return x
        axis = self.pick(1, 2, -1)
        indices = self.random.integers(x.shape[axis], size=5)
        output = self.like(x, np.zeros(x.shape).take(indices, axis).shape)
        return self.op("GATHER", [x, self.constant(indices)], output, "Gather", axis=axis)

    def lstm(self, x, units=None, last=None):
        if self.dtype == "int16":
            return x
        units, time_major = units or self.pick(1, 5, 8, 19), last is None and self.pick(False, False, True)
        x = self.reshape(x, (x.shape[0], x.shape[1] * x.shape[2], x.shape[3]))
        batches = x.shape[int(time_major)]
        hidden = self.tensor((batches, units), self.dtype, 1 / 130, -1, variable=True)
        cell_type = "int16" if self.dtype == "int8" else self.dtype
        cell = self.tensor((batches, units), cell_type, 2.0 ** self.pick(-13, -12, -11, -9), variable=True)
        own, bias = zip(*(self.weights(x, (units, x.shape[2]), one_scale=True) for _ in range(4)), strict=True)
        recurrent = [self.weights(hidden, (units, units), one_scale=True)[0] for _ in range(4)]
        inputs = [x, *own, *recurrent, None, None, None, *bias, None, None, hidden, cell, *[None] * 4]
        options = {"fusedActivationFunction": TANH, "cellClip": self.pick(0.0, 10.0, 0.7), "timeMajor": time_major}
        steps = self.like(hidden, (*x.shape[:2], units))
        self.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, steps, "UnidirectionalSequenceLSTM", **options)
        if self.pick(True, False) if last is None else last:
            bounds, output = map(self.constant, ([0, -1, 0], [0] * 3, [1] * 3)), self.like(steps, (x.shape[0], units))
            self.op("STRIDED_SLICE", [steps, *bounds], output, "StridedSlice", endMask=5, shrinkAxisMask=2)
            return self.reshape(output, (x.shape[0], 1, 1, units))
        return self.reshape(steps, (x.shape[0], 1, x.shape[1], units))

    def grow(self, layers):
        """`ends` are the results that no other op reads."""
        heavy = [self.conv] * 4 + [self.depthwise] * 3 + [self.dense, self.pooled_conv, self.padded_conv]
        heavy += [self.dead_filters, self.residual, self.wide_conv, self.transposed_conv]
        light = [
            self.pool,
            self.binary,
            self.binary,
            self.unary,
            self.unary,
            self.requantize,
            self.reduce,
            self.softmax,
        ]
        light += [self.matmul, self.pad, self.transpose, self.slice, self.regroup, self.lstm, self.resize, self.gather]
        x = None
        for _ in range(layers):
            if x is None or not 12 <= math.prod(x.shape) <= 8000:
                x = self.start(
                    (self.pick(1, 1, 1, 2), *self.random.integers(1, 18, 2), self.pick(1, 1, 2, 3, 4, 6, 8, 16, 21))
                )
            x = self.pick(*heavy, *light)(x)
        read = {index for operator in self.graph.operators for index in operator.inputs}
        self.ends = [one for one in self.results if one.index not in read]
        return self

    def sample(self):
        """Values for every input, over their whole range."""
        if self.dtype == "int8":
            return [self.random.integers(-128, 128, one.shape, np.int8) for one in self.inputs]
        return [self.noise(one.shape) for one in self.inputs]

"""Quantization-aware training, with the rounding where the converted file has it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_model_optimization as tfmot

from catalogue.training.batch_norm import Statistics
from export.compression import graph
from export.compression.tuning import Tuner
from export.compression.twin import Keras2Layer, holding, twin_of
from export.compression.weights import gentle_plan

library = tfmot.quantization.keras
layers = keras.layers
RESCALING = (layers.Add, layers.GlobalAveragePooling1D, layers.GlobalAveragePooling2D)  # outputs with a new range
RANGE_BATCH = 16


class KernelRounding(tfmot.quantization.keras.quantizers.LastValueQuantizer):
    """Rounds a kernel to int8 with `scales` scales. It keeps zeros if `pruned`, and equal weights if `clustered`."""

    def __init__(self, kernel: np.ndarray, scales: int, pruned: bool, clustered: bool) -> None:
        super().__init__(num_bits=8, per_axis=True, symmetric=True, narrow_range=True)
        self.scales, self.mask = scales, (kernel != 0).astype(np.float32) if pruned else None
        self.clusters = np.unique(kernel, return_inverse=True)[1].reshape(kernel.shape) if clustered else None

    def build(self, tensor_shape: Any, name: str, layer: Any) -> Any:
        return super().build((self.scales,), name, layer)

    def constrain(self, kernel: Any) -> Any:
        if self.clusters is not None:
            kernel = tf.gather(
                tf.math.unsorted_segment_mean(kernel, self.clusters, self.clusters.max() + 1), self.clusters
            )
        return kernel if self.mask is None else kernel * self.mask

    def __call__(self, inputs: Any, training: bool, weights: Any, **_: Any) -> Any:
        columns = tf.reshape(self.constrain(inputs), (-1, self.scales))  # a depthwise kernel's channels span two axes
        return tf.reshape(super().__call__(columns, training, weights), inputs.shape)


class KernelOnly(tfmot.quantization.keras.QuantizeConfig):
    """Has the library round a layer's kernel. Outputs are rounded by layers of their own, which the file keeps."""

    def __init__(self, rounding: KernelRounding, attribute: str) -> None:
        self.rounding, self.attribute = rounding, attribute

    def get_weights_and_quantizers(self, layer: Any) -> list[Any]:
        return [(getattr(layer, self.attribute), self.rounding)]

    def set_quantize_weights(self, layer: Any, quantize_weights: list[Any]) -> None:
        setattr(layer, self.attribute, *quantize_weights)

    def get_output_quantizers(self, layer: Any) -> list[Any]:
        return []

    def get_activations_and_quantizers(self, layer: Any) -> list[Any]:
        return []

    def set_quantize_activations(self, layer: Any, quantize_activations: list[Any]) -> None:
        pass

    def get_config(self) -> dict[str, Any]:
        return {}


def _range_layer(extremes: list[tuple[float, float]], clip: bool) -> keras.Layer:
    """Rounds to int8. With `clip`, between the extremes of a usual batch, so that outliers don't coarsen every step.

    The converter takes the range from this layer, in place of calibrating one.
    """
    low, high = np.mean(extremes, 0).tolist() if clip else (float(np.min(extremes)), float(np.max(extremes)))
    quantizer = library.quantizers.FixedQuantizer(8, min(low, 0), max(high, 1e-6), narrow_range=False)
    return layers.Lambda(lambda x: quantizer(x, False, None), lambda shape: shape, mask=lambda _, mask: mask)


def train(
    model: keras.Model, tuner: Tuner, per_channel: Callable[[Any], bool], pruned: list[Any], clustered: list[Any]
) -> keras.Model:
    """Fine-tune a fused model. The result has the int8 ranges in its graph; the converter rounds its kernels."""
    twins = {layer: twin_of(layer) for layer in filter(graph.is_linear, model.layers)}
    tuner.check_parity(graph.rewrite(model, {layer: Keras2Layer(layer, twin) for layer, twin in twins.items()}), model)
    for layer in {*pruned, *clustered} - twins.keys():
        layer.trainable = False  # nothing else would hold an LSTM's zeros and clusters
    variables = {layer: twin.weights for layer, twin in twins.items()}
    roundings, wrappers = {}, {}
    for layer, twin in twins.items():
        scales = layer.output.shape[-1] if per_channel(layer) else 1
        roundings[layer] = KernelRounding(layer.get_weights()[0], scales, layer in pruned, layer in clustered)
        attribute = "depthwise_kernel" if type(layer) is layers.DepthwiseConv2D else "kernel"
        wrapper = library.QuantizeWrapperV2(twin.layers[-1], KernelOnly(roundings[layer], attribute))
        wrappers[layer] = Keras2Layer(layer, holding(wrapper, layer.input.shape))
    ranges = _ranges(model, tuner)
    learning = _with_ranges(model, wrappers, ranges)
    tuner.fit("Quantization-aware training", learning, plan := gentle_plan(model, tuner, 0.006))
    for layer, (kernel, *bias) in variables.items():
        layer.set_weights([np.array(roundings[layer].constrain(kernel)), *map(np.array, bias)])
    rounded = _with_ranges(model, {}, ranges)
    Statistics(rounded, tuner.dataset, plan).measure(tuner.dataset.splits["train"])
    return rounded


def _ranges(model: keras.Model, tuner: Tuner) -> dict[Any, keras.Layer]:
    """By the layer that makes the tensor, or None for the input. Pixels need none: int8 holds them exactly."""
    after, extremes = graph.successors(model), defaultdict(list)

    def is_rounded(layer: Any) -> bool:
        if layer is None:
            return not tuner.dataset.kind.pixels
        if graph.is_linear(layer):
            return layer.activation.__name__ in ("linear", *graph.RELUS.values())
        return bool(graph.relu_name(layer)) or (type(layer) in RESCALING and not graph.relu_name(after.get(layer)))

    def see(layer: Any, values: Any) -> None:
        if is_rounded(layer):
            extremes[layer].append((np.min(values), np.max(values)))

    samples = tuner.calibration
    for batch in np.array_split(samples, max(1, len(samples) // RANGE_BATCH)):
        see(None, batch)
        graph.watch(model, batch, see)
    return {layer: _range_layer(seen, tuner.dataset.objective.bears_clipping) for layer, seen in extremes.items()}


def _with_ranges(model: keras.Model, wrappers: dict[Any, Any], ranges: dict[Any, Any]) -> keras.Model:
    def rounded(layer: Any) -> Any:
        return lambda *inputs, **options: ranges[layer](wrappers.get(layer, layer)(*inputs, **options))

    return graph.rewrite(model, wrappers | {layer: rounded(layer) for layer in ranges if layer}, ranges.get(None))

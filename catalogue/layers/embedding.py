"""Piecewise-linear embeddings of numbers.

Gorishniy, Rubachev and Babenko, "On Embeddings for Numerical Features in Tabular Deep Learning", 2022.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from catalogue.backend import keras

ops = keras.ops
LIMIT = 6.0  # tables are standardised and clipped to this
DENSE_WITHIN = 1.5  # bins are about even up to here, and widen beyond, where rows are few
TOP = 6.0  # of a ramp: ReLU6 fuses into a convolution, so all 8 bits go to the inside of a bin


def _first_trend(shape: tuple[int, int, int], dtype: Any = None) -> Any:
    """Random, but each feature's first curve has slope 1 at 0, so that none starts unheard."""
    trend = keras.random.normal(shape, dtype=dtype)
    return ops.where(ops.arange(shape[-1]) == 0, 2.0, trend)


@keras.saving.register_keras_serializable("catalogue")
class PiecewiseLinearEmbedding(keras.Layer):
    """[rows, features] -> [rows, features * units]: `units` learned curves of each feature, each with `bins` pieces.

    The paper puts the bins at quantiles. Here they are fixed, so the layer needs no data. Every curve passes through
    0, and is flat beyond `LIMIT`. `sparsity` weighs a group lasso, which flattens the curves of useless features.
    """

    def __init__(self, units: int = 8, bins: int = 64, sparsity: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units < 1 or bins < 1 or sparsity < 0:
            raise ValueError("units and bins must be 1 or more, and sparsity 0 or more")
        self.units, self.bins, self.sparsity = units, bins, sparsity
        edges = DENSE_WITHIN * np.sinh(np.linspace(-1, 1, bins + 1) * np.arcsinh(LIMIT / DENSE_WITHIN))
        self.slopes = TOP / np.diff(edges)
        self.offsets = -edges[:-1] * self.slopes
        self.smooth = np.diff(np.arcsinh(edges))[:, None] / 2  # a trend is gentle on outliers

    def build(self, shape: Any) -> None:
        features, initializers = shape[1], keras.initializers
        self.trend = self.add_weight((features, 1, self.units), _first_trend, name="trend")
        # Curves start smooth. As a product of two decayed weights, detail grows only for features that repay it.
        self.detail = self.add_weight((features, self.bins, self.units), "zeros", name="detail")
        self.gate = self.add_weight((features, 1, 1), initializers.Constant(0.2), name="gate")

    def call(self, x: Any, training: bool = False) -> Any:
        slopes, offsets, smooth = (
            ops.convert_to_tensor(values, x.dtype) for values in (self.slopes, self.offsets, self.smooth)
        )
        rises = self.trend * smooth + self.gate * self.detail  # of each curve over each bin; a constant in the file
        kernel, features = rises / TOP, x.shape[1]
        bias = -ops.reshape(ops.sum(kernel * ops.reshape(ops.relu6(offsets), (-1, 1)), axis=1), (-1,))
        if training:
            if self.sparsity:
                self.add_loss(self._penalty(rises, ops.shape(x)[0]))
            ramps = ops.relu6(ops.transpose(x)[:, :, None] * slopes + offsets)
            curves = ops.transpose(ops.matmul(ramps, kernel), (1, 0, 2))
        else:  # the same as convolutions, which train slowly, but have integer kernels everywhere
            ramps = ops.conv(ops.reshape(x, (-1, 1, features, 1)), ops.reshape(slopes, (1, 1, 1, -1)))
            ramps = ops.transpose(ops.relu6(ramps + offsets), (0, 1, 3, 2))
            # Indexing with None would stay in the file as an op, and spoil the kernel's quantization.
            kernel = ops.reshape(ops.transpose(kernel, (1, 0, 2)), (1, self.bins, features, self.units))
            curves = ops.depthwise_conv(ramps, kernel) + bias
            return ops.reshape(curves, (-1, features * self.units))
        return ops.reshape(curves, (-1, features * self.units)) + bias

    def _penalty(self, rises: Any, rows: Any) -> Any:
        """Shared among a batch's rows: small tables get small batches, and so the stronger penalty that they need."""
        sizes = ops.sqrt(self.bins * ops.sum(ops.square(rises), axis=(1, 2)) + 1e-6)
        return self.sparsity * ops.sum(sizes) / ops.cast(rows, sizes.dtype)

    def compute_output_shape(self, shape: Any) -> tuple[int | None, int]:
        return shape[0], shape[1] * self.units

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "bins": self.bins, "sparsity": self.sparsity}

"""Hand-made features of a window, from ops that run in int8 on a microcontroller."""

from __future__ import annotations

from typing import Any

import numpy as np

from catalogue.backend import keras

ops = keras.ops
MAX_FREQUENCIES = 32


@keras.saving.register_keras_serializable("catalogue")
class WindowStatistics(keras.Layer):
    """[windows, steps, channels] -> each channel's mean, extremes, spread, roughness and `bands` of spectrum.

    Absolute values stand in for squares and tanh for a logarithm, so that 8 bits cover every range.
    """

    def __init__(self, bands: int = 12, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bands = bands

    def build(self, shape: Any) -> None:
        steps = shape[1]
        count = max(1, min(steps // 2, MAX_FREQUENCIES))
        low = np.arange(1, count + 1)
        cycles = np.maximum(low, (steps / 2) ** (low / count))  # every low frequency, and a sample of the high ones
        angles = 2 * np.pi * np.outer(np.arange(steps), cycles) / steps
        taper = np.hanning(steps + 2)[1:-1, None]
        gain = 3 * np.sqrt(cycles)  # high frequencies are faint, and would round to nothing
        self.waves = np.hstack([gain * np.cos(angles), gain * np.sin(angles)]) * taper / taper.sum()
        bands = min(self.bands, count)
        band = np.minimum(low - 1, np.floor(bands * ((low - 0.5) / count) ** 0.7))
        members = np.tile(band[:, None] == np.unique(band), (2, 1))
        self.pooling = members / members.sum(0)

    def call(self, x: Any) -> Any:
        x = ops.transpose(x, (0, 2, 1))
        mean = ops.mean(x, axis=2, keepdims=True)
        centred = x - mean
        waves, pooling = (ops.convert_to_tensor(matrix, x.dtype) for matrix in (self.waves, self.pooling))
        spectrum = ops.matmul(ops.abs(ops.matmul(centred, waves)), pooling)
        groups = [
            mean * 0.4,
            # Scaled first: the converter gives the input of a maximum the range of its output.
            ops.max(centred * 0.25, axis=2, keepdims=True),
            ops.max(centred * -0.25, axis=2, keepdims=True),
            ops.mean(ops.abs(centred), axis=2, keepdims=True),
            ops.mean(ops.abs(x[:, :, 1:] - x[:, :, :-1]), axis=2, keepdims=True),
            spectrum,
        ]
        features = ops.concatenate([ops.tanh(group) for group in groups], axis=2)  # each on its own int8 scale
        return ops.reshape(features, (-1, features.shape[1] * features.shape[2]))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "bands": self.bands}

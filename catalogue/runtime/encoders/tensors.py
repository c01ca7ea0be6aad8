"""A model's own input, for one that came without data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import as_batch, is_array_file, read_inputs
from ..errors import InputError
from ..samples import Rows, unlabelled
from . import Encoder, noise


@dataclass
class TensorEncoder(Encoder):
    format = "tensors"

    shape: list[int]
    dtype: str = "float32"  # from here on, of a quantized input
    scale: float = 1.0
    zero_point: int = 0

    def encode(self, x: np.ndarray) -> np.ndarray:
        """An array of the input's own type is quantized already. Any other holds real values."""
        values = x.astype(np.float32)
        return (values - self.zero_point) * np.float32(self.scale) if x.dtype == self.dtype else values

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        if not is_array_file(path):
            raise InputError(
                f"This model was exported without data, so it takes a .npy or .npz file of shape {self.shape}, not "
                f"{path}. For raw files, export it with --data; for photos, --input-range is enough."
            )
        x = self.encode(as_batch(read_inputs(path), tuple(self.shape), path))
        return Rows(x=x, labels=unlabelled(len(x))), [f"{path}[{index}]" for index in range(len(x))]

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        raw = noise(count, self.shape)
        if np.dtype(self.dtype).kind in "iu":
            low, high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
            raw = np.clip((low + high) / 2 + raw * min((high - low) / 4, 2**13), low, high)
        return raw.astype(self.dtype), self.encode(raw.astype(self.dtype))


ENCODER = TensorEncoder

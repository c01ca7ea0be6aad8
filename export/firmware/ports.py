"""A file's inputs and outputs, as NAME.h offers them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import Tensor

C_TYPES = {"float32": "float", "float64": "double"} | {one: f"{one}_t" for one in ("int8", "int16", "int32", "uint8")}


@dataclass(frozen=True)
class Port:
    name: str  # "input" or "output", and from the second on "input_1" and so on
    place: int
    dtype: str
    size: int
    scale: float
    zero_point: int

    @property
    def has_c_type(self) -> bool:
        return self.dtype in C_TYPES

    @property
    def type(self) -> str:
        if not self.has_c_type:
            raise WorkError(f"The firmware can't take or give a tensor of {self.dtype}. Leave out --target.")
        return C_TYPES[self.dtype]

    @property
    def is_integer(self) -> bool:
        return np.dtype(self.dtype).kind in "iu"

    @property
    def steps(self) -> tuple[int, int]:
        """The lowest and the highest that an integer input holds, from its zero point. A float holds them exactly."""
        limits = np.iinfo(self.dtype)
        return max(limits.min, -(2**30)) - self.zero_point, min(limits.max, 2**30) - self.zero_point


def ports(end: str, tensors: list[Tensor]) -> list[Port]:
    """One for each of LiteRT's details of the inputs or of the outputs, which `end` tells."""
    found = []
    for place, tensor in enumerate(tensors):
        scale, zero_point = tensor["quantization"]
        name, size = f"{end}_{place}" if place else end, int(math.prod(tensor["shape"]))
        found.append(Port(name, place, np.dtype(tensor["dtype"]).name, size, scale or 1.0, zero_point))
    return found

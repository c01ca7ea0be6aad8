"""Where a file is deployed. Each target is a module or a folder here. Imported for --help, so it stays light."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from catalogue.runtime.registry import Registry

if TYPE_CHECKING:
    import numpy as np

    from catalogue.run import Layer
    from catalogue.runtime.adapter import Adapter
    from catalogue.runtime.samples import Samples
    from export.manifest import Manifest, Memory

DEFAULT = "litert"
# Layers that always convert to an op with only a float kernel, which few runtimes have.
FLOAT_ONLY = {"GCNLayer": "UNSORTED_SEGMENT_SUM"}


class Inference(NamedTuple):
    outputs: list[np.ndarray]  # for each set of samples
    memory: Memory


class Target:
    name: str
    has_all_ops: bool  # otherwise, only converting a model tells whether it can run
    delegates: bool  # files keep what phones' delegates need, at a cost in bytes
    sparse_kernels: bool
    narrow_biases: bool  # int16x8 is faster with 32-bit biases
    preferred: str | None = None  # a precision that runs many times faster than any other
    per_channel_dense: bool  # every copy of the runtime reads a scale for each dense unit rightly

    def require(self) -> str:
        """The runtime's name and version, or an error that says how to get it."""
        raise NotImplementedError

    def refusal(self, layers: list[Layer], precision: str) -> str | None:
        """The reason why a model can't be exported in this precision, where that is known beforehand."""
        for layer in layers:
            if layer.type in FLOAT_ONLY and precision in ("int8", "int16x8"):
                return f"{layer.type} needs {FLOAT_ONLY[layer.type]}, which has no integer kernel."
            if layer.type == "LSTM" and not layer.masked and precision in ("float16", "int16x8"):
                return "the converter has no 16-bit form of the fused LSTM that can be made stateless."
        return None

    def run(self, path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
        """Run every sample, in order. Someone else's file has an `adapter`."""
        raise NotImplementedError

    def package(self, folder: Path, manifest: Manifest) -> None:
        """Add what this target needs to a bundle. Its part of the model card is its templates/NAME.md.j2."""

    @property
    def has_firmware(self) -> bool:
        return type(self).package is not Target.package


TARGETS: Registry[Target] = Registry(__name__, "TARGET")

"""LiteRT: phones, Linux boards and servers."""

from __future__ import annotations

from pathlib import Path

from catalogue.runtime.adapter import Adapter
from catalogue.runtime.model import RUNTIME, Model
from catalogue.runtime.samples import Samples
from export.manifest import Memory
from export.targets import Inference, Target


class LiteRT(Target):
    name = "litert"
    has_all_ops = delegates = sparse_kernels = narrow_biases = per_channel_dense = True

    def require(self) -> str:
        return RUNTIME

    def run(self, path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
        model = Model(path, adapter=adapter)
        return Inference([model.predict_on_all_cores(part) for part in parts], Memory())


TARGET = LiteRT()

"""Plain C, compiled from the file: microcontrollers, with no runtime at all."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from export.targets import Inference, Target

if TYPE_CHECKING:
    from catalogue.run import Layer
    from catalogue.runtime.adapter import Adapter
    from catalogue.runtime.samples import Samples
    from export.manifest import Manifest


class C(Target):
    name = "c"
    has_all_ops = delegates = sparse_kernels = narrow_biases = False
    preferred = "int8"
    per_channel_dense = True

    def require(self) -> str:
        from export.targets.c import toolchain

        return f"generated C, built by {toolchain.require()}"

    def refusal(self, layers: list[Layer], precision: str) -> str | None:
        if precision in ("float16", "dynamic"):
            return "the C target takes only float32 and full-integer files."
        return super().refusal(layers, precision)

    def run(self, path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
        from export.targets.c import host

        return host.run(path, *parts, adapter=adapter)

    def package(self, folder: Path, manifest: Manifest) -> None:
        from export.targets.c import library

        for artifact in manifest.artifacts:
            library.write(folder, manifest, artifact)


TARGET = C()

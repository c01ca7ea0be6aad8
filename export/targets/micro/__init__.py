"""TFLite Micro: microcontrollers, with their vendors' kernels."""

from __future__ import annotations

import importlib.metadata
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from catalogue.runtime.errors import WorkError
from export.targets import FLOAT_ONLY, Inference, Target

if TYPE_CHECKING:  # the worker imports this package, and must start at once
    from catalogue.run import Layer
    from catalogue.runtime.adapter import Adapter
    from catalogue.runtime.samples import Samples
    from export.manifest import Manifest


class Micro(Target):
    name = "micro"
    has_all_ops = delegates = sparse_kernels = narrow_biases = per_channel_dense = False

    def require(self) -> str:
        if not importlib.util.find_spec("tflite_micro"):
            raise WorkError(
                "TFLite Micro is not installed. It exists for Linux on x86-64: in the project's folder, "
                'run pip install ".[micro]"'
            )
        return f"tflite-micro {importlib.metadata.version('tflite-micro')}"

    def refusal(self, layers: list[Layer], precision: str) -> str | None:
        for name in {layer.type for layer in layers} & FLOAT_ONLY.keys():
            return f"TFLite Micro has no {FLOAT_ONLY[name]} op, which {name} needs."
        if precision in ("float16", "dynamic"):
            return "TFLite Micro runs only float32 and full-integer files."
        return super().refusal(layers, precision)

    def run(self, path: Path, *parts: Samples, adapter: Adapter | None = None) -> Inference:
        from export.targets.micro import runner

        return runner.run(path, *parts, adapter=adapter)

    def package(self, folder: Path, manifest: Manifest) -> None:
        from export.targets.micro import firmware

        for artifact in manifest.artifacts:
            firmware.write(folder, manifest, artifact)


TARGET = Micro()

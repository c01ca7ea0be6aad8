"""A flat folder of C++ sources that run one file in TFLite Micro, from raw input to an answer."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from export.firmware.interface import Interface, write_files
from export.firmware.names import DEFAULT_NAME
from export.manifest import Artifact, Manifest
from export.targets.micro.resolver import registrations
from export.tflite.anatomy import parse


def write(bundle: Path, manifest: Manifest, artifact: Artifact) -> None:
    """Make the folder of sources for one of a bundle's files."""
    interface = Interface(bundle, manifest, artifact, exact=False)  # vendors' kernels round differently
    name, content = manifest.name, (bundle / artifact.file).read_bytes()
    prefix = "" if name == DEFAULT_NAME else f"{name}_"
    values = {
        "namespace": prefix + interface.unit,
        "content": np.frombuffer(content, np.uint8),
        "registrations": registrations(parse(content)),
    }
    own = {f"{name}.h": "model.h", f"{name}.cpp": "model.cpp", f"{prefix}{interface.unit}.h": "namespace.h"}
    files = {file: interface.render(f"micro/{template}.j2", **values) for file, template in own.items()}
    files |= {f"{prefix}{part}.cpp": text for part, text in interface.parts().items()}
    write_files(artifact.firmware(bundle), files | interface.header())

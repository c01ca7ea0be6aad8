"""A folder of C99 sources: at once a CMake library, an ESP-IDF component, and an Arduino and PlatformIO library."""

from __future__ import annotations

from pathlib import Path

from export.compiler import compiled
from export.firmware.interface import Interface, write_files
from export.manifest import Artifact, Manifest

TEMPLATES = {
    "CMakeLists.txt": "CMakeLists.txt",
    "library.properties": "library.properties",
    "library.json": "library.json",
    "examples/main.c": "main.c",
    "examples/self_test/self_test.ino": "self_test.ino",
    "examples/esp-idf/CMakeLists.txt": "esp-idf-project.txt",
    "examples/esp-idf/main/CMakeLists.txt": "esp-idf-main.txt",
    "examples/esp-idf/main/main.c": "esp-idf-main.c",
}


def write(bundle: Path, manifest: Manifest, artifact: Artifact) -> None:
    """Make the folder for one of a bundle's files."""
    name, interface = manifest.name, Interface(bundle, manifest, artifact, exact=True)
    sources = compiled(bundle / artifact.file, name=name).sources | interface.header()
    sources |= {f"{name}_{part}.c": text for part, text in interface.parts().items()}
    values = {
        "sources": [f"src/{file}" for file in sources if file.endswith(".c")],
        "needs_libm": any("<math.h>" in text for text in sources.values()),
    }
    files = {file: interface.render(f"c/{template}.j2", **values) for file, template in TEMPLATES.items()}
    write_files(artifact.firmware(bundle), files | {f"src/{file}": text for file, text in sources.items()})

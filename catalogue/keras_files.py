"""Loading a `.keras` file, without running or unpickling anything that it holds."""

from __future__ import annotations

import re
import shutil
import tempfile
import zipfile
from pathlib import Path

from catalogue.backend import keras
from catalogue.runtime.arrays import check_size
from catalogue.runtime.errors import InputError, reading

RESAVE = 'Load it where it was trained, and call model.save("NAME.keras") with Keras 3.'
OWN_LAYERS = "register it with @keras.saving.register_keras_serializable(), and name its file with --builders."
OTHER_FLOATS = re.compile(rb'"(mixed_)?b?float(16|64)"')
CONFIG = "config.json"


def check(path: Path) -> None:
    """Refuse what is no whole Keras 3 archive, which needs no TensorFlow."""
    with path.open("rb") as file:
        if file.read(4) == b"\x89HDF":
            raise InputError(f"{path} is in the older HDF5 format, which can't be loaded safely. {RESAVE}")
    with reading(path), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        archive.getinfo(CONFIG)
        if damaged := archive.testzip():
            raise ValueError(f"its {damaged} fails its checksum")


def load(path: Path, in_float32: bool = False) -> keras.Model:
    """With `in_float32`, a model of mixed or another precision is rebuilt, since only float32 converts."""
    import catalogue.layers  # noqa: F401 (registers our layers with Keras)

    with reading(path), tempfile.TemporaryDirectory() as scratch:
        file = _in_float32(path, Path(scratch, "model.keras")) if in_float32 else path
        try:
            return keras.saving.load_model(str(file.absolute()), compile=False, safe_mode=True)
        except (TypeError, ValueError, ImportError, NotImplementedError) as error:
            raise InputError(f"Can't load {path}: {_explain(str(error))}") from error


def _in_float32(path: Path, copy: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        config, changes = OTHER_FLOATS.subn(b'"float32"', archive.read(CONFIG))
        if not changes and path.suffix == copy.suffix:  # Keras goes by the very ending
            return path
        with zipfile.ZipFile(copy, "w") as rewritten:
            rewritten.writestr(CONFIG, config)
            for name in set(archive.namelist()) - {CONFIG}:
                with archive.open(name) as source, rewritten.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target)
    return copy


def _explain(error: str) -> str:
    cause = error.rpartition("Exception encountered: ")[2].strip().partition(". ")[0][:200]
    if "safe_mode" in error and "lambda" in cause.lower():
        return f"it has a Lambda layer, whose code is never run. Make that a layer class, {OWN_LAYERS}"
    if "keras.src.engine" in error or "tf_keras" in error or "TFOpLambda" in error:
        return "it was saved by Keras 2. Build the model in Keras 3, call load_weights, and save it again."
    return f"{cause}. If it has a layer or function of your own, {OWN_LAYERS}"

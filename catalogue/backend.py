"""Keras and TensorFlow, imported on first use, so that help, listings and wrong calls answer at once."""

import atexit
import gc
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from catalogue.runtime.quiet import native_log

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on some CPUs; halves convolutions' time


def collect_less_garbage() -> None:
    """For processes of our own: searching TensorFlow's million objects for cycles would add a second to each."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


class _Late:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if self._module not in sys.modules:
            with native_log():
                importlib.import_module(self._module)
        return getattr(sys.modules[self._module], name)


if TYPE_CHECKING:
    import keras
    import tensorflow as tf
else:
    keras, tf = _Late("keras"), _Late("tensorflow")

__all__ = ["collect_less_garbage", "keras", "tf"]

"""Keras and TensorFlow, imported on first use, so that help, listings and wrong calls answer at once."""

import atexit
import ctypes
import gc
import importlib
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from catalogue.runtime.quiet import native_log

VARIABLES = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # off by default on some CPUs; halves convolutions' time
}
MALLOC_OPTIONS = {-1: 2**27, -2: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD

_own_process = False


def collect_less_garbage() -> None:
    """Declare this process our own, so that it may be tuned for good. Never call it in a user's program."""
    global _own_process
    _own_process = True
    os.environ.update(_unset_variables())
    gc.set_threshold(100_000)  # searching TensorFlow's million objects for cycles would add a second
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """glibc would hand each step's tensors back to the system, and fault them in again: a fifth of a dense step.

    This can't be undone, so it is done only in a process of our own.
    """
    if _own_process and platform.libc_ver()[0] == "glibc":
        for option, size in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def environment() -> Iterator[None]:
    """Inside the block, the `VARIABLES` that the user has not set have our values."""
    os.environ.update(added := _unset_variables())
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _unset_variables() -> dict[str, str]:
    return {name: value for name, value in VARIABLES.items() if name not in os.environ}


class _Late:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if self._module not in sys.modules:
            with environment(), native_log():
                importlib.import_module(self._module)
        return getattr(sys.modules[self._module], name)


if TYPE_CHECKING:
    import keras
    import tensorflow as tf
else:
    keras, tf = _Late("keras"), _Late("tensorflow")

__all__ = ["collect_less_garbage", "environment", "keep_freed_memory", "keras", "tf"]

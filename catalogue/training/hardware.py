"""Devices, precision and determinism."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from catalogue import reuse
from catalogue.backend import keep_freed_memory, keras, tf
from catalogue.runtime.errors import InputError
from catalogue.runtime.model import CORES
from catalogue.runtime.quiet import native_log
from catalogue.training.recipes import Settings

TENSOR_CORES = (7, 0)  # the compute capability from which float16 is faster


@dataclass(frozen=True)
class Hardware:
    name: str
    gpu: bool
    mixed: bool
    strategy: tf.distribute.Strategy

    @property
    def precision(self) -> str:
        return "mixed_float16" if self.mixed else "float32"

    def peak_memory(self) -> dict[str, int | None]:
        """The most that this process has held, in bytes."""
        gpu = tf.config.experimental.get_memory_info("GPU:0")["peak"] if self.gpu else None
        return {"peak_memory_bytes": reuse.peak_memory(), "peak_gpu_bytes": gpu}


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Layers made inside compute in this precision."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def set_up(settings: Settings) -> Hardware:
    """Sets flags of the whole process, which `host.preserved` puts back."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("Training needs Keras's TensorFlow backend. Unset KERAS_BACKEND.")
    from tensorflow.python.framework import config  # the public API can only turn determinism on

    (config.enable_op_determinism if settings.deterministic else config.disable_op_determinism)()
    config.enable_tensor_float_32_execution(False)  # float32 must mean what it means in the exported file
    keep_freed_memory()
    with native_log():
        gpus = tf.config.list_physical_devices("GPU")
        with suppress(RuntimeError):  # a notebook may have started TensorFlow already
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
        devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")
    if settings.devices > len(devices):
        raise InputError(f"--devices {settings.devices} needs that many GPUs, but TensorFlow sees {len(gpus)}.")
    details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus[: settings.devices]]
    gains = bool(gpus) and all(one.get("compute_capability", (0, 0)) >= TENSOR_CORES for one in details)
    name = details[0].get("device_name", "GPU") if gpus else f"CPU ({CORES} cores)"
    strategy = tf.distribute.get_strategy()
    if settings.devices > 1:
        name = f"{settings.devices} x {name}"
        strategy = tf.distribute.MirroredStrategy(devices[: settings.devices], tf.distribute.ReductionToOneDevice())
    return Hardware(name, bool(gpus), gains if settings.mixed_precision is None else settings.mixed_precision, strategy)

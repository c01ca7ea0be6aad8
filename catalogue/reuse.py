"""What lets a worker process do job after job as if each were its first."""

from __future__ import annotations

import ctypes
import gc
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from catalogue import registry
from catalogue.backend import keras, tf

MOST_LEFTOVERS = 2**27  # bytes that earlier jobs may leave in a worker, and so add to a later one's peak


class _State(NamedTuple):
    heap_bytes: int
    keras_config: tuple[object, ...]  # what clearing the session leaves as a builder has set it

    @classmethod
    def now(cls) -> _State:
        config = keras.config
        return cls(_status("RssAnon"), (config.floatx(), config.epsilon(), config.image_data_format()))


_fresh: _State | None = None


def peak_memory() -> int | None:
    """The most that this process has held since it started or was reset, in bytes."""
    if sys.platform == "win32":
        return None
    import resource

    # Linux's ru_maxrss also counts what the parent held when it started this process.
    usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return _status("VmHWM") or usage


def warm_up() -> None:
    """Import TensorFlow once, and note the state that `reset` has to return to."""
    global _fresh
    if _fresh is None:
        _fresh = _State.now()
        gc.freeze()  # so that the collection between jobs need not search TensorFlow's million objects


def reset() -> bool:
    """Forget the last job's builders, layers and memory. False if a new process has to take over."""
    _unload_builders()
    if "keras" in sys.modules:
        _clear_session()
    gc.collect()
    try:
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak, which only Linux can
    except (OSError, TypeError):
        return False
    if _fresh is None:
        return True
    state = _State.now()
    return state.keras_config == _fresh.keras_config and state.heap_bytes - _fresh.heap_bytes <= MOST_LEFTOVERS


def _unload_builders() -> None:
    """A user's files run anew for each job: they may keep state, such as a random generator."""
    modules = {name for name in sys.modules if name.startswith("builders_")}
    for name, builder in list(registry._builders.items()):
        if not builder.function.__module__.startswith("catalogue."):
            modules.add(registry._builders.pop(name).function.__module__)
    for name in modules:
        sys.modules.pop(name, None)


def _clear_session() -> None:
    keras.backend.clear_session(free_memory=False)  # layers' numbers, the seed generator and the dtype policy
    for gpu in tf.config.list_logical_devices("GPU"):
        tf.config.experimental.reset_memory_stats(gpu.name)


def _status(field: str) -> int:
    """A figure of this process's memory in bytes, or 0 where the system is not Linux."""
    with suppress(OSError):
        for kilobytes in re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(kilobytes) * 1024
    return 0

"""Someone else's model, as this process sees it: a worker holds and runs it."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np

from catalogue.isolation import NO_GPU, Crashed, Pool, Stopped
from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.errors import InputError, WorkError, listed
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Samples
from export.foreign import worker
from export.foreign.options import is_keras

SECONDS = 30  # to load a .tflite file, or to run a batch; Keras gets four times as long


class ForeignModel:
    """`name` stands for the file in notes. Close it when done."""

    def __init__(self, path: Path, name: str, builders: Sequence[Path | str] = ()) -> None:
        self.path, self.name, self._pool = path, name, Pool()
        self._job = {"path": path, "builders": list(builders), "seconds": SECONDS * (4 if is_keras(path) else 1)}

    def close(self) -> None:
        self._pool.close()

    def _call(self, function: str, **job: object) -> list[Json]:
        try:
            return list(self._pool.call(f"{worker.__name__}:{function}", self._job | job, **NO_GPU))
        except (Crashed, Stopped) as cause:
            hung = isinstance(cause, Crashed) and "Timeout (" in cause.log
            what = "hangs the runtime" if hung else f"crashes the runtime ({cause})"
            raise WorkError(f"{self.path} {what}. It may be damaged.") from None

    @cached_property
    def interface(self) -> worker.Interface:
        return worker.Interface(**self._call("inspect")[0])

    @property
    def notes(self) -> list[str]:
        return [f"{self.name} {remark}" for remark in self.interface.remarks]

    def predict(self, samples: Samples, *adapters: Adapter) -> list[np.ndarray]:
        """The outputs under each adapter."""
        with tempfile.TemporaryDirectory() as folder:
            samples.compact().save(Path(folder, "samples.npz"))
            self._call("predict", folder=folder, adapters=[one.record() for one in adapters])
            return [np.load(Path(folder, f"{number}.npy")) for number in range(len(adapters))]

    def outer_feed(self, feed: Feed, shape: tuple[int, ...]) -> Feed | None:
        """See `wrapping.outer_feed`."""
        found = self._call("outer_feed", feed=asdict(feed), shape=shape)[0]["feed"]
        return found and Feed(**found)

    def output_for(self, count: int | None) -> int:
        """The output with so many values; of several, one that is not a state to be fed back."""
        fed, shapes = [one.shape for one in self.interface.inputs.values()], self.interface.outputs
        fitting = (1, 2) if count == 2 else (count,)
        return min(range(len(shapes)), key=lambda i: (math.prod(shapes[i]) not in fitting, shapes[i] in fed))

    @property
    def data_input(self) -> str:
        """The one input that takes a sample. Any other must be a state, which an output of its shape hands back."""
        inputs = self.interface.inputs
        names = [name for name, one in inputs.items() if len(inputs) == 1 or one.shape not in self.interface.outputs]
        if len(names) != 1:
            raise InputError(
                f"{self.path} has the inputs {listed(inputs)}, but a sample can fill only one. "
                "It can only be timed on noise, by python -m benchmarks without --data."
            )
        return names[0]

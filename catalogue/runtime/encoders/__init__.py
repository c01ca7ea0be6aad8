"""Encoders turn raw input into what a model takes. Training, benchmarks and bundles all apply the same one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..records import Json
from ..registry import Registry
from ..samples import Samples

TimedStep = tuple[str, Callable[[], Samples]]


class Encoder:
    """Subclasses are dataclasses of JSON values, each in the module that its `format` names."""

    format: ClassVar[str]
    nested: ClassVar[dict[str, type]] = {}  # the fields that hold a dataclass, or a list of them
    packages: ClassVar[tuple[str, ...]] = ()  # what `load` needs from pip, beside NumPy

    @staticmethod
    def from_record(record: Json) -> Encoder:
        encoder: Any = ENCODERS[record["format"]]
        fields = {name: value for name, value in record.items() if name != "format"}
        for name, part in encoder.nested.items():
            value = fields[name]
            fields[name] = [part(**one) for one in value] if isinstance(value, list) else part(**value)
        return encoder(**fields)

    def record(self) -> Json:
        return {"format": self.format, **asdict(self)}  # type: ignore[call-overload]

    def load(self, path: Path, sheet: str | None = None) -> tuple[Samples, list[str]]:
        """The encoded samples in a raw file or folder, and a name for each."""
        raise NotImplementedError

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Made-up raw inputs as firmware takes them, and the same inputs encoded."""
        raise NotImplementedError

    def timed_step(self, sample: Samples) -> TimedStep:
        """The work of encoding one sample from memory: in words, and as a function to time."""
        return "none", lambda: sample


ENCODERS: Registry[type[Encoder]] = Registry(__name__, "ENCODER")


def noise(count: int, shape: list[int]) -> np.ndarray:
    """Seeded samples of Gaussian noise, from faint to strong."""
    random = np.random.default_rng(0)
    return np.stack([random.standard_normal(shape) * gain for gain in np.geomspace(0.1, 2, count)])

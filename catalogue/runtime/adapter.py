"""What stands between our samples and outputs, and those of a model that was trained elsewhere. All of it is data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .records import Json


@dataclass
class Feed:
    """Encoded samples -> a model's input: a sparse linear map of the last axis, then a layout.

    Term i adds `gains[i]` times channel `sources[i]` to channel `targets[i]`. Targets ascend, and none is left out.
    """

    sources: list[int]
    targets: list[int]
    gains: list[float]
    offsets: list[float]  # of each target
    channels_first: bool = False
    shape: list[int] = field(default_factory=list)  # of one sample as the model takes it; empty if unchanged

    @classmethod
    def identity(cls, channels: int) -> Feed:
        return cls(list(range(channels)), list(range(channels)), [1.0] * channels, [0.0] * channels)

    def scaled(self, gain: ArrayLike, offset: ArrayLike = 0.0) -> Feed:
        """This feed, then `value * gain + offset`, with one of each for all channels or for every one."""
        gain = np.broadcast_to(gain, len(self.offsets))
        gains, offsets = gain[self.targets] * self.gains, gain * self.offsets + np.asarray(offset)
        return replace(self, gains=gains.tolist(), offsets=offsets.tolist())

    def reversed(self) -> Feed:
        """With the channels in the opposite order, each of which must have one term."""
        return replace(self, sources=self.sources[::-1], gains=self.gains[::-1], offsets=self.offsets[::-1])

    def changes_nothing(self, channels: int) -> bool:
        """But for the shape, which leaves the values in their order."""
        return replace(self, shape=[]) == Feed.identity(channels)

    def apply(self, x: np.ndarray) -> np.ndarray:
        x = x[..., self.sources].astype(np.float32) * np.array(self.gains, np.float32)
        if len(self.targets) > len(self.offsets):
            x = np.add.reduceat(x, np.unique(self.targets, return_index=True)[1], -1)
        x = x + np.array(self.offsets, np.float32)
        x = np.ascontiguousarray(np.moveaxis(x, -1, 1) if self.channels_first else x)
        return x.reshape(len(x), *self.shape) if self.shape else x


@dataclass
class Readout:
    """A model's outputs -> those that its decoder takes. They broadcast, so one sigmoid can give two classes."""

    gains: list[float] = field(default_factory=lambda: [1.0])
    offsets: list[float] = field(default_factory=lambda: [0.0])
    softmax: bool = False  # last

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs * np.array(self.gains, np.float32) + np.array(self.offsets, np.float32)
        if not self.softmax:
            return outputs
        powers = np.exp(outputs - outputs.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)


@dataclass
class Adapter:
    feed: Feed | None = None  # None if the samples suit the model as they are
    readout: Readout = field(default_factory=Readout)
    input: str = "x"  # takes the sample; any other input is a state, and gets zeros
    output: int = 0

    @classmethod
    def from_record(cls, record: Json) -> Adapter:
        feed = record["feed"] and Feed(**record["feed"])
        return cls(feed, Readout(**record["readout"]), record["input"], record["output"])

    def record(self) -> Json:
        return asdict(self)

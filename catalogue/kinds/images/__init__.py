"""Images: pixels from 0 to 255, [height, width, channels]."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from catalogue.backend import tf
from catalogue.kinds import Inputs, Kind
from catalogue.runtime.samples import Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PHOTO_SIDE = 64  # from here, ImageNet weights are worth their size
SHIFT = 1 / 14  # of a side, at strength 1
WARP = 0.14  # the turn in radians and the zoom, at strength 1
SHIFTS_ONLY = 0.5  # up to this strength; warping takes as long as a small model's step


def fit_range(x: np.ndarray, train: np.ndarray) -> list[float]:
    """The values that become pixels 0 and 255. A few stuck pixels or no-data marks must not flatten the rest."""
    blocks = (x[block].reshape(len(block), -1) for block in np.array_split(train, -(-len(train) // 256)))
    extremes = [(np.fmin.reduce(block, None), np.fmax.reduce(block, None)) for block in blocks]
    low, high = float(np.nanmin(extremes)), float(np.nanmax(extremes))
    some = x[train[:: 1 + len(train) * x[0].size // 2**22]].astype(float)
    for tail in (0.1, 2):
        usual_low, usual_high = np.nanpercentile(some, [tail, 100 - tail]).tolist()
        if 0 < (span := usual_high - usual_low) < (high - low) / 16:
            low, high = max(low, usual_low - span), min(high, usual_high + span)
    return [low, max(high, low + 1e-9)]


def _warp(x: np.ndarray, amount: float, random: np.random.Generator) -> np.ndarray:
    """Turn and zoom each image about its centre, with bilinear sampling."""
    count, height, width, _ = x.shape
    angle, zoom = random.uniform(-amount, amount, (2, count, 1)) * [[[1.5]], [[1]]]
    cos, sin = (np.exp(zoom) * wave(angle) for wave in (np.cos, np.sin))
    row, column = (height - 1) / 2, (width - 1) / 2
    transforms = [cos, -sin, column - cos * column + sin * row, sin, cos, row - sin * column - cos * row]
    with tf.device("CPU"):
        warped = tf.raw_ops.ImageProjectiveTransformV3(
            images=x,
            transforms=np.hstack([*transforms, np.zeros((count, 2))]).astype(np.float32),
            output_shape=(height, width),
            fill_value=0.0,
            interpolation="BILINEAR",
            fill_mode="NEAREST",
        )
    return warped.numpy()


class Images(Kind):
    name = "images"
    usual = ("mlp", "cnn_quick", "cnn_nano", "cnn_tiny")
    pixels = True

    def candidates(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        photos = min(shape[:2]) >= PHOTO_SIDE
        return ("cnn_nano", "cnn_tiny", "mobilenet_v2") if photos else self.usual

    def augment(self, inputs: Inputs, strength: float, random: np.random.Generator) -> Inputs:
        """Shifts, turns and zooms. No flips: they would make a b of a d, or a left arrow of a right one."""
        x = inputs["x"]
        if strength > SHIFTS_ONLY:
            x[::2] = _warp(x[::2], WARP * strength, random)
        count, height, width, _ = x.shape
        reach = np.array([height, width]) * SHIFT * strength
        rows, columns = np.ceil(reach).astype(int)
        padded = np.pad(x, [(0, 0), (rows, rows), (columns, columns), (0, 0)], mode="edge")
        top, left = (np.rint(random.uniform(-reach, reach, (count, 2))).astype(int) + [rows, columns]).T
        return {"x": sliding_window_view(padded, x.shape[1:], (1, 2, 3))[np.arange(count), top, left, 0]}

    def preview(self, axes: Axes, sample: Samples) -> None:
        pixels = sample.arrays["x"][0].astype(np.uint8)
        axes.imshow(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0], cmap="gray", vmin=0, vmax=255)


KIND = Images()

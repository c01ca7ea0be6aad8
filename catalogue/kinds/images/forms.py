"""Images as someone else's model may take them: at its own size, as pixels or as the values in the files."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from catalogue.data import loading
from catalogue.data.forms import Form, Shape
from catalogue.data.options import MAX_IMAGE_SIZE
from catalogue.data.raw import RawData
from catalogue.kinds.images.readers import Photos
from catalogue.runtime.adapter import Feed
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import collected


def image_shape(wanted: Shape, usual: list[int]) -> list[int] | None:
    """[height, width, channels] of an input that looks like an image. Its free sizes are the `usual` ones."""
    if len(wanted) not in (2, 3):
        return None
    channels_last = len(wanted) == 2 or (wanted[2] or 5) <= 4 or wanted[0] not in (1, 3)
    sizes = (*wanted, 1)[:3] if channels_last else (*wanted[1:], wanted[0])
    *sides, channels = (size or default for size, default in zip(sizes, usual, strict=True))
    return [*sides, channels] if channels in (1, 3) and 4 <= min(sides) <= max(sides) <= 4 * MAX_IMAGE_SIZE else None


def forms(raw: RawData, train: np.ndarray, wanted: Shape) -> list[Form]:
    encoder = raw.fit(train)
    assert isinstance(encoder, ImageEncoder)
    shape, remark = image_shape(wanted, encoder.shape) or encoder.shape, ""
    if shape != encoder.shape:
        encoder, remark = replace(encoder, shape=shape), ", stretched to {} x {} x {}".format(*shape)
        raw = _decoded_again(raw, encoder)
    pixels = Form(raw, encoder, Feed.identity(shape[-1]), tuple(shape), remark, pixels=True)
    if raw.as_stored()[0].dtype == np.uint8:
        return [pixels]
    low, high = encoder.extremes
    return [replace(pixels, feed=pixels.feed.scaled((high - low) / 255, low), pixels=False), pixels]


def _decoded_again(raw: RawData, encoder: ImageEncoder) -> RawData:
    """Shrunk to our size and enlarged again, photos would lose their detail."""
    if not isinstance(raw, Photos) or raw.source is None:
        return raw
    with collected():
        again = loading.read(raw.source, encoder)
    if not np.array_equal(again.labels.values, raw.labels.values):
        raise InputError(f"{raw.source.data} changed while it was read. Try again.")
    return again

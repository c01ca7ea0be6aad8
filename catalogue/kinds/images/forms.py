"""Images as someone else's model may take them: at its own size, as pixels or as the values in the files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from catalogue.data import loading
from catalogue.data.forms import Form, Shape
from catalogue.data.options import MAX_IMAGE_SIZE
from catalogue.data.raw import RawData
from catalogue.kinds.images.readers import Photos
from catalogue.runtime.adapter import Feed
from catalogue.runtime.encoders.images import ImageEncoder, decode_all
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import collected
from catalogue.runtime.pictures import OTHER_RESIZES, SMOOTH
from catalogue.runtime.samples import Rows, Samples


def image_shape(wanted: Shape, usual: list[int]) -> list[int] | None:
    """[height, width, channels] of an input that looks like an image. Its free sizes are the `usual` ones."""
    if len(wanted) not in (2, 3):
        return None
    channels_last = len(wanted) == 2 or (wanted[2] or 5) <= 4 or wanted[0] not in (1, 3)
    sizes = (*wanted, 1)[:3] if channels_last else (*wanted[1:], wanted[0])
    *sides, channels = (size or default for size, default in zip(sizes, usual, strict=True))
    return [*sides, channels] if channels in (1, 3) and 4 <= min(sides) <= max(sides) <= 4 * MAX_IMAGE_SIZE else None


@dataclass(eq=False)
class PhotoForm(Form):
    """Decoded anew at the model's size: shrunk to ours and enlarged again, photos would lose their detail."""

    raw: Photos
    encoder: ImageEncoder

    @cached_property
    def samples(self) -> Samples:
        with collected():
            again = loading.read(self.raw.source or self.raw.options, self.encoder)
        if len(again.labels) != len(self.raw.labels):
            raise InputError(f"{self.raw.options.data} changed while it was read. Try again.")
        return again.encode(self.encoder)

    def take(self, indices: np.ndarray) -> Samples:
        if self.encoder.resize == SMOOTH:
            return super().take(indices)
        x = decode_all([self.raw.paths[index] for index in indices], self.encoder.shape, False, self.encoder.resize)
        return Rows(x=x, labels=self.raw.labels.values[indices])

    def variants(self, resize: str | None) -> list[Form]:
        if self.encoder.range:  # deep images have only one way
            return [self]
        others = [
            replace(self, encoder=replace(self.encoder, resize=way), remark=f"{self.remark} ({way} resizing)")
            for way in OTHER_RESIZES
            if resize in (None, way)
        ]
        return [*[self] * (resize in (None, SMOOTH)), *others]


def forms(raw: RawData, train: np.ndarray, wanted: Shape) -> list[Form]:
    encoder = raw.fit(train)
    assert isinstance(encoder, ImageEncoder)
    shape = image_shape(wanted, encoder.shape) or encoder.shape
    remark = ", stretched to {} x {} x {}".format(*shape) * (shape != encoder.shape)
    about = replace(encoder, shape=shape), Feed.identity(shape[-1]), tuple(shape), remark, True
    pixels = PhotoForm(raw, *about) if isinstance(raw, Photos) else Form(raw, *about)
    if raw.as_stored()[0].dtype == np.uint8:
        return [pixels]
    low, high = encoder.extremes
    return [replace(pixels, feed=pixels.feed.scaled((high - low) / 255, low), pixels=False), pixels]

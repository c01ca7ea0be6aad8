"""Image files, in any of the layouts that `data.files` reads."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks, lookalikes
from catalogue.data.files import FileType, held_out_groups
from catalogue.data.files.listing import FILE_OPTIONS, holds, list_files
from catalogue.data.identity import Identity
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.readers import reader
from catalogue.kinds.images import KIND, fit_range
from catalogue.kinds.images.pixel_cache import decoded
from catalogue.objectives import read_labels
from catalogue.runtime.arrays import check_size
from catalogue.runtime.encoders import images
from catalogue.runtime.errors import InputError
from catalogue.runtime.pictures import SMOOTH, Deep, open_image
from catalogue.runtime.samples import Rows, Samples

DEFAULT_SIDE = 128
SURVEYED = 48  # images whose size decides the shape
NOT_PICTURES = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".ini", ".db", ".xmp", ".aae", ".labels")
FILES = FileType("images", images.ENDINGS, lambda path: not path.lower().endswith(NOT_PICTURES))


@dataclass(kw_only=True)
class Photos(RawData):
    x: np.ndarray
    paths: list[str]
    groups: pd.Series | None

    def fit(self, train: np.ndarray) -> images.ImageEncoder:
        deep = self.x.dtype != np.uint8
        return images.ImageEncoder(list(self.x.shape[1:]), fit_range(self.x, train) if deep else None)

    def encode(self, encoder: images.ImageEncoder) -> Samples:
        return Rows(x=self.x if self.x.dtype == np.uint8 else encoder.encode(self.x), labels=self.labels.values)

    def check(self, encoder: images.ImageEncoder) -> None:
        if self.x.dtype != np.uint8:
            encoder.check(self.x, self.options.data)

    def remarks(self, parts: Parts, encoder: images.ImageEncoder) -> tuple[list[str], list[str]]:
        return [], [] if self.groups is None else held_out_groups(self.groups, parts, self.options.group or "group")

    def as_stored(self) -> list[np.ndarray]:
        return [self.x]


@reader(lambda path, options: path.is_dir() or holds(path, options, FILES), "images", priority=-9)
def read_photos(root: Path, options: DataOptions, encoder: images.ImageEncoder | None) -> RawData:
    listing = list_files(root, options, FILES)
    options.allow("images", "image_size", *FILE_OPTIONS)
    paths, notes, columns = listing.paths, listing.notes, listing.labels
    assert columns  # an image has no columns that could hold them
    if listing.spans:
        raise InputError(f"{next(iter(listing.spans))} has several labels in turn, but an image has one.")
    if encoder:
        shape, deep = encoder.shape, encoder.holds_values(paths[0])
    else:
        shape, deep = _shape_and_depth(paths, options.image_size)
    if deep:
        check_size(root, 4 * len(paths) * shape[0] * shape[1])
    resize = encoder.resize if encoder else SMOOTH
    x, files, unreadable = decoded(root, paths, shape, allow_gray=encoder is None, deep=deep, resize=resize)
    if unreadable:
        notes.append(f"Left out {len(unreadable):,} of {len(paths):,} files, as they can't be used.")
    if len(unreadable) == len(paths):
        raise InputError(next(iter(unreadable.values())))
    readable = pd.Series([str(index) not in unreadable for index in range(len(paths))], columns.table.index)
    if blank := int(columns.table.isna().any(axis=1).sum()):
        notes.append(f"Left out {blank:,} files that have no label.")
    labels = read_labels(columns._replace(table=columns.table.where(readable, axis=0)), options.task)
    pixels = hashing.of_samples(x)
    identity = Identity(files, Marks.joined(Marks.each(pixels), lookalikes(x, pixels)), listing.group_hashes())
    return Photos(
        kind=KIND,
        x=x,
        paths=paths,
        labels=labels,
        identity=identity,
        groups=listing.groups,
        given=listing.given,
        folded=listing.folded,
        notes=notes,
        details=[*listing.details, *(f"Left out: {reason}" for reason in unreadable.values())],
    )


def _shape_and_depth(paths: list[str], side: int | None) -> tuple[list[int], bool]:
    """The images' usual shape, scaled down to the default side; and whether 8 bits would lose what they hold."""
    sizes, deep = [], []
    for path in paths[:: math.ceil(len(paths) / SURVEYED)]:
        with suppress(InputError):
            picture = open_image(path, DEFAULT_SIDE)
            sizes.append(picture.size[::-1])
            if isinstance(picture, Deep):
                deep.append(np.nanpercentile(picture.values, [1, 99]) / picture.white)
    if not sizes:
        open_image(paths[0])  # raises, with the reason
    own_range = 2 * len(deep) > len(sizes) and not (np.min(deep) >= 0 and np.max(deep) <= 1 and np.ptp(deep) > 0.75)
    usual = np.median(sizes, 0) if len(set(sizes)) == 1 else np.full(2, np.median(sizes))
    height, width = (side, side) if side else np.rint(usual * min(1, DEFAULT_SIDE / usual.max())).clip(4).astype(int)
    return [int(height), int(width), 3], bool(own_range)

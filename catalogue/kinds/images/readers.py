"""Class folders of images, with or without `train/`, `val/` and `test/` above them."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks, lookalikes
from catalogue.data.identity import Identity
from catalogue.data.labels import LabelColumns
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import reader
from catalogue.data.splits import SPELLINGS
from catalogue.kinds.images import KIND, fit_range
from catalogue.kinds.images.pixel_cache import decoded
from catalogue.objectives import read_labels
from catalogue.runtime.arrays import check_size
from catalogue.runtime.encoders import images
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.pictures import Deep, open_image
from catalogue.runtime.samples import Rows, Samples
from catalogue.runtime.tabular import cells

MAX_IMAGES = 2_000_000
DEFAULT_SIDE = 128
SURVEYED = 48  # images whose size decides the shape
NOT_PICTURES = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".ini", ".db", ".xmp", ".aae")


def _folders(path: Path) -> list[Path]:
    return sorted(child for child in path.iterdir() if child.is_dir() and not images.is_hidden(child.name))


@dataclass(kw_only=True)
class Photos(RawData):
    x: np.ndarray

    def fit(self, train: np.ndarray) -> images.ImageEncoder:
        deep = self.x.dtype != np.uint8
        return images.ImageEncoder(list(self.x.shape[1:]), fit_range(self.x, train) if deep else None)

    def encode(self, encoder: images.ImageEncoder) -> Samples:
        return Rows(x=self.x if self.x.dtype == np.uint8 else encoder.encode(self.x), labels=self.labels.values)

    def check(self, encoder: images.ImageEncoder) -> None:
        if self.x.dtype != np.uint8:
            encoder.check(self.x, self.options.data)

    def as_stored(self) -> list[np.ndarray]:
        return [self.x]


@reader(lambda path, _: path.is_dir(), "images", priority=-9)
def read_photos(root: Path, options: DataOptions, encoder: images.ImageEncoder | None) -> RawData:
    left_out: list[str] = []
    notes: list[str] = []
    paths, names, parts = _survey(root, notes, left_out)
    options.allow("images", "image_size")
    if encoder:
        shape, deep = encoder.shape, encoder.holds_values(paths[0])
    else:
        shape, deep = _shape_and_depth(paths, options.image_size)
    if deep:
        check_size(root, 4 * len(paths) * shape[0] * shape[1])
    x, files, unreadable = decoded(root, paths, shape, allow_gray=encoder is None, deep=deep)
    if unreadable:
        notes.append(f"Left out {len(unreadable):,} of {len(paths):,} files, as they can't be used.")
    left_out += [f"Left out: {reason}" for reason in unreadable.values()]
    readable = [None if str(index) in unreadable else name for index, name in enumerate(names)]
    if not any(readable):
        raise InputError(next(iter(unreadable.values())))
    columns = LabelColumns.of(readable, f"The folder {root}", continuous=False)
    labels = read_labels(columns._replace(distinct_spellings=tuple(_side_by_side(names, parts))), options.task)
    pixels = hashing.of_samples(x)
    identity = Identity(files, Marks.joined(Marks.each(pixels), lookalikes(x, pixels)))
    return Photos(
        kind=KIND,
        x=x,
        labels=labels,
        identity=identity,
        given=np.array(parts),
        notes=notes,
        details=left_out,
    )


def _side_by_side(names: list[str], parts: list[str]) -> list[str]:
    """Folders such as A and a in one part are two classes; train/Cat and test/cat are one."""
    folders = pd.DataFrame({"name": names, "part": parts}).drop_duplicates()
    folders["key"] = cells.categories(folders["name"])
    doubled = folders["key"][folders.duplicated(["key", "part"])]
    return folders["name"][folders["key"].isin(doubled)].tolist()


def _part(folder: Path) -> str | None:
    """The part that a name such as train, seg_test or Validation Set stands for."""
    return next((SPELLINGS[word] for word in re.split("[^a-z]+", folder.name.lower()) if word in SPELLINGS), None)


def _class_folders(root: Path, left_out: list[str]) -> list[tuple[str, str, Path]]:
    """(part, class, folder), for the layouts CLASS, PART/CLASS and CLASS/PART."""

    def inside(folder: Path) -> list[Path]:
        """Sees through a wrapper, as an archive unpacks."""
        children = _folders(folder)
        wrapped = (
            len(children) == 1
            and _folders(children[0])
            and not (_part(children[0]) == "test" and _part(folder) is None)
        )
        return inside(children[0]) if wrapped else children

    top = inside(root)
    sides = {folder: part for folder in top if (part := _part(folder))}
    # A class may well be named "train", or "test tube".
    if any(map(_folders, sides)) and (len(sides) == len(top) or {"train"} < set(sides.values())):
        left_out += [
            f"Left out {one}: it is no part with class folders." for one in top if one not in sides or not _folders(one)
        ]
        return [(part, child.name, child) for folder, part in sides.items() for child in inside(folder)]
    below = [(_part(child), folder.name, child) for folder in top for child in _folders(folder)]
    if all(part for part, _, _ in below) and len({name for _, name, _ in below}) == len(top):
        return [(str(part), name, child) for part, name, child in below]
    return [("train", folder.name, folder) for folder in top]


def _survey(root: Path, notes: list[str], left_out: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Each file's path, class and part."""
    paths: list[str] = []
    names: list[str] = []
    parts: list[str] = []
    inner: set[tuple[str, str]] = set()
    for part, name, folder in _class_folders(root, left_out):
        files = [file for file in images.files_under(folder) if not file.lower().endswith(NOT_PICTURES)]
        if not files:
            left_out.append(f"Left out {folder}: it has no images.")
        inner |= {(name, child.name) for child in _folders(folder)}
        paths += files
        names += [name] * len(files)
        parts += [part] * len(files)
        if len(paths) > MAX_IMAGES:
            raise InputError(f"{root} has more than the limit of {MAX_IMAGES:,} images. Use a part of it.")
    if not paths:
        raise InputError(f"{root} has no class folders with images. Make one folder a class, or name a file in it.")
    if loose := [path.name for path in root.glob("[!.]*") if images.is_image_name(path.name)]:
        left_out.append(f"Left out, as they are in no class folder: {listed(loose)}.")
    if len(inner) > (merged := len({name for name, _ in inner})):
        notes.append(
            f"Merged {len(inner)} folders into {merged} class{'es' * (merged > 1)}: the classes are the top folders. "
            f"To make each inner folder a class, move them up a level, or name the top ones train and test."
        )
        left_out.append(f"The merged folders are {listed(sorted(map('/'.join, inner)))}.")
    return paths, names, parts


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

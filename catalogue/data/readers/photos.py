"""Class folders of images, with or without `train/`, `val/` and `test/` above them."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from catalogue.data.dataset import Dataset
from catalogue.data.images import IMAGES
from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.readers.pixel_cache import decoded
from catalogue.data.readers.registry import expect, reader
from catalogue.data.splits import SPELLINGS, duplicates, split
from catalogue.runtime import images
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Encoder, Rows

MAX_IMAGES = 2_000_000
DEFAULT_SIDE = 128
SURVEYED = 48  # images whose size decides the shape
NOT_PICTURES = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".ini", ".db", ".xmp", ".aae")


def _folders(path: Path) -> list[Path]:
    return sorted(child for child in path.iterdir() if child.is_dir() and not images.is_hidden(child.name))


@reader(Path.is_dir)
def read_photos(root: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    notes: list[str] = []
    paths, names, parts = _survey(root, notes)
    expect(encoder, options, "images")
    options.allow("images", "image_size")
    index_labels(names, f"The folder {root}", named=True)  # fail before the long work
    shape = encoder["shape"] if encoder else _shape(paths, options.image_size)
    x, unreadable = decoded(root, paths, shape, allow_gray=encoder is None)
    notes += [f"Left out: {reason}" for reason in unreadable.values()]
    names = [None if str(index) in unreadable else name for index, name in enumerate(names)]
    labels, classes = index_labels(names, f"The folder {root}, without its unreadable files,", named=True)
    splits = split(labels, classes, options, notes, copies=duplicates(x), given=np.array(parts), trained=bool(encoder))
    encoder = encoder or {"format": "images", "shape": list(x.shape[1:])}
    return Dataset(IMAGES, Rows(x=x, labels=labels), classes, splits, encoder, notes)


def _part(folder: Path) -> str | None:
    """The part that a name such as train, seg_test or Validation Set stands for."""
    return next((SPELLINGS[word] for word in re.split("[^a-z]+", folder.name.lower()) if word in SPELLINGS), None)


def _class_folders(root: Path, notes: list[str]) -> list[tuple[str, str, Path]]:
    """(part, class, folder), for the layouts CLASS, PART/CLASS and CLASS/PART."""

    def inside(folder: Path) -> list[Path]:
        """Sees through a wrapper, as an archive unpacks."""
        children = _folders(folder)
        wrapped = len(children) == 1 and _folders(children[0])
        return inside(children[0]) if wrapped else children

    top = inside(root)
    sides = {folder: part for folder in top if (part := _part(folder))}
    # A class may well be named "train", or "test tube".
    if any(map(_folders, sides)) and (len(sides) == len(top) or {"train"} < set(sides.values())):
        notes += [
            f"Left out {one}: it is no part with class folders." for one in top if one not in sides or not _folders(one)
        ]
        return [(part, child.name, child) for folder, part in sides.items() for child in inside(folder)]
    below = [(_part(child), folder.name, child) for folder in top for child in _folders(folder)]
    if all(part for part, _, _ in below) and len({name for _, name, _ in below}) == len(top):
        return [(str(part), name, child) for part, name, child in below]
    if (
        len(top) > 1
        and len(shared := {tuple(child.name for child in _folders(folder)) for folder in top}) == 1
        and (names := shared.pop())
    ):
        notes.append(
            f"The classes are the top folders. If you meant {listed(names)}, name the top ones train and test."
        )
    return [("train", folder.name, folder) for folder in top]


def _survey(root: Path, notes: list[str]) -> tuple[list[str], list[str | None], list[str]]:
    """Each file's path, class and part."""
    paths: list[str] = []
    names: list[str | None] = []
    parts: list[str] = []
    for part, name, folder in _class_folders(root, notes):
        files = [file for file in images.files_under(folder) if not file.lower().endswith(NOT_PICTURES)]
        if not files:
            notes.append(f"Left out {folder}: it has no images.")
        paths += files
        names += [name] * len(files)
        parts += [part] * len(files)
        if len(paths) > MAX_IMAGES:
            raise InputError(f"{root} has more than the limit of {MAX_IMAGES:,} images. Use a part of it.")
    if not paths:
        raise InputError(f"{root} has no class folders with images. Make one folder a class, or name a file in it.")
    if loose := [path.name for path in root.glob("[!.]*") if images.is_image_name(path.name)]:
        notes.append(f"Left out, as they are in no class folder: {listed(loose)}.")
    return paths, names, parts


def _shape(paths: list[str], side: int | None) -> list[int]:
    """The images' usual shape, scaled down to the default side."""
    if side:
        return [side, side, 3]
    sizes = []
    for path in paths[:: math.ceil(len(paths) / SURVEYED)]:
        with suppress(InputError):
            sizes.append(images.open_image(path, DEFAULT_SIDE).size[::-1])
    if not sizes:
        images.open_image(paths[0])  # raises, with the reason
    usual = np.median(sizes, 0) if len(set(sizes)) == 1 else np.full(2, np.median(sizes))
    return [*np.rint(usual * min(1, DEFAULT_SIDE / usual.max())).clip(4).astype(int).tolist(), 3]

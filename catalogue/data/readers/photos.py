"""Class folders of images, with or without `train/`, `val/` and `test/` above them."""

from __future__ import annotations

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from catalogue.data.dataset import Dataset
from catalogue.data.images import IMAGES
from catalogue.data.labels import index_labels
from catalogue.data.loading import reader
from catalogue.data.options import DataOptions
from catalogue.data.splits import SPELLINGS, duplicates, split
from catalogue.files import atomic, cache_folder, read_json, write_json
from catalogue.messages import progress
from catalogue.runtime import images
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.model import CORES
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
    options.allow("images", "image_size")
    index_labels(names, f"The folder {root}")  # fail before the long work
    shape = encoder["shape"] if encoder else _shape(paths, options.image_size)
    x, unreadable = _decoded(paths, shape, allow_gray=encoder is None)
    notes += [f"Left out: {reason}" for reason in unreadable.values()]
    names = [None if str(index) in unreadable else name for index, name in enumerate(names)]
    labels, classes = index_labels(names, f"The folder {root}, without its unreadable files,")
    splits = split(labels, classes, options, notes, copies=duplicates(x), given=np.array(parts))
    encoder = encoder or {"format": "images", "shape": list(x.shape[1:])}
    return Dataset(IMAGES, Rows(x=x, labels=labels), classes, splits, encoder, notes)


def _survey(root: Path, notes: list[str]) -> tuple[list[str], list[str | None], list[str]]:
    """Each file's path, class and part."""
    top = _folders(root)
    while len(top) == 1 and _folders(top[0]):  # as an archive unpacks
        top = _folders(top[0])
    sides = [(SPELLINGS[folder.name.lower()], folder) for folder in top if folder.name.lower() in SPELLINGS]
    if any(part == "train" and _folders(folder) for part, folder in sides):  # not just a class named "train"
        notes += [
            f"Left out {folder}: it is not train, val or test."
            for folder in top
            if folder.name.lower() not in SPELLINGS
        ]
        notes += [f"Left out {folder}: it has no class folders." for _, folder in sides if not _folders(folder)]
        classes = [(part, child) for part, folder in sides for child in _folders(folder)]
    else:
        classes = [("train", folder) for folder in top]
    paths: list[str] = []
    names: list[str | None] = []
    parts: list[str] = []
    for part, folder in classes:
        files = [name for name in images.files_under(folder) if not name.lower().endswith(NOT_PICTURES)]
        if not files:
            notes.append(f"Left out {folder}: it has no images.")
        paths, names, parts = paths + files, names + [folder.name] * len(files), parts + [part] * len(files)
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


def _decoded(paths: list[str], shape: list[int], allow_gray: bool) -> tuple[np.ndarray, dict[str, str]]:
    """All pixels, mapped from a cache on disk so that they need not fit in memory; and what was unreadable."""
    digest = hashlib.sha256(f"{shape} {allow_gray} {Path.cwd()}".encode())
    for path in paths:
        with suppress(OSError):  # a broken link, which decoding reports
            status = os.stat(path)  # noqa: PTH116 (twice as fast as Path)
            digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        digest.update(os.fsencode(path))
    folder = cache_folder() / "images"
    folder.mkdir(parents=True, exist_ok=True)
    pixels, record = (folder / f"{digest.hexdigest()[:24]}{ending}" for ending in (".bin", ".json"))
    found = read_json(record) if record.exists() and pixels.exists() else None
    if found is None or pixels.stat().st_size != math.prod(found["shape"]):
        with atomic(pixels) as draft:
            found = _decode_all(paths, shape, allow_gray, draft)
        write_json(record, found)
    return np.asarray(np.memmap(pixels, np.uint8, "r", shape=tuple(found["shape"]))), found["unreadable"]


def _decode_all(paths: list[str], shape: list[int], allow_gray: bool, target: Path) -> dict:
    unreadable: dict[str, str] = {}
    count = max(1, min(256, 2**21 // math.prod(shape)))

    def decode(start: int) -> np.ndarray:
        block = np.zeros((min(count, len(paths) - start), *shape), np.uint8)
        for index in range(len(block)):
            try:
                block[index] = images.decode(paths[start + index], shape)
            except InputError as error:
                unreadable[str(start + index)] = str(error)
        return block

    starts, gray = range(0, len(paths), count), allow_gray
    threads = CORES if math.prod(shape[:2]) > 48**2 or os.path.getsize(paths[0]) > 2**13 else 1  # noqa: PTH202
    with (
        ThreadPoolExecutor(threads) as pool,
        target.open("w+b") as file,
        progress("Reading", len(paths)) as update,
    ):
        for start, block in zip(starts, pool.map(decode, starts), strict=True):
            gray = gray and bool((block == block[..., :1]).all())
            file.write(block.data)
            update(start + len(block))
        if gray:  # keep one channel, in place
            size = count * math.prod(shape)
            for index in range(len(starts)):
                file.seek(index * size)
                channel = file.read(size)[::3]
                file.seek(index * size // 3)
                file.write(channel)
            file.truncate(len(paths) * shape[0] * shape[1])
    ordered = dict(sorted(unreadable.items(), key=lambda item: int(item[0])))
    return {"shape": [len(paths), *shape[:2], 1 if gray else shape[2]], "unreadable": ordered}

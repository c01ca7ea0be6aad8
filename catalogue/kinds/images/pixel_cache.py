"""Decoded images on disk, so that a set need not fit in memory, nor be decoded twice."""

from __future__ import annotations

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catalogue.data import hashing
from catalogue.files import atomic, cache_folder, locked, read_json, write_json
from catalogue.messages import progress
from catalogue.runtime.encoders import images
from catalogue.runtime.errors import InputError, reading
from catalogue.runtime.records import checksum, verified


class Decoded(NamedTuple):
    x: np.ndarray  # memory-mapped
    files: np.ndarray  # the hash of each file, which no choice of shape changes
    unreadable: dict[str, str]  # the reason, by index


def decoded(root: Path, paths: list[str], shape: list[int], allow_gray: bool, deep: bool, resize: str) -> Decoded:
    """All images, as 8-bit pixels or, if `deep`, with the files' own values."""
    place = hashlib.sha256(os.fsencode(f"{root.resolve()} {shape} {allow_gray} {deep} {resize}")).hexdigest()[:16]
    digest, prefix = hashlib.sha256(), len(os.path.commonprefix(paths))
    for path in paths:
        with suppress(OSError):  # a broken link, which decoding reports
            status = os.stat(path)  # noqa: PTH116 (twice as fast as Path)
            digest.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
        digest.update(os.fsencode(path[prefix:]))
    folder = cache_folder() / "images" / place
    pixels, record = (folder / f"{digest.hexdigest()[:16]}{ending}" for ending in (".bin", ".json"))
    with locked(folder, wait=True):
        with suppress(InputError), reading(record):  # if it is missing or damaged, it is made again
            found = read_json(record)
            return _mapped(verified(pixels, found["sha256"], ""), found)
        for outdated in folder.glob("[!.]*"):
            outdated.unlink()
        with atomic(pixels) as draft:
            found = _decode_all(paths, shape, allow_gray, np.dtype("f4" if deep else "u1"), resize, draft)
        write_json(record, found | {"sha256": checksum(pixels)})
        return _mapped(pixels, found)


def _mapped(pixels: Path, record: dict) -> Decoded:
    x = np.asarray(np.memmap(pixels, record["dtype"], "r").reshape(record["shape"]))
    return Decoded(x, np.array(record["files"], np.uint64), record["unreadable"])


def _decode_all(
    paths: list[str], shape: list[int], allow_gray: bool, dtype: np.dtype, resize: str, target: Path
) -> dict:
    unreadable: dict[str, str] = {}
    count, files = max(1, min(256, 2**21 // math.prod(shape))), np.zeros(len(paths), np.uint64)
    decode_one = partial(images.decode, resize=resize) if dtype == np.uint8 else images.decode_values

    def decode(start: int) -> np.ndarray:
        block = np.zeros((min(count, len(paths) - start), *shape), dtype)
        for index in range(start, start + len(block)):
            try:
                block[index - start] = decode_one(paths[index], shape)
                files[index] = hashing.of_bytes([Path(paths[index]).read_bytes()])[0]
            except InputError as error:
                unreadable[str(index)] = str(error)
        return block

    starts, gray = range(0, len(paths), count), allow_gray
    with (
        ThreadPoolExecutor(images.decoding_threads(paths[0])) as pool,
        target.open("w+b") as file,
        progress("Reading", len(paths)) as update,
    ):
        for start, block in zip(starts, pool.map(decode, starts), strict=True):
            gray = gray and not (np.ptp(block, axis=-1) > 0 if dtype.kind == "f" else block != block[..., :1]).any()
            file.write(block.data)
            update(start + len(block))
        if gray:  # keep one channel, in place
            size = count * math.prod(shape) * dtype.itemsize
            for index in range(len(starts)):
                file.seek(index * size)
                channel = np.frombuffer(file.read(size), dtype)[::3].tobytes()
                file.seek(index * size // 3)
                file.write(channel)
            file.truncate(len(paths) * shape[0] * shape[1] * dtype.itemsize)
    return {
        "shape": [len(paths), *shape[:2], 1 if gray else shape[2]],
        "dtype": dtype.str,
        "files": files.tolist(),
        "unreadable": dict(sorted(unreadable.items(), key=lambda item: int(item[0]))),
    }

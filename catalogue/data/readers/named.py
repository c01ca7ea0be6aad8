"""Data sets that have a name: two downloads, and two that need no network."""

from __future__ import annotations

import gzip
import hashlib
import os
import sys
import tempfile
import zlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd

from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import assemble, read_idx_folder
from catalogue.data.readers.graphs import read_nodes
from catalogue.files import atomic, cache_folder, locked, offline
from catalogue.messages import note
from catalogue.runtime.errors import WorkError
from catalogue.runtime.samples import Encoder

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
SOURCES = {
    "mnist": (
        "https://storage.googleapis.com/cvdf-datasets/mnist",
        "https://ossci-datasets.s3.amazonaws.com/mnist",
    ),
    "fashion-mnist": ("https://storage.googleapis.com/tensorflow/tf-keras-datasets",),
}
MD5 = {  # of the unpacked files, since mirrors gzip them differently
    "mnist": (
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ),
    "fashion-mnist": (
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
}
ANSWER_SECONDS = 3.0


class Unreachable(WorkError):
    """No download could begin: no server answers, or none offers the file."""


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _wait_for_answer(url: str) -> None:
    """Raise unless the server answers soon. In a thread, because no timeout covers looking up its name."""
    import requests

    answer: Future[bool] = Future()

    def ask() -> None:
        try:
            answer.set_result(requests.head(url, timeout=ANSWER_SECONDS) is not None)
        except OSError:
            answer.set_result(False)

    Thread(target=ask, daemon=True).start()
    if not (wait([answer], ANSWER_SECONDS).done and answer.result()):
        raise Unreachable("no answer")


def _fetch(url: str, md5: str, path: Path) -> None:
    import pooch

    _wait_for_answer(url)
    note(f"Downloading {url}")
    with atomic(path) as draft:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)(url, str(draft), None)
        content = gzip.decompress(draft.read_bytes())
        if _md5(content) != md5:
            raise gzip.BadGzipFile("wrong checksum")
        draft.write_bytes(content)


def download(name: str) -> Path:
    """The cache folder with the set's checked IDX files."""
    folder, sums = cache_folder() / name, dict(zip(FILES, MD5[name], strict=True))

    def missing() -> list[str]:
        return [
            file for file in FILES if not (folder / file).is_file() or _md5((folder / file).read_bytes()) != sums[file]
        ]

    if missing():
        if offline():
            raise Unreachable(f"{name} is not in the cache ({folder}), and CATALOGUE_OFFLINE forbids downloads.")
        with locked(folder, wait=True):
            for file in missing():  # another command may have fetched them meanwhile
                _fetch_from_any(name, folder / file, sums[file])
    return folder


def _fetch_from_any(name: str, path: Path, md5: str) -> None:
    import requests

    mirror = os.environ.get("CATALOGUE_MIRROR", "").rstrip("/")
    failures: dict[str, Exception] = {}
    for source in [f"{mirror}/{name}", mirror] if mirror else SOURCES[name]:
        try:
            return _fetch(f"{source}/{path.name}.gz", md5, path)
        except (Unreachable, OSError, EOFError, zlib.error) as error:
            failures[source] = error
    silent = all(isinstance(error, Unreachable | requests.HTTPError) for error in failures.values())
    raise (Unreachable if silent else WorkError)(
        f"Can't download {name} ({'; '.join(f'{source}: {error}' for source, error in failures.items())}). "
        "Check the connection and repeat the command, set CATALOGUE_MIRROR, or give --data a folder with its IDX files."
    )


def _downloaded(name: str, options: DataOptions, encoder: Encoder | None) -> Dataset:
    return read_idx_folder(download(name), options, encoder)


def _digits(options: DataOptions, encoder: Encoder | None) -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return assemble({"x": digits.images, "y": digits.target}, options, encoder)


def write_social(folder: Path, people: int = 600, friendships: int = 2400, features: int = 3, seed: int = 0) -> None:
    """A made-up network of two clubs. Features hint at a person's club, and most friends share it."""
    random = np.random.default_rng(seed)
    club = np.arange(people) % 2
    names = ["age", "posts", "hours_online", *(f"interest_{index}" for index in range(3, features))][:features]
    values = random.normal(club[:, None] * 1.2 / np.sqrt(features), 1, (people, features)).round(3)
    nodes = pd.DataFrame(values, columns=names).assign(label=np.array(["chess", "climbing"])[club])
    nodes.to_csv(folder / "nodes.csv", index_label="id")
    source = random.integers(people, size=friendships)
    target = (source + 2 * random.integers(people // 2, size=friendships) + (random.random(friendships) < 0.1)) % people
    pd.DataFrame({"source": source, "target": target}).to_csv(folder / "edges.csv", index=False)


def _social(options: DataOptions, encoder: Encoder | None) -> Dataset:
    with tempfile.TemporaryDirectory() as folder:
        write_social(Path(folder))
        return read_nodes(Path(folder), options, encoder)


SETS: dict[str, Callable[[DataOptions, Encoder | None], Dataset]] = {
    **{name: partial(_downloaded, name) for name in SOURCES},
    "digits": _digits,
    "social": _social,
}

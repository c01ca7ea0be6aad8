"""The data sets that are downloaded once, checked and cached."""

from __future__ import annotations

import gzip
import hashlib
import os
import sys
import zlib
from pathlib import Path

from catalogue.files import atomic, cache_folder, locked, offline
from catalogue.messages import note
from catalogue.runtime.errors import WorkError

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
CONNECT_SECONDS, READ_SECONDS = 10.0, 60.0


class Unreachable(WorkError):
    """This machine is offline: downloads are forbidden, or no server could be connected to at all."""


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
            for fetched, file in enumerate(missing()):  # another command may have fetched them meanwhile
                _fetch_from_any(name, folder / file, sums[file], online=fetched > 0)
    return folder


def _fetch_from_any(name: str, path: Path, md5: str, online: bool) -> None:
    mirror = os.environ.get("CATALOGUE_MIRROR", "").rstrip("/")
    failures: dict[str, str] = {}
    for source in [f"{mirror}/{name}", mirror] if mirror else SOURCES[name]:
        try:
            return _fetch(f"{source}/{path.name}.gz", md5, path)
        except (OSError, EOFError, zlib.error) as error:
            connected = not _never_connected(error)
            failures[source] = str(error) if connected else "no connection"
            online |= connected
    raise (WorkError if online else Unreachable)(
        f"Can't download {name} ({'; '.join(f'{source}: {why}' for source, why in failures.items())}). "
        "Check the connection and repeat the command, set CATALOGUE_MIRROR, or give --data a folder with its IDX files."
    )


def _fetch(url: str, md5: str, path: Path) -> None:
    import pooch

    note(f"Downloading {url}")
    with atomic(path) as draft:
        get = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=(CONNECT_SECONDS, READ_SECONDS))
        get(url, str(draft), None)
        content = gzip.decompress(draft.read_bytes())
        if _md5(content) != md5:
            raise gzip.BadGzipFile("wrong checksum")
        draft.write_bytes(content)


def _never_connected(error: BaseException | None) -> bool:
    """A slow answer, a TLS error and an error status all come from a server, and so show that there is a network."""
    from urllib3.exceptions import ConnectTimeoutError  # also the class of a failed look-up and a refused connection

    while error and not isinstance(error, ConnectTimeoutError):
        error = error.__cause__ or error.__context__
    return error is not None


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()

"""Files that are whole or absent, and folders that one command uses at a time."""

import errno
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from catalogue.messages import note
from catalogue.runtime.errors import InputError, WorkError, listed, reading
from catalogue.runtime.records import Json

LOCK = ".lock"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write a file or folder to, which then takes the place of `path`."""
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        for written in [draft, *draft.rglob("*")]:
            if written.is_file():
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if type(error) is not OSError or error.filename:
            raise
        # A failed write names no file, and NumPy's has no number either.
        raise OSError(error.errno or errno.EIO, error.strerror or "The write was cut short", str(path)) from error
    finally:
        _remove(draft)


def set_aside(path: Path, why: str) -> None:
    """Make way for a new `path`. It is renamed, since the user may have put work of their own in it."""
    names = (path.with_name(f"earlier{number}-{path.name}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    note(f"{path} {why}, so it is made again. What was there is now {kept}.")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Hold a folder for writing, and clear away the drafts of a command that was killed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise WorkError(f"Another command is working in {folder}. Wait for it, or use another folder.") from None
    try:
        for draft in folder.glob(".draft-*"):
            _remove(draft)
        yield
    finally:
        lock.release()


@contextmanager
def claimed(folder: Path, request: Json, name: str) -> Iterator[None]:
    """Hold an output folder that is new, or that this very request began; `name` is the file that tells."""
    record = folder / name
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file, or inside one. Give --out a new or empty folder.")
    if not record.exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} already holds other files. Give --out a new or empty folder.")
    with locked(folder):
        wanted = json.loads(json.dumps(request))
        if not record.exists():
            write_json(record, wanted)
        found = _read_request(record, wanted)  # a setting that it lacks was added since, and must be left unset
        keys = [key for key in {**wanted, **found} if found.get(key) != wanted.get(key)]
        if changes := [f"{key} was {found.get(key)}, now {wanted.get(key)}" for key in keys]:
            raise InputError(
                f"{folder} holds work with other settings, by its {name} ({'; '.join(changes)}). "
                "Give another --out, or delete it."
            )
        yield


def _read_request(record: Path, wanted: Json) -> Json:
    """The request that began a folder, if its keys and types are those of a request like `wanted`."""

    def kind(value: Any) -> type:
        return float if isinstance(value, int) else type(value)

    remedy = "It is damaged, so the folder's work can't be matched to this command, and is left as it is. "
    with reading(record, remedy + "Restore the file, or give another --out."):
        found = _json_object(record)
        given = [key for key, value in wanted.items() if value is not None and found.get(key) is not None]
        if not given or 2 * len(wanted.keys() & found.keys()) < len(wanted):
            raise ValueError("it lacks its settings")
        if wrong := [key for key in given if kind(found[key]) is not kind(wanted[key])]:
            raise ValueError(f"its {listed(wrong)} can't be of that type")
        return found


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    with reading(path, "It is damaged: restore it, or delete the folder and repeat the command that made it."):
        return _json_object(path)


def _json_object(path: Path) -> Json:
    value = json.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
    if not isinstance(value, dict):
        raise ValueError("it holds no JSON object")
    return value


def cache_folder() -> Path:
    from pooch import os_cache

    return Path(os.environ.get("CATALOGUE_CACHE") or os_cache("edge-catalogue")).expanduser()


def offline() -> bool:
    return os.environ.get("CATALOGUE_OFFLINE", "0") not in ("", "0")

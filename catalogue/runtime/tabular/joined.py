"""Many files of readings -> one table. Text files that start alike are parsed as one, which is far quicker."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..arrays import check_size, open_bytes
from ..errors import InputError, listed, reading
from . import acquisition, cells, headers, origins, sheets

ENDINGS = (*sheets.ENDINGS, *acquisition.ENDINGS)
PAPERWORK = re.compile(r"(^|[\\/])(readme|licen[cs]e|copying|notes?|changelog|requirements)\b[^\\/]*txt$", re.I)
BATCH_BYTES = 2**25

Parse = Callable[[Path, "bytes | None"], pd.DataFrame]  # `sheets.read` of a path and its content, which may be empty


def is_recording(path: str) -> bool:
    name = path.lower()
    if name.endswith(".json"):
        return acquisition.is_sample(path)
    return name.endswith(ENDINGS) and not PAPERWORK.search(name) and not Path(name).name.startswith("~$")


def read(
    root: Path, paths: Sequence[str], parse: Parse, wanted: Callable[[str], bool], signs: Collection[str] = ()
) -> pd.DataFrame:
    """The `wanted` columns and any others that all files have, indexed as `origins` says.

    A file gives no rows if it has none of the columns in `signs`.
    """
    tables = [one for one in _tables(paths, parse) if len(one)]
    tables = [one for one in tables if not one.columns.intersection(list(signs)).empty] or tables
    if not tables:
        raise InputError(f"{root} has no rows of readings. Add the data, or copy the files again.")
    files = origins.Files(paths)
    for table in tables:
        table.attrs["files"] = files
    tables.sort(key=lambda table: -len(table))  # the odd file out is the one to blame
    columns = _shared_columns(tables, wanted)
    for name in filter(wanted, columns):
        _agree_on(name, tables)
    joined = pd.concat([table[columns] for table in tables]).sort_index()
    headers.check_size(root, *joined.shape)
    notes = list(dict.fromkeys(note for table in tables for note in table.attrs["notes"]))
    units = {name: unit for table in tables for name, unit in table.attrs["units"].items()}
    joined.attrs = {**tables[0].attrs, "path": str(root), "notes": notes, "units": units}
    joined.attrs["all_columns"] = sorted({name for table in tables for name in table})
    return joined


def without_rows(table: pd.DataFrame) -> list[str]:
    paths = table.attrs["files"].paths
    return [paths[file] for file in np.flatnonzero(np.bincount(origins.file_numbers(table), minlength=len(paths)) == 0)]


def _tables(paths: Sequence[str], parse: Parse) -> Iterator[pd.DataFrame]:
    texts: dict[tuple[bytes, bool, bool], dict[int, bytes]] = defaultdict(dict)
    samples: dict[tuple[tuple[str, ...], tuple[str, ...]], dict[int, np.ndarray]] = defaultdict(dict)
    size = 0
    for file, path in enumerate(paths):
        with reading(path):
            check_size(f"{path} with the files before it", size := size + Path(path).stat().st_size)
        if path.lower().endswith(acquisition.ENDINGS):
            sample = acquisition.read(path)
            samples[sample.columns, sample.units][file] = sample.values
        elif (text := _plain_text(Path(path))) is None:
            yield _alone(file, paths, parse)
        elif text.strip():
            header, _, body = text.partition(b"\n")
            texts[header, b"," in body, b"." in body][file] = body  # one decimal mark to a batch
    for (header, *_), bodies in texts.items():
        yield from _together(header, bodies, paths, parse)
    for (columns, units), arrays in samples.items():
        index = np.concatenate([file * origins.ROWS + 1 + np.arange(len(one)) for file, one in arrays.items()])
        table = pd.DataFrame(np.concatenate(list(arrays.values())), index, list(columns))
        table.attrs = {"notes": [], "units": {}, "types": {}, "separator": None, "decimal_comma": None}
        table.attrs["stated_units"] = dict(zip(columns[1:], units))
        yield table


def _plain_text(path: Path) -> bytes | None:
    """The content of a small text file in which each line is a row."""
    if path.suffix.lower() in (".xlsx", ".parquet") or path.stat().st_size > BATCH_BYTES:
        return None
    with reading(path), open_bytes(path) as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b'"' in text and any(line.count(b'"') % 2 for line in text.split(b"\n")):
        return None
    return text if text.endswith(b"\n") else text + b"\n"


def _alone(file: int, paths: Sequence[str], parse: Parse) -> pd.DataFrame:
    table = parse(Path(paths[file]), None)
    table.index += file * origins.ROWS
    return table


def _together(header: bytes, bodies: dict[int, bytes], paths: Sequence[str], parse: Parse) -> Iterator[pd.DataFrame]:
    files, table = list(bodies), None
    if len(files) > 1 and sum(map(len, bodies.values())) <= BATCH_BYTES:
        with suppress(InputError):
            table = parse(Path(paths[files[0]]), b"".join([header, b"\n", *bodies.values()]))
    if len(files) == 1 or (table is not None and table.attrs["header_row"] > 1):  # that line was a title
        yield from (_alone(file, paths, parse) for file in files)
    elif table is None:  # halving finds the file to blame
        for half in (files[: len(files) // 2], files[len(files) // 2 :]):
            yield from _together(header, {file: bodies[file] for file in half}, paths, parse)
    else:
        starts, lines = np.cumsum([0, *(body.count(b"\n") for body in bodies.values())]), table.index.to_numpy()
        places = np.searchsorted(starts, lines - 2, "right") - 1
        table.index = pd.Index(np.array(files, np.int64)[places] * origins.ROWS + lines - starts[places])
        yield table


def _name(table: pd.DataFrame) -> str:
    return origins.file_of(table, table.index[0])


def _shared_columns(tables: list[pd.DataFrame], wanted: Callable[[str], bool]) -> list[str]:
    """In the order that most rows have. All files must have each wanted column, but for a few files' remarks."""
    layouts: Counter[tuple[str, ...]] = Counter()
    for table in tables:
        layouts[tuple(table.columns)] += len(table)
    columns = layouts.most_common(1)[0][0]
    usual = next(table for table in tables if tuple(table.columns) == columns)
    for table in tables:
        lacked = [name for name in columns if name not in table and usual[name].notna().any()]
        added = [name for name in table if name not in usual and cells.is_numeric(table[name]) and table[name].count()]
        for verb, names in (("lacks", lacked), ("has", added)):
            if odd := list(filter(wanted, names)):
                raise InputError(
                    f"{_name(table)} {verb} the column {listed(map(repr, odd))}, unlike {_name(usual)}. Give all "
                    "files the same columns, or move that file away; in training, you can --ignore a column."
                )
    return [name for name in columns if all(name in table for table in tables)]


def _agree_on(name: str, tables: list[pd.DataFrame]) -> None:
    """Give a column one type in all tables, and refuse two units."""
    stated = ((one.attrs.get("stated_units", one.attrs["units"]).get(name), one) for one in tables)
    units = {unit: table for unit, table in stated if unit and unit != "N/A"}
    if len(units) > 1:
        found = " but ".join(f"in {unit} in {_name(table)}" for unit, table in list(units.items())[:2])
        raise InputError(f"Column {name!r} is {found}. Give all files one unit.")
    texts = [table for table in tables if not cells.is_numeric(table[name])]
    numbers = sum(table[name].count() for table in tables if cells.is_numeric(table[name]))
    if numbers > sum(table[name].count() for table in texts):
        for table in texts:
            table[name] = cells.numbers(table, table[name])
    elif texts:
        for table in tables:
            table[name] = table[name].astype("string")

"""Text files of delimited values. pandas parses the columns of plain numbers; all others stay text."""

from __future__ import annotations

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import open_bytes
from ..errors import InputError
from . import headers
from .amounts import Trained

DECIMAL = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
PADDED = re.compile(r"0\d+")
COMMON_BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]  # others make a column text, for `cells` to read
LONG = 20_000  # rows; a shorter table is parsed twice in no time


class Source(NamedTuple):
    path: Path
    content: bytes | None = None  # to read in place of the file's

    def open(self) -> IO[bytes]:
        return open_bytes(self.path) if self.content is None else io.BytesIO(self.content)


def read(
    source: Source, text: Collection[str], expected: Collection[str], codes: bool, trained: Mapping[str, Trained]
) -> pd.DataFrame:
    """The attrs have the `separator`, the `header_row`, and the decimal `mark` if the cells tell.

    `codes` keeps whole numbers as text if any of their column has a leading zero.
    """
    with io.TextIOWrapper(source.open(), encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(_without_nuls(file), headers.HEAD_ROWS))
    separator = _separator(lines)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    index, header = headers.find(source.path, rows, expected)
    names = headers.names(source.path, header)
    columns = itertools.zip_longest(names, *(row[: len(names)] for row in rows[index + 1 :]), fillvalue="")
    head = {name: set(map(str.strip, cells)).difference(COMMON_BLANKS) for name, *cells in columns}
    telling = {
        name: [cell for cell in cells if not cell.isdigit() and _tells_mark(cell)] for name, cells in head.items()
    }
    commas = ["," in cell for cells in telling.values() for cell in cells]
    mark = None if not commas else "," if 2 * sum(commas) > len(commas) else "."
    plain = re.compile(rf"[-+]?\d*[{mark or '.'}]?\d+([eE][-+]?\d+)?")
    numeric = {
        name
        for name in names
        if name not in text and ("".join(head[name]).isdigit() or all(map(plain.fullmatch, head[name])))
    }

    def parse(as_text: Collection[str], **options: Any) -> pd.DataFrame:
        with source.open() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are read again
            warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
            try:
                return pd.read_csv(
                    file,
                    sep=separator,
                    encoding="utf-8-sig",
                    names=names,
                    index_col=False,
                    skiprows=index + 1,
                    nrows=headers.MAX_CELLS // len(names) + 1,
                    dtype={name: str for name in names if name in as_text},
                    decimal=mark or ".",
                    keep_default_na=False,
                    na_values=COMMON_BLANKS,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning):
                _check_row_lengths(source, separator, index, header)
                raise

    table = parse(text)
    headers.check_size(source.path, len(table), len(names))
    if table.iloc[:, -1].isna().any():  # pandas pads a short row without a word
        _check_row_lengths(source, separator, index, header)
    numeric &= {name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"}
    others = (name for name in names if name not in numeric and name not in text)
    again = {name for name in others if pd.api.types.infer_dtype(table[name]) != "string"}  # parsed in part
    undecided = {name: table[name].to_numpy() for name in numeric if not telling[name]}
    again |= {name for name, values in undecided.items() if _may_be_grouped(values, separator, mark, trained.get(name))}
    fractional = [name for name in undecided.keys() - again if _has_fractions(undecided[name])]
    if codes:
        whole = undecided.keys() - again - set(fractional)
        again |= {name for name in whole if any(map(PADDED.fullmatch, head[name]))}
        if whole - again and len(table) + index + 1 > len(rows):
            again |= whole.intersection(names[place] for place in _padded_places(source, separator, len(names)))
    if again:
        texts = parse(again, usecols=list(again))
        table = pd.concat([table.drop(columns=texts.columns), texts], axis=1)[names]
    table.index += index + 2
    if not mark and any(_proves_decimals(undecided[name]) for name in fractional):
        mark = "."
    table.attrs.update(separator=separator, mark=mark, header_row=index + 1)
    return table


def _without_nuls(lines: Iterable[str]) -> Iterator[str]:
    """Before Python 3.11, `csv` stops at one."""
    return (line.replace("\0", "") for line in lines)


def _separator(lines: list[str]) -> str:
    def evenness(separator: str) -> tuple[int, bool, int]:
        counts = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        width, rows = counts.most_common(1)[0] if counts else (0, 0)
        return rows, separator != ",", width  # commas that tie with another separator are decimal marks

    from_r = bool(lines) and re.fullmatch(r'("[^"]*" )+"[^"]*"\s*', lines[0])  # what write.table gives
    return " " if from_r else max(",;\t|", key=evenness)


def _tells_mark(cell: str) -> bool:
    """1,5 and 0.125 do; 1,234 and 1.234 could be thousands."""
    return bool(DECIMAL.fullmatch(cell)) and not UNCLEAR.fullmatch(cell)


def _has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((np.abs(values - values.round()) > 0).any())


def _proves_decimals(values: np.ndarray) -> bool:
    """Whether a value could not have come from thousands, as 0.5, 1.2345 and 1234.5 could not."""
    size = np.abs(values[values != values.round()])
    return bool(((size < 1) | (size > 1000) | (np.abs(size * 1000 - (size * 1000).round()) > 1e-6)).any())


def _may_be_grouped(values: np.ndarray, separator: str, mark: str | None, trained: Trained | None) -> bool:
    """Whether what pandas took for decimal marks could be thousands marks, so that the text must tell."""
    if values.dtype.kind != "f" or np.isnan(values).all() or _proves_decimals(values):
        return False
    if len(values) <= LONG or (trained and trained.size and trained.rules_out(values)):
        return True
    whole, fractions = values[(values == values.round()) & (values > 0)], values[values > np.floor(values)]
    if not len(fractions):
        return not np.isnan(values).any()  # blanks turn whole numbers into floats
    # Among decimals, one value in a thousand is whole, and lies among the others.
    return (separator == ";" and not mark) or len(whole) > len(values) / 300 or (whole > fractions.max() + 1).any()


def _padded_places(source: Source, separator: str, width: int) -> set[int]:
    """The places of the columns in which a field starts with a zero and another digit, anywhere in the file."""
    places: set[int] = set()
    with source.open() as file:
        while block := file.read(2**18) + file.readline():
            byte = np.frombuffer(b"\n" + block + b"\n\n", np.uint8)
            edge, digit = (byte == ord(separator)) | (byte <= ord('"')), byte - ord("0") < 10
            starts = np.flatnonzero(edge[:-3] & (byte[1:-2] == ord("0")) & digit[2:-1] & (digit[3:] | edge[3:]))
            if len(starts) and b'"' in block:  # quotes may hide separators
                return set(range(width))
            if len(starts):
                marks, ends = np.flatnonzero(byte == ord(separator)), np.flatnonzero((byte == 10) | (byte == 13))
                line_starts = ends[np.searchsorted(ends, starts, "right") - 1]
                places.update(np.unique(np.searchsorted(marks, starts, "right") - np.searchsorted(marks, line_starts)))
    return places.intersection(range(width))


def _check_row_lengths(source: Source, separator: str, index: int, header: Sequence[str]) -> None:
    needed = max(place for place, name in enumerate(header) if name.strip()) + 1
    with io.TextIOWrapper(source.open(), encoding="utf-8-sig", newline="") as file:
        rows = itertools.islice(
            csv.reader(_without_nuls(file), delimiter=separator, skipinitialspace=True), index + 1, None
        )
        for number, row in enumerate(rows, index + 2):
            if (len(row) < needed or "".join(row[len(header) :]).strip()) and "".join(row).strip():
                raise InputError(
                    f"{source.path}, row {number}: {len(row)} cells, but the header has {needed}. The file is cut off, "
                    "a cell holds an unquoted separator, or this row is a note: mend or remove the row."
                )

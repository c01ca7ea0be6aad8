"""Table files as people save them -> a DataFrame with tidy names, indexed by the file's row numbers."""

from __future__ import annotations

import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from .arrays import open_bytes
from .cells import tidy_column
from .errors import InputError, reading, suggest

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".tab")
ENDINGS = (*TEXT_ENDINGS, *(f"{ending}.gz" for ending in TEXT_ENDINGS), ".xlsx", ".parquet")
MAX_FILE_BYTES = 4 * 2**30
MAX_CELLS = 500_000_000
MAX_COLUMNS = 20_000
HEAD_LINES = 200


def key(name: object) -> str:
    """What a name is matched by: spacing and letter case don't count."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def require(table: pd.DataFrame, name: str, purpose: str) -> pd.Series:
    if key(name) not in table:
        remedy = f"{suggest(name, table.columns)} Or add it."
        raise InputError(f"{table.attrs['path']} has no column {name!r} {purpose}. {remedy}")
    return table[key(name)]


def read(
    path: Path,
    text: Collection[str] = (),
    decimal_comma: bool | None = None,
    may_be_empty: bool = False,
    *,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table. Columns named in `text` stay text; the others become numbers where they all are.

    `decimal_comma` is the convention to assume where the file's own cells don't tell.
    """
    with reading(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 4 GB. Use a part of it.")
        text = {key(name) for name in text}
        if path.suffix.lower() == ".parquet":
            table = _read_parquet(path)
        elif path.suffix.lower() == ".xlsx":
            table = _read_excel(path, text, sheet)
        else:
            table, decimal_comma = _read_text(path, text, decimal_comma)
    untidy = [name for name, dtype in table.dtypes.items() if name in text or dtype.kind not in "iuf"]
    columns = {name: tidy_column(table[name], name in text, decimal_comma) for name in untidy}
    table = pd.concat([table.drop(columns=untidy), pd.DataFrame(columns)], axis=1)[table.columns]
    spare = [name for name in table if name.startswith("unnamed ") and table[name].isna().all()]
    table = table.drop(columns=spare).dropna(how="all")
    if table.empty and not may_be_empty:
        raise InputError(f"{path} has a header but no rows. Add the data, or copy the file again.")
    table.attrs.update(path=str(path), decimal_comma=decimal_comma)
    return table


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"{path} is past the limits of {limits}. Use a part of it.")


def _names(path: Path, header: Sequence[object]) -> list[str]:
    _check_size(path, 1, len(header))
    names = [key(name) or f"unnamed {place + 1}" for place, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{path}: {count} columns are headed {name!r}. Give each its own name in a header row.")
    return names


def _header_index(path: Path, rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The first row that is as wide as the data; narrower ones above it are titles and notes."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
    widths = Counter(places[-1] + 1 for places in filled if places)
    if not widths:
        raise InputError(f"{path} is empty. Add a header row and the data, or copy the file again.")
    width = max(widths, key=lambda width: (widths[width], width))
    wide = [index for index, places in enumerate(filled) if 2 * len(places) > width and places[-1] + 1 >= width]
    for index in wide[:10]:
        if any(key(cell) in expected for cell in rows[index]):
            return index
    if not wide or all(re.fullmatch(r"\s*-?\d+[.,]\d+\s*", rows[wide[0]][place]) for place in filled[wide[0]][:2]):
        raise InputError(f"{path} has no header row. Add a first row that names each column.")
    return wide[0]


def _separator(lines: list[str]) -> str:
    def evenness(separator: str) -> tuple[int, bool, int]:
        counts = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        width, rows = counts.most_common(1)[0] if counts else (0, 0)
        return rows, separator != ",", width  # commas that tie with another separator are decimal marks

    return max(",;\t|", key=evenness)


def _read_text(path: Path, text: Collection[str], assumed: bool | None) -> tuple[pd.DataFrame, bool | None]:
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, HEAD_LINES))
    separator = _separator(lines)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    header = _header_index(path, rows, text)
    names = _names(path, rows[header])
    decimal_comma = _uses_decimal_comma(rows[header + 1 :], separator)
    if decimal_comma is None and not (assumed and separator == ","):
        decimal_comma = assumed
    with open_bytes(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # tidy_column settles mixed columns
        warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
        try:
            table = pd.read_csv(
                file,
                sep=separator,
                encoding="utf-8-sig",
                names=names,
                index_col=False,
                skiprows=header + 1,
                nrows=MAX_CELLS // len(names) + 1,
                dtype={name: str for name in names if name in text},
                decimal="," if decimal_comma else ".",
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            _check_row_lengths(path, separator, header)
            raise
    _check_size(path, len(table), len(names))
    if table.iloc[:, -1].isna().any():  # pandas pads a short row without a word
        _check_row_lengths(path, separator, header)
    table.index += header + 2
    return table, decimal_comma


def _uses_decimal_comma(rows: Sequence[Sequence[str]], separator: str) -> bool | None:
    """True or False where the cells tell; 1,234 and 1.234 alone could be either."""
    cells = [cell.strip() for row in rows for cell in row if "," in cell or "." in cell]
    decimals = [cell for cell in cells if re.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", cell)]
    telling = [cell for cell in decimals if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell)]
    if telling:
        return 2 * sum("," in cell for cell in telling) > len(telling)
    return True if separator == ";" and any("," in cell for cell in decimals) else None


def _check_row_lengths(path: Path, separator: str, header: int) -> None:
    with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", newline="") as file:
        rows = itertools.islice(csv.reader(file, delimiter=separator, skipinitialspace=True), header, None)
        names = next(rows)
        needed = max(place for place, name in enumerate(names) if name.strip()) + 1
        for number, row in enumerate(rows, header + 2):
            if (len(row) < needed or "".join(row[len(names) :]).strip()) and "".join(row).strip():
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells, but the header has {needed}. The file is cut off, "
                    "a cell holds an unquoted separator, or this row is a note: mend or remove the row."
                )


def _read_excel(path: Path, text: Collection[str], sheet: str | None) -> pd.DataFrame:
    """The named sheet, or else the largest: the others tend to be covers and notes."""
    sheets = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
    cells = sheets[sheet] if sheet else max(sheets.values(), key=lambda sheet: sheet.size)
    cells = cells.loc[:, (cells != "").any()]
    head = cells.head(HEAD_LINES).astype(str).to_numpy().tolist()
    header = _header_index(path, head, text)
    table = cells.iloc[header + 1 :].set_axis(_names(path, head[header]), axis=1)
    table.index += 1
    return table


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    _check_size(path, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read().to_pandas(ignore_metadata=True)
    table = table.drop(columns=[name for name in table if name.startswith("__index_level_")])
    table = table.apply(lambda column: column.dt.total_seconds() if column.dtype.kind == "m" else column)
    table.index += 1
    return table.set_axis(_names(path, table.columns), axis=1)

"""Table files as people save them -> a DataFrame with tidy names, indexed by the file's row numbers.

Its attrs hold the `path`, `notes` on how it was read, and the file's conventions.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from .. import notes
from ..encoders import Encoder
from ..errors import InputError, Missing, reading, suggest
from . import amounts, cells, delimited, headers, workbooks
from .cell_errors import Unclear
from .headers import key

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".tab")
ENDINGS = (*TEXT_ENDINGS, *(f"{ending}.gz" for ending in TEXT_ENDINGS), ".xlsx", ".parquet")
MAX_FILE_BYTES = 4 * 2**30
RARELY = 0.02
MARKS: dict[object, str | None] = {True: ",", False: ".", "comma": ",", "point": "."}


def require(table: pd.DataFrame, name: str, purpose: str, option: str | None = None) -> pd.Series:
    """`option` is the one that gave the name, if a caller may do without it."""
    if key(name) not in table:
        remedy = f"{suggest(name, table.columns)} Or add it."
        message = f"{table.attrs['path']} has no column {name!r} {purpose}. {remedy}"
        raise Missing(message, option) if option else InputError(message)
    return table[key(name)]


@dataclass
class Conventions:
    """How the training file was written, so that later files are read as it was."""

    decimal_comma: bool | None = None
    separator: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    often_blank: list[str] = field(default_factory=list)
    format_1: bool = False  # such a model keeps the simpler reading that it was trained with

    @classmethod
    def of(cls, table: pd.DataFrame, names: Iterable[str]) -> Conventions:
        """Those of the named columns."""
        used, attrs = set(names), table.attrs
        units, types = ({name: one for name, one in attrs[kind].items() if name in used} for kind in ("units", "types"))
        blank = [name for name in table.columns[table.count() < (1 - RARELY) * len(table)] if name in used]
        return cls(attrs["decimal_comma"], attrs["separator"], units, types, blank)


class SheetEncoder(Encoder):
    """An encoder whose input is a table file."""

    packages = ("pandas>=2.2", "openpyxl", "pyarrow")
    conventions: Conventions

    def ranges(self) -> dict[str, list[float]]:
        """The usual values of each column of numbers."""
        raise NotImplementedError

    def read(self, path: Path, text: Collection[str], sheet: str | None = None) -> pd.DataFrame:
        """Read a table to predict from, and say how."""
        table = read(path, text, sheet=sheet, encoder=self)
        notes.say(*(f"{path}: {note}" for note in table.attrs["notes"]))
        return table


def read(
    path: Path,
    text: Collection[str] = (),
    *,
    may_be_empty: bool = False,
    sheet: str | None = None,
    encoder: SheetEncoder | None = None,
    types: Mapping[str, str] | None = None,
    codes: bool = False,
    content: bytes | None = None,
) -> pd.DataFrame:
    """Read a table. Columns named in `text` stay text; the others become numbers where they all are.

    A trained model's `encoder` brings its own conventions and units. `types` are those of --column. `codes` keeps
    numbers like 007 as text. `content` is read in place of that of a text file.
    """
    known, ranges = (encoder.conventions, encoder.ranges()) if encoder else (Conventions(), {})
    trained = {key(name): amounts.Trained(low, high, known.units.get(name, "")) for name, (low, high) in ranges.items()}
    types, format_1 = {**known.types, **{key(name): kind for name, kind in (types or {}).items()}}, known.format_1
    text = {*map(key, text), *(name for name, kind in types.items() if not kind.startswith("number"))}
    with reading(path):
        table = _read_cells(
            delimited.Source(path, content), text, {*text, *trained, *types}, sheet, codes, format_1, trained
        )
    attrs, table.attrs = {"path": str(path), "notes": [], "separator": None, "mark": None, **table.attrs}, {}

    # A file with another separator was saved under other settings.
    alike = attrs["separator"] != "," or not known.decimal_comma if format_1 else attrs["separator"] == known.separator
    trained_mark = MARKS.get(known.decimal_comma) if alike else None
    mark, units, columns, untidy = attrs.pop("mark"), {}, {}, {}
    bounds = {}

    def tidy(values: pd.Series) -> pd.Series:
        return cells.trimmed(values if format_1 else cells.visible(values))

    for name, dtype in table.dtypes.items():
        if name in text:
            columns[name] = cells.by_value(table[name], tidy)
        elif dtype.kind not in "iuf" or (name in trained and known.units.get(name)):
            untidy[name] = table[name]
    # Training decides what is a duration: a few rows may all look like times of day.
    durations = {name for name, unit in known.units.items() if unit == "s"}
    durations |= {name for name in untidy if name in types or (not encoder and cells.holds_durations(untidy[name]))}
    amount_names = [
        name for name in untidy if name in trained or name in durations or _are_amounts(untidy[name], codes)
    ]
    mark = mark or (None if format_1 else _mark_shown(untidy[name] for name in amount_names))
    chosen = mark
    for name, column in untidy.items():
        declared = MARKS.get(types.get(name, "").partition(":")[2])
        context = amounts.Context(declared, mark, trained_mark, attrs["separator"], trained.get(name), format_1)
        context.durations = name in durations
        try:
            if name in amount_names:
                columns[name], units[name], own_mark = _to_numbers(column, context)
                attrs["notes"] = attrs["notes"] + [f"Column {name!r}: {note}." for note in context.notes]
                chosen, bounds[name] = chosen or own_mark, context.bounds
        except Unclear as doubt:
            if name in trained or name in types:
                table.attrs = attrs
                raise doubt.error(table, column, cells.REMEDY) from None
        if name not in columns:  # if it must be numbers after all, `cells.numbers` says why it is not
            columns[name] = cells.by_value(column, tidy)

    if columns:
        table = pd.concat([table.drop(columns=list(columns)), pd.DataFrame(columns)], axis=1)[table.columns]
    table = table.drop(columns=[name for name in table if name.startswith("unnamed ") and table[name].isna().all()])
    if len(table.columns) and table.iloc[:, 0].isna().any():
        table = table.dropna(how="all")
    if table.empty and not may_be_empty:
        raise InputError(f"{attrs['path']} has a header but no rows. Add the data, or copy the file again.")
    chosen = chosen or trained_mark
    table.attrs = {
        **attrs,
        "decimal_comma": None if chosen is None else chosen == ",",
        "units": {name: unit for name, unit in units.items() if unit},
        "bounds": {name: ends for name, ends in bounds.items() if ends},
        "types": types,
        "trained": bool(encoder),
    }
    return table


def _read_cells(
    source: delimited.Source,
    text: set[str],
    expected: set[str],
    sheet: str | None,
    codes: bool,
    format_1: bool,
    trained: Mapping[str, amounts.Trained],
) -> pd.DataFrame:
    path = source.path
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of 4 GB. Use a part of it.")
    if path.suffix.lower() == ".xlsx":
        return workbooks.read(path, expected, sheet, as_shown=not format_1)
    if sheet is not None:
        raise Missing(f"{path} is no workbook, so it has no sheet {sheet!r}. Leave out --sheet.", "sheet")
    return (
        _read_parquet(path)
        if path.suffix.lower() == ".parquet"
        else delimited.read(source, text, expected, codes, trained)
    )


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    headers.check_size(path, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read().to_pandas(ignore_metadata=True)
    table = table.drop(columns=[name for name in table if name.startswith("__index_level_")])
    for name, dtype in table.dtypes.items():
        if dtype.kind == "m":
            table[name] = table[name].dt.total_seconds()
        elif dtype.kind not in "iuf":
            decimals = pd.api.types.infer_dtype(table[name]) == "decimal"
            table[name] = table[name].astype(float if decimals else "string")
    table.index += 1
    return table.set_axis(headers.names(path, table.columns), axis=1)


def _are_amounts(column: pd.Series, codes: bool) -> bool:
    return cells.holds_numbers(column) and not (codes and cells.has_leading_zeros(column))


def _mark_shown(columns: Iterable[pd.Series]) -> str | None:
    """The decimal mark of a file, where its first amounts agree on one."""
    heads = (amounts.parsed(column.head(headers.HEAD_ROWS).dropna()) for column in columns)
    marks = {mark for head in heads for mark in amounts.marks_shown(head)}
    return marks.pop() if len(marks) == 1 else None


def _to_numbers(column: pd.Series, context: amounts.Context) -> tuple[pd.Series, str, str | None]:
    numbers, unit, mark = (column, "", None) if cells.is_numeric(column) else cells.to_numbers(column, context)
    if context.trained and not context.fixed:
        numbers = amounts.as_trained(numbers, unit, context.trained, context.notes)
    return numbers, unit, mark

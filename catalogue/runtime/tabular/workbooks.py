"""Excel workbooks: the sheet that is meant, and its cells as they are shown."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from .. import notes
from ..errors import InputError, Missing, listed, suggest
from . import headers
from .quantities import Formatted


def read(path: Path, expected: Collection[str], sheet: str | None, as_shown: bool) -> pd.DataFrame:
    """`as_shown` gives 45 with its unit for a cell that holds 0.45 and shows 45%."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        heads = {one.title: _text(_cells(one, False, headers.HEAD_ROWS)) for one in book.worksheets}
        heads = {title: head for title, head in heads.items() if any(map(any, head))}
        if sheet is not None:
            titles = {headers.key(title): title for title in book.sheetnames}
            if headers.key(sheet) not in titles:
                raise Missing(f"{path} has no sheet {sheet!r}. {suggest(sheet, book.sheetnames)}", "sheet")
            title = titles[headers.key(sheet)]
        else:
            shown = {title: head for title, head in heads.items() if book[title].sheet_state == "visible"}
            title = _choose(path, shown or heads, expected) if heads else book.sheetnames[0]
        cells = _cells(book[title], as_shown)
    others = [repr(other) for other in heads if other != title]
    where = f"{path}, sheet {title!r}" if others else str(path)
    index, header = headers.find(where, _text(cells.head(headers.HEAD_ROWS)), expected)
    table = cells.iloc[index + 1 :].set_axis(headers.names(where, header), axis=1)
    table.index += 1
    if others and sheet is None:  # not among the table's notes, which go into bundles
        notes.say(f"{path}: passed over {listed(others)}. --sheet NAME picks another sheet.")
    table.attrs.update(path=where, notes=[f"Read sheet {title!r}."] if others or sheet is not None else [])
    return table


def _choose(path: Path, heads: dict[str, list[list[str]]], expected: Collection[str]) -> str:
    """The only sheet that can be meant: covers, notes and legends have none of the expected columns."""

    def is_table(head: list[list[str]]) -> bool:
        try:
            index, header = headers.find(path, head, ())
        except InputError:
            return False
        return index + 1 < len(head) and (not expected or any(headers.key(name) in expected for name in header))

    def mentions(head: list[list[str]]) -> bool:
        return any(headers.key(cell) in expected for row in head for cell in row)

    titles = [title for title, head in heads.items() if is_table(head)]
    titles = titles or [title for title, head in heads.items() if mentions(head)] or list(heads)
    if len(titles) > 1:
        raise InputError(f"{path} has data in the sheets {listed(map(repr, titles))}. Name one with --sheet NAME.")
    return titles[0]


def _cells(sheet: Any, as_shown: bool, count: int | None = None) -> pd.DataFrame:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = [[_value(cell, as_shown) for cell in row] for row in itertools.islice(sheet.rows, count)]
    return pd.DataFrame(list(itertools.zip_longest(*rows)), dtype=object).T.dropna(axis=1, how="all")


def _text(cells: pd.DataFrame) -> list[list[str]]:
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in cells.to_numpy().tolist()]


def _value(cell: Any, as_shown: bool) -> object:
    value = cell.value
    if value is None or value == "" or cell.data_type == "e":
        return None
    if cell.data_type != "n":
        return str(value)
    value = int(value) if value == int(value) else value
    unit, factor, digits = _shown(cell.number_format) if as_shown else ("", 1, 0)
    if not unit:
        return f"{value:0{digits}}" if digits and isinstance(value, int) else value
    return Formatted(float(f"{value * factor:.15g}"), unit)


@lru_cache
def _shown(number_format: str) -> tuple[str, int, int]:
    """The unit that a format adds, what it multiplies by, and the digits that it pads a code to."""
    if re.fullmatch("00+", number_format):
        return "", 1, len(number_format)
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return "%", 100, 0
    sign = re.search(r"[%$€£¥₹]", number_format.replace("[$", "["))  # [$€-407] is a euro sign
    return sign[0] if sign else "", 1, 0

"""Which of a table's first rows is its header, and the names in it."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from math import isnan

import numpy as np

from ..errors import InputError
from . import dates, quantities
from .cells import BLANKS

Rows = Sequence[Sequence[str]]
HEAD_ROWS = 200
MAX_CELLS = 500_000_000
MAX_COLUMNS = 20_000
SURVEYED_ROWS, SURVEYED_COLUMNS = 30, 50


def key(name: object) -> str:
    """What a name is matched by: spacing and letter case don't count."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def check_size(path: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"{path} is past the limits of {limits}. Use a part of it.")


def names(path: object, header: Sequence[object]) -> list[str]:
    check_size(path, 1, len(header))
    keys = [key(name) or f"unnamed {place + 1}" for place, name in enumerate(header)]
    for name, count in Counter(keys).items():
        if count > 1:
            raise InputError(f"{path}: {count} columns are headed {name!r}. Give each its own name in a header row.")
    return keys


def find(path: object, rows: Rows, expected: Collection[str]) -> tuple[int, list[str]]:
    """The header's index and cells. It is the first row as wide as the data; narrower ones above it are titles."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
    widths = Counter(places[-1] + 1 for places in filled if places)
    if not widths:
        raise InputError(f"{path} is empty. Add a header row and the data, or copy the file again.")
    width = max(widths, key=lambda width: (widths[width], width))
    wide = [index for index, places in enumerate(filled) if 2 * len(places) > width and places[-1] + 1 >= width]

    def expected_in(index: int) -> set[str]:
        return {key(cell) for cell in rows[index]}.intersection(expected)

    if wide:
        index = next((index for index in wide[:10] if expected_in(index)), wide[0])
        if not _is_data(rows[index], rows[index + 1 :], expected_in(index)):
            above = wide[0] - 1
            if expected_in(index) or above < 0 or not expected_in(above) or len(rows[above]) != width - 1:
                return index, list(rows[index])
        # R writes no field above its row names.
        above, row_names = wide[0] - 1, [rows[index][0] for index in wide]
        if above >= 0 and len(rows[above]) == len(filled[above]) == width - 1 and len(set(row_names)) == len(wide):
            return above, ["", *rows[above]]
    raise InputError(f"{path} has no header row: it starts with values. Add a first row that names each column.")


def _value(cell: str) -> float:
    """NaN unless the cell is a number or a date."""
    quantity = quantities.parse(cell)
    if quantity.unit and not quantities.UNIT.fullmatch(quantity.unit):
        return np.nan
    return 0 if dates.EITHER.match(cell) else quantity.comma if isnan(quantity.point) else quantity.point


def _is_data(row: Sequence[str], below: Rows, expected: set[str]) -> bool:
    """Whether a row looks like those below it. Names may be numbers too: 0, 1, 2, years or wavelengths."""
    places = [place for place, cell in enumerate(row) if cell.strip() not in BLANKS]
    if len(expected) > max(1, len(places) / 2):
        return False
    below = [other for other in below if other != row]  # files that were joined repeat their header
    numbers, alike, places = [], 0, sorted({*places[:SURVEYED_COLUMNS], *places[-2:]})
    for place in places:
        cell = row[place].strip()
        column = [other[place].strip() for other in below if place < len(other) and other[place].strip() not in BLANKS]
        head = column[:SURVEYED_ROWS]
        numeric = sum(not isnan(_value(one)) for one in head) > 0.9 * len(head)
        if numeric and isnan(_value(cell)) or key(cell) in expected and isnan(_value(cell)) and cell not in column:
            return False
        if not isnan(_value(cell)):
            numbers.append(_value(cell))
        alike += numeric or cell in column or (not column and not isnan(_value(cell)))
    steps = np.diff(numbers[:SURVEYED_COLUMNS])
    rises = len(steps) > 0 and (steps > 0).all()
    counts_up = rises and (len(steps) > 7 or ((steps == 1).all() and (numbers[0] == 0 or len(steps) > 1)))
    return alike >= len(places) / 2 and (alike > 1 or bool(numbers)) and not counts_up

"""Which file and row each row of a table came from. A table that joins several files has both in its index."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

ROWS = 2**32  # the index is file * ROWS + row


class Files:
    """A joined table's `attrs["files"]`. pandas copies attrs at every step, which a long list would make slow."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def __deepcopy__(self, memo: object) -> Files:
        return self


def is_joined(table: pd.DataFrame) -> bool:
    return "files" in table.attrs


def file_numbers(table: pd.DataFrame) -> np.ndarray:
    return table.index.to_numpy() // ROWS


def row_numbers(table: pd.DataFrame) -> np.ndarray:
    return table.index.to_numpy() % ROWS


def file_of(table: pd.DataFrame, index: int) -> str:
    return table.attrs["files"].paths[index // ROWS] if is_joined(table) else table.attrs["path"]


def place_of(table: pd.DataFrame, index: int) -> str:
    return f"{file_of(table, index)}, row {index % ROWS}"

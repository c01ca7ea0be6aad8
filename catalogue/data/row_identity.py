"""What tells a table's rows apart, and which rows are one record exported twice."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks
from catalogue.data.identity import Identity

SURVEYED = 5000  # rows that show how varied each column is
CHANCE = 0.01  # that a row equals some unrelated row
MAX_VERSIONS = 10  # of one record, on average
MAX_CELLS = 50_000_000  # to search for a column of versions


class RowHashes:
    """`columns` has a hash for each cell. Neither their order nor that of the rows counts.

    Where parts are `given`, only the training part shows how varied a column is.
    """

    def __init__(self, columns: Mapping[str, np.ndarray], given: np.ndarray | None = None) -> None:
        names = hashing.of_texts(list(columns))
        self.cells = {
            name: hashing.mix(salt, cells) for salt, (name, cells) in zip(names, columns.items(), strict=True)
        }
        self.whole = sum(self.cells.values(), np.zeros(1, np.uint64))
        rows = (
            np.flatnonzero(given == "train") if given is not None and "train" in given else np.arange(len(self.whole))
        )
        some = rows[np.argsort(hashing.mix(self.whole[rows]))[:: 1 + len(rows) // SURVEYED]]
        self._agreement = {name: _log_agreement(cells[some]) for name, cells in self.cells.items()}
        self._total = sum(self._agreement.values())

    def without(self, names: Collection[str]) -> np.ndarray:
        return hashing.mix(self.whole - sum((self.cells[name] for name in names), np.zeros(1, np.uint64)))

    def coincide(self, without: Collection[str] = ()) -> bool:
        """Whether unrelated rows are often equal in all but these columns."""
        return bool(self._total - sum(self._agreement[name] for name in without) > np.log(CHANCE / len(self.whole)))

    def identity(self, ignored: Collection[str] = ()) -> Identity:
        """Rows are copies if they differ only in the `ignored` columns, and in the one other that most often does."""
        contents, count = self.without(ignored), len(self.whole)
        searched = [name for name in self.cells if name not in ignored and count * len(self.cells) <= MAX_CELLS]
        options = ([*ignored, name] for name in searched if not self.coincide([*ignored, name]))
        records = [(len(pd.unique(self.without(names))), names) for names in options]
        distinct, names = min((one for one in records if one[0] * MAX_VERSIONS >= count), default=(count, []))
        marks = Marks.each(self.without(names)) if distinct < len(pd.unique(contents)) else Marks()
        return Identity(contents, marks, coincide=self.coincide(ignored))


def _log_agreement(cells: np.ndarray) -> float:
    """The logarithm of the chance that two rows have the same cell."""
    counts = np.bincount(pd.factorize(cells)[0]).astype(float)
    return float(np.log(max(counts @ (counts - 1), 1) / max(len(cells) * (len(cells) - 1), 1)))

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
FEW_TWINS = 1.0  # up to here, keeping chance twins together does no harm
MAX_VERSIONS = 10  # of one record, on average
MAX_CELLS = 50_000_000  # to search for a column of versions
MAX_EDITS = 4_000_000  # hashes that a run stores, to know a row again after one cell has changed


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

    def twins(self, without: Collection[str] = ()) -> float:
        """How many unrelated rows equal a row in all but these columns, were the columns independent."""
        return len(self.whole) * float(np.exp(self._total - sum(self._agreement[name] for name in without)))

    def identity(self, ignored: Collection[str] = (), texts: Collection[str] = ()) -> Identity:
        """Rows are copies if they differ only in the `ignored` columns, and in the one other that most often does.

        The columns of `texts` may all be spelt anew at once.
        """
        contents, count = self.without(ignored), len(self.whole)
        choices = [[*ignored, name] for name in self.cells if name not in ignored]
        distinct, best, marks = len(pd.unique(contents)), 0, Marks()
        for names in choices if count * len(choices) <= MAX_CELLS else ():
            if (twins := self.twins(names)) < FEW_TWINS:
                left = len(pd.unique(hashes := self.without(names)))
                if distinct - left > max(best, 1.5 * twins * count) and left * MAX_VERSIONS >= count:
                    best, marks = distinct - left, Marks.each(hashes)

        def telling(sets: list[list[str]], every: bool, chance: float) -> Marks:
            kept = [names for names in sets if every or self.twins(names) < chance]
            return Marks.joined(*(Marks.each(self.without(names)) for names in kept))

        def edits(every: bool) -> Marks:
            small = count * len(choices) <= MAX_EDITS * (4 if every else 1)  # the table may have grown since
            return telling([*halves, [*ignored, *texts], *(choices if small else ())], every, CHANCE)

        rest = sorted(self.cells.keys() - set(ignored))
        halves = [[*ignored, *rest[start::2]] for start in (0, 1)]
        return Identity(
            contents,
            marks,
            coincide=self.twins(ignored) > CHANCE,
            edits=edits,
            halves=lambda every: telling(halves, every, CHANCE / 100),
        )


def _log_agreement(cells: np.ndarray) -> float:
    """The logarithm of the chance that two rows have the same cell."""
    counts = np.bincount(pd.factorize(cells)[0]).astype(float)
    return float(np.log(max(counts @ (counts - 1), 1) / max(len(cells) * (len(cells) - 1), 1)))

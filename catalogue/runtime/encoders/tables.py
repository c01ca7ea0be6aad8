"""Table rows -> standardised numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..samples import Rows, Samples, unlabelled
from ..scaling import FLOAT_REACH
from ..tabular import sheets
from ..tabular.column_checks import say_where_unlike
from ..tabular.columns import CYCLES, LIMIT, Column
from . import TimedStep


class Feature(NamedTuple):
    """One input of the model: `(transform(column, parameter) - mean) / scale`."""

    column: int
    transform: str
    parameter: float = 0.0
    mean: float = 0.0
    scale: float = 1.0


@dataclass
class TableEncoder(sheets.SheetEncoder):
    format = "tables"
    limit = LIMIT
    nested = {"columns": Column, "conventions": sheets.Conventions}

    columns: list[Column]
    conventions: sheets.Conventions
    unidentifying: list[str] | None = None  # the columns that a row's hash leaves out

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.type != "number"]

    def ranges(self) -> dict[str, list[float]]:
        return {column.name: column.range or [0, 0] for column in self.columns if column.type == "number"}

    def encode(self, table: pd.DataFrame, check: bool = False) -> np.ndarray:
        """With `check`, values unlike those of training get a note, and a column that has gone blank is refused."""
        parts = []
        for column in self.columns:
            parts.append(column.encode(table))  # categories stay a byte a value until the end
            if check and not column.withheld:
                say_where_unlike(table, column, parts[-1])
        return np.concatenate(parts, 1, dtype=np.float32)

    def load(self, path: Path, sheet: str | None = None) -> tuple[Rows, list[str]]:
        table, prefix = self.read(path, self.text_columns, sheet), f"{path} row "
        names = [prefix + str(row) for row in table.index.tolist()]
        return Rows(x=self.encode(table, check=True), labels=unlabelled(len(table))), names

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        cells, table = self._made_up(count)
        return cells, self.encode(table)

    def features(self) -> Iterator[Feature]:
        """The steps of `encode`, as data from which firmware is generated."""
        for place, column in enumerate(self.columns):
            if column.type == "category":
                yield from (Feature(place, "Equals", index) for index in range(len(column.values)))
                continue
            steps = [("Arcsinh", column.asinh_scale) if column.asinh_scale else ("Plain", 0.0)]
            steps += [(wave, cycle) for wave in ("Sine", "Cosine") for cycle in CYCLES if column.type == "date"]
            yield from (Feature(place, *step, *scaling) for step, *scaling in zip(steps, column.mean, column.scale))
            if column.flag_blanks:
                yield Feature(place, "IsBlank")

    @property
    def needs_doubles(self) -> bool:
        """Whether firmware that computes in floats would lose a date, or a signal on a large offset."""
        fit = (abs(one.mean) <= FLOAT_REACH * one.scale and 1e-30 < one.scale < 1e30 for one in self.features())
        return any(column.type == "date" for column in self.columns) or not all(fit)

    def timed_step(self, sample: Samples) -> TimedStep:
        row = self._made_up(1)[1]
        return "encode a row", lambda: Rows(x=self.encode(row))

    def _made_up(self, count: int) -> tuple[np.ndarray, pd.DataFrame]:
        random = np.random.default_rng(0)
        cells, texts = zip(*(column.example(random.standard_normal(count)) for column in self.columns))
        return np.stack(cells, 1), pd.DataFrame({sheets.key(one.name): text for one, text in zip(self.columns, texts)})


ENCODER = TableEncoder

"""Cells that can't be read, and the message that points at the first of them."""

from __future__ import annotations

import re

import pandas as pd

from ..errors import InputError
from .origins import place_of


class Unclear(Exception):
    """`bad` marks the cells. `problem` may hold {remedy}, and {--column TYPE} for that option with its name."""

    def __init__(self, bad: pd.Series, problem: str) -> None:
        self.bad, self.problem = bad, problem

    def error(self, table: pd.DataFrame, column: pd.Series, remedy: str = "") -> InputError:
        problem = self.problem.replace("{remedy}", remedy)
        return fail(
            table, column, self.bad, re.sub(r"{--column (\S+)}", lambda one: flag(column.name, one[1]), problem)
        )


def flag(name: object, kind: str) -> str:
    """The option that declares a column's type, as it is typed."""
    return f'--column "{name}={kind}"' if re.search(r"\W", str(name)) else f"--column {name}={kind}"


def fail(table: pd.DataFrame, column: pd.Series, bad: pd.Series, problem: str) -> InputError:
    """An error that names the first cell marked in `bad`."""
    row = bad.idxmax()
    cell = "an empty cell" if pd.isna(column[row]) else repr(str(column[row]))
    return InputError(f"{place_of(table, row)}, column {column.name!r}: {cell} {problem}")

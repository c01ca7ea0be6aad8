"""What is to be predicted: as a reader finds it, and as an objective reads it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catalogue.runtime.decoders import Decoder


class LabelColumns(NamedTuple):
    """The cells that hold the labels, a row for each sample."""

    table: pd.DataFrame  # as `sheets.read` gives it
    where: str  # for messages
    continuous: bool | None = None  # whether they are measurements, if the user has said so
    distinct_spellings: tuple[str, ...] = ()  # classes of their own, even where they differ only in letter case
    from_sheet: bool = False  # the last row may then be a footer
    cut_at_dot: bool = False  # they are the start of names such as 2.37.csv, so may have lost their decimals

    @classmethod
    def of(cls, values: ArrayLike | list[str | None], where: str, continuous: bool | None = None) -> LabelColumns:
        """From [samples] or [samples, columns] values."""
        table = pd.DataFrame(values)
        table.columns = ["y"] if table.shape[1] == 1 else [f"y{number + 1}" for number in range(table.shape[1])]
        table.attrs["path"] = where
        return cls(table, where, continuous)


@dataclass(frozen=True)
class Labels:
    """Each objective has a subclass."""

    values: np.ndarray  # what each sample's prediction should be
    names: list[str]  # what each of a model's outputs stands for
    discrete: ClassVar[bool]  # in a recording, a change of label then starts another event

    @property
    def strata(self) -> np.ndarray:
        """Each sample's stratum, or -1 if it has no label. Every part of a split gets its share of each stratum."""
        raise NotImplementedError

    @property
    def stratum_names(self) -> list[str]:
        return self.names

    @cached_property
    def known(self) -> np.ndarray:
        return self.strata >= 0

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: np.ndarray) -> Self:
        return replace(self, values=self.values[indices])

    def hashes(self) -> np.ndarray:
        raise NotImplementedError

    def checksum(self) -> str | None:
        """Of these labels in any order; None if unrelated data may well have the same."""
        return f"{self.hashes()[self.known].sum():016x}"

    def bins(self) -> np.ndarray:
        """A small number for each sample, shared by those with like labels."""
        return self.strata

    def require_variety(self, what: str) -> None:
        """Refuse labels from which nothing can be learned. `what` names these samples."""
        raise NotImplementedError

    def lacking(self) -> list[str]:
        """The names that none of these samples has."""
        return []

    def given_away_by(self, column: pd.Series) -> bool:
        """Whether this column alone tells nearly every label."""
        raise NotImplementedError

    def fit(self) -> Decoder:
        """The decoder of a model that is trained on these labels."""
        raise NotImplementedError

    def matched(self, decoder: Any, where: str) -> np.ndarray:
        """The values, for the model that has this decoder."""
        raise NotImplementedError


def natural(name: str) -> tuple[float, list[str]]:
    """A key that sorts -1 before 1, and 2 before 10."""
    value = float(name) if re.fullmatch(r"[-+]?\d+(\.\d+)?", name) else np.inf
    return value, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]

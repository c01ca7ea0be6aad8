"""Labels as people write them -> class names and indices."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.labels import LabelColumns, Labels, natural
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.notes import say
from catalogue.runtime.tabular import cells

MAX_CLASSES = 1000


class ClassLabels(Labels):
    """The values are indices into `names`, and -1 for a blank."""

    discrete = True

    @property
    def strata(self) -> np.ndarray:
        return self.values

    def hashes(self) -> np.ndarray:
        return hashing.of_texts([name.casefold() for name in self.names])[self.values]

    def checksum(self) -> str | None:
        """By the sizes of the classes, since those may have been renamed."""
        sizes = np.bincount(self.values[self.known])
        return f"{hashing.mix(np.arange(len(sizes)), sizes).sum():016x}" if np.ptp(sizes) else None

    def require_variety(self, what: str) -> None:
        if len(present := np.flatnonzero(np.bincount(self.values[self.known]))) == 1:
            raise InputError(f"{what} has only one class, {self.names[present[0]]!r}. Add samples of another.")

    def lacking(self) -> list[str]:
        return missing_classes(self.names, self.values)

    def given_away_by(self, column: pd.Series) -> bool:
        labels = self.values
        if cells.is_numeric(column):
            ordered = labels[np.argsort(column.to_numpy(np.float64, na_value=np.nan), kind="stable")]
            if column.nunique() > len(column) / 5:  # sorted by the column, each class is one block
                return bool(np.count_nonzero(np.diff(ordered)) < len(np.unique(labels)))
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        if codes.max() >= len(column) / 5:
            return False
        counts = pd.Series(codes.astype(np.int64) * (labels.max() + 1) + labels).value_counts()
        errors = len(labels) - counts.groupby(counts.index // (labels.max() + 1)).max().sum()
        return bool(errors <= 0.02 * (len(labels) - np.bincount(labels).max()))

    def fit(self) -> ClassDecoder:
        return ClassDecoder(self.names, np.bincount(self.values, minlength=len(self.names)).tolist())

    def matched(self, decoder: Any, where: str) -> np.ndarray:
        places = match_classes(self.names, decoder.names)
        if unknown := [name for name, place in zip(self.names, places, strict=True) if place < 0]:
            raise InputError(f"{where} has classes that the model lacks: {listed(unknown)}. Use matching data.")
        return places[self.values]


def missing_classes(classes: list[str], labels: np.ndarray) -> list[str]:
    return [classes[label] for label in np.setdiff1d(np.arange(len(classes)), labels)]


def read_classes(columns: LabelColumns, chosen: bool = False) -> ClassLabels:
    """The classes are named by their commonest spellings."""
    table, where = columns.table, columns.where
    if table.shape[1] > 1:
        raise InputError(f"{where} has {table.shape[1]} labels for each sample. Give one, or only numbers.")
    codes, distinct = pd.factorize(table.iloc[:, 0])
    spellings = pd.Series(distinct).astype("string").str.strip().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    keys = cells.categories(spellings)
    sizes = pd.Series(np.bincount(codes[codes >= 0], minlength=len(keys))).groupby(spellings).transform("sum")
    keys = keys.mask(
        spellings.isin(columns.distinct_spellings) | _are_letters(spellings, keys, sizes), keys + " " + spellings
    )
    count, labelled = keys.nunique(), int((codes >= 0).sum())
    if not count:
        raise InputError(f"{where} has no labels. Add samples of at least two classes.")
    if count > MAX_CLASSES or (count > 20 and count > labelled / 2):
        raise InputError(
            f"{where} has {count:,} classes in {labelled:,} samples. The limit is {MAX_CLASSES:,}, "
            "with a few samples each: merge classes, or use another label."
        )
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    names = spellings.iloc[commonest].groupby(keys.iloc[commonest]).first()
    for key, alike in spellings.groupby(keys):
        if len(others := sorted(set(alike) - {names[key]})):
            say(f"{where}: {listed(map(repr, others))} counts as class {names[key]!r}.")
    order = sorted(names.index, key=lambda key: (natural(names[key]), key))
    indices = np.append(pd.Index(order).get_indexer(keys), -1)[codes]
    labels = ClassLabels(indices.astype(np.int32), names[order].tolist())
    numbers = pd.to_numeric(names, errors="coerce").astype(float)
    numbered = numbers.min() in (0, 1) and numbers.max() - numbers.min() == count - 1
    if count > 10 and numbers.notna().all() and not (numbered or chosen) and columns.continuous is None:
        say(f"{where}: its {count} different numbers are taken as classes. If they are amounts, add --task regress.")
    if columns.from_sheet:
        _check_last_row(labels, table)
    return labels


def _check_last_row(labels: ClassLabels, table: pd.DataFrame) -> None:
    """A class that only the last row has is the end of a cut-off file, or a footer."""
    if labels.values[-1] < 0 or (labels.values == labels.values[-1]).sum() > 1:
        return
    last = labels.names[labels.values[-1]].casefold()
    others = [name.casefold() for name in labels.names if name.casefold() != last]
    if last in ("total", "totals", "sum") or (not last.isdigit() and any(name.startswith(last) for name in others)):
        bad = pd.Series(True, table.index[-1:])
        raise cells.fail(table, table.iloc[:, 0], bad, "looks cut off, or like a footer. Mend or remove the row.")


def match_classes(names: list[str], known: list[str]) -> np.ndarray:
    """The place of each name among the known ones, or -1. An exact match goes before another spelling."""
    loose = dict(zip(cells.categories(pd.Series(known)), range(len(known)), strict=True))
    exact, keys = {name: place for place, name in enumerate(known)}, cells.categories(pd.Series(names))
    return np.array([exact.get(name, loose.get(key, -1)) for name, key in zip(names, keys, strict=True)], np.int32)


def _are_letters(spellings: pd.Series, keys: pd.Series, sizes: pd.Series) -> bool:
    """Whether the classes are an alphabet with both cases, and not a Y and a y typed for the same answer."""
    single = spellings.str.len().eq(1).all() and not (keys.nunique() == 2 and set(keys) <= set("yntfmwj"))
    return bool(single and (sizes >= sizes.groupby(keys).transform("max") / 4).all())

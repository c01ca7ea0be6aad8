"""Labels as people write them -> class names and indices."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from catalogue.runtime import cells
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.notes import say

MAX_CLASSES = 1000


def natural(name: str) -> tuple[float, list[str]]:
    """Sorts -1 before 1, and 2 before 10."""
    value = float(name) if re.fullmatch(r"[-+]?\d+(\.\d+)?", name) else np.inf
    return value, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def index_labels(
    values: Iterable[object], where: str, named: bool = False, distinct_spellings: Iterable[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Each value's class index (-1 for a blank), and the classes under their commonest spellings.

    `named` says that the user has set the values up as classes, so that they are never taken for measurements.
    `distinct_spellings` are classes of their own, even where they differ only in letter case.
    """
    codes, distinct = pd.factorize(values if isinstance(values, pd.Series | np.ndarray) else pd.Series(list(values)))
    spellings = pd.Series(distinct).astype("string").str.strip().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    keys = cells.categories(spellings)
    sizes = pd.Series(np.bincount(codes[codes >= 0], minlength=len(keys))).groupby(spellings).transform("sum")
    keys = keys.mask(
        spellings.isin(list(distinct_spellings)) | _are_letters(spellings, keys, sizes), keys + " " + spellings
    )
    count, labelled = keys.nunique(), int((codes >= 0).sum())
    numeric = keys.str.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?").all()
    fractional = keys.str.contains("[.,]").any()
    if numeric and not named and count > 10 and (count > labelled / 4 or (fractional and count > 20)):
        raise InputError(
            f"{where} looks continuous: {count:,} different numbers in {labelled:,} samples. "
            "Models here choose among classes: group the values into a few ranges, or use another label."
        )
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
    return indices.astype(np.int32), names[order].tolist()


def match_classes(names: list[str], known: list[str]) -> np.ndarray:
    """The place of each name among the known ones, or -1. An exact match goes before another spelling."""
    loose = dict(zip(cells.categories(pd.Series(known)), range(len(known)), strict=True))
    exact, keys = {name: place for place, name in enumerate(known)}, cells.categories(pd.Series(names))
    return np.array([exact.get(name, loose.get(key, -1)) for name, key in zip(names, keys, strict=True)], np.int32)


def _are_letters(spellings: pd.Series, keys: pd.Series, sizes: pd.Series) -> bool:
    """Whether the classes are an alphabet with both cases, and not a Y and a y typed for the same answer."""
    single = spellings.str.len().eq(1).all() and not (keys.nunique() == 2 and set(keys) <= set("yntfmwj"))
    return bool(single and (sizes >= sizes.groupby(keys).transform("max") / 4).all())

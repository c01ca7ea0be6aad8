"""Training, validation and test samples. A sample's part follows from its hash: no seed or row order changes it."""

from __future__ import annotations

import re
from itertools import islice

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks
from catalogue.data.folds import folds
from catalogue.data.identity import Units, copies_of, units_of
from catalogue.data.labels import natural
from catalogue.data.options import VAL_FOLDS, DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.tabular import cells
from catalogue.runtime.tabular.headers import key

PARTS = ("train", "val", "test")
SPELLINGS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)
TEST_FOLDS, MAX_FOLDS = 5, 100
MAX_VAL, MAX_TEST = 5000, 20_000  # more would tell little, and a run stores them


def given_in(table: pd.DataFrame, options: DataOptions, notes: list[str]) -> tuple[np.ndarray | None, bool]:
    """Each row's part by a `split` column, or by a `fold` column under --fold; and whether it was the latter."""
    free = set(table.columns) - set(map(key, (*options.ignore, *options.label)))
    given = _named_parts(table) if "split" in free else None
    if "fold" not in free or (named := _named_folds(table["fold"])) is None:
        return given, False
    names = sorted(named.dropna().unique(), key=natural)
    counted = names in ([str(number + first) for number in range(len(names))] for first in (0, 1))
    number, count = options.folds() or (0, 0)
    if not (count == len(names) or (counted and 0 < count < len(names))):
        if counted or count:
            remedy = f"To test on one of its folds, give --fold K/{len(names)}."
            notes.append(f"Column 'fold' has {len(names)} values, and does not decide the split. {remedy}")
        return given, False
    tested = names[number - 1 :: count]
    notes.append(f"Fold {number} of {count} is where column 'fold' has {listed(tested)}.")
    parts = np.where(named.isin(tested), "test", "train")
    if given is not None:  # a test part that is in no fold stays out of all of them
        parts[named.isna().to_numpy() & (given == "test")] = ""
    return parts, True


def _named_folds(column: pd.Series) -> pd.Series | None:
    """NA for a row in no fold, which scikit-learn writes as -1. None if the column holds measurements."""
    if not 1 < column.nunique() <= MAX_FOLDS:
        return None
    folds = cells.by_value(
        column, lambda values: cells.categories(values).str.replace(r"^fold[ _-]?0*(?=\d)", "", regex=True)
    )
    return (
        None
        if any(re.search(r"\d[.,]\d", name) for name in folds.dropna().unique())
        else folds.mask(folds.isin(["-1"]))
    )


def _named_parts(table: pd.DataFrame) -> np.ndarray | None:
    """A blank cell gives an empty name."""
    if table["split"].isna().all():
        return None
    parts = cells.categories(table["split"]).map(SPELLINGS)
    unknown = parts.isna() & table["split"].notna()
    if unknown.any():
        raise cells.fail(table, table["split"], unknown, "is not train, val or test. Correct it, or --ignore split.")
    return parts.fillna("").to_numpy(str)


def given_parts(raw: RawData, options: DataOptions) -> Parts:
    """The labelled samples in the parts that they came in; `train` where they came in none."""
    given = np.full(len(raw.labels), "train") if raw.given is None else raw.given
    if not (given == "train").any():
        given = np.where(given == "", "train", given)
    if options.fold and not raw.folded and (given == "test").any():
        given = np.where(given == "", "", "train")
    return {part: np.flatnonzero((given == part) & raw.labels.known) for part in PARTS}


def split(raw: RawData, options: DataOptions, notes: list[str]) -> tuple[Parts, Units]:
    """Indices for each part, and the units that were kept whole. Parts that the data lacks come out of `train`."""
    labels, parts = raw.labels.strata, given_parts(raw, options)
    raw.labels.require_variety(str(options.data))
    if not len(parts["train"]):
        has = " and ".join(part for part in PARTS if len(parts[part]))
        raise InputError(
            f"{options.data} has only a {has} part, and nothing to train on. Add a train part. Or to have these "
            "samples split, name their own folder; in a table, --ignore split."
        )
    notes += _about_given(raw, options, parts)
    in_pool = np.full_like(labels, -1)  # so that the user's test labels have no say in the rest
    in_pool[parts["train"]] = labels[parts["train"]]
    units = units_of(raw.identity, in_pool)
    if units.recurring:
        notes.append(f"{units.recurring:,} samples have values that recur so often that every part gets some.")

    for part in ("test", "val"):
        if not len(parts[part]):
            pool = parts["train"]
            held = _held_out(part, units.ranks[pool], labels[pool], options)
            parts[part] = pool[held]
            parts["train"] = _without_copies(pool[~held], parts[part], part, units, labels, notes)
    raw.labels.take(parts["train"]).require_variety(f"The training part of {options.data}")
    for part in ("train", "val"):
        if missing := raw.labels.take(parts[part]).lacking():
            notes.append(f"No {part} samples of {listed(missing)}: add more samples, or groups, of each.")
    return parts, units


def _about_given(raw: RawData, options: DataOptions, parts: Parts) -> list[str]:
    notes, identity, count = [], raw.identity, len(raw.labels)
    if unused := int(raw.labels.known.sum()) - sum(map(len, parts.values())):
        notes.append(f"{unused:,} labelled samples have a blank split, so their labels are not used.")
    if options.fold and not raw.folded and raw.given is not None and (raw.given == "test").any():
        notes.append("--fold replaces the split that came with the data.")
    held = np.concatenate([parts["val"], parts["test"]])
    if not len(held):
        return notes
    exact = copies_of(Marks.each(identity.contents), parts["train"], count)
    related = {"exact copies of": exact, "near-copies of": copies_of(identity.marks, parts["train"], count) & ~exact}
    if identity.groups is not None and identity.lasting:
        related["in the same group as"] = copies_of(Marks.each(identity.groups), parts["train"], count)
    for what, mask in related.items():
        if shared := mask[held].sum():
            notes.append(f"Your split is kept, but {shared:,} held-out samples are {what} training samples.")
    return notes


def _held_out(part: str, ranks: np.ndarray, labels: np.ndarray, options: DataOptions) -> np.ndarray:
    """A mask of the samples that become this part."""
    distinct = len(hashing.distinct(ranks))
    most = min(distinct, np.bincount(labels).max(initial=0))
    if part == "test" and (fold := options.folds()):
        masks = list(islice(folds(ranks, labels, fold[1], cover=False), fold[0]))[-1:] if fold[1] <= most else []
    else:
        fewest, largest, number = (
            (TEST_FOLDS, MAX_TEST, 1) if part == "test" else (VAL_FOLDS, MAX_VAL, options.val_fold)
        )
        count = min(max(fewest, round(len(labels) / largest)), most)
        masks = [
            _leaving_every_stratum(mask, ranks, labels) for mask in islice(folds(ranks, labels, count, True), number)
        ]
    if masks := [mask for mask in masks if mask.any()]:
        return masks[(options.val_fold - 1) % len(masks)]
    raise InputError(
        f"{options.data}: {distinct} distinct samples or groups are too few to split into training, validation and "
        f"test parts{' for --fold ' + options.fold if options.fold else ''}. Add more, of each label."
    )


def _leaving_every_stratum(held: np.ndarray, ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return held & ~np.isin(ranks, ranks[~np.isin(labels, labels[~held])])


def _without_copies(
    rest: np.ndarray, held: np.ndarray, part: str, units: Units, labels: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Copies can still straddle the cut where groups share them, or where their chain is too long for one side."""
    leaked = copies_of(units.marks, held, len(labels))[rest]
    if leaked.mean() > 0.5:
        notes.append(
            f"Most training samples overlap or repeat {part} samples, which flatters that score. Add separate "
            "recordings, or give a split of your own."
        )
        return rest
    if leaked.any():
        notes.append(f"Left out {leaked.sum():,} training samples that are copies of {part} samples.")
    return rest[~leaked]

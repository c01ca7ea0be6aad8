"""Training, validation and test samples. The split is stratified and fixed: no --seed changes it."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from catalogue.data.options import VAL_FOLDS, DataOptions
from catalogue.runtime import cells
from catalogue.runtime.errors import InputError, listed

PARTS = ("train", "val", "test")
SPELLINGS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "val"
)
TEST_FOLDS = 5
MAX_VAL, MAX_TEST = 5000, 20_000  # more would tell little, and a run stores them
MIN_PATTERN = 10
FEW_GROUPS = 500  # up to here, groups are balanced by their contents, which is slow


def duplicates(rows: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each row, shared by exact copies."""
    digests = [hashlib.sha1(row.tobytes(), usedforsecurity=False).digest() for row in rows]
    return pd.factorize(np.array(digests, object))[0]


def given_in(table: pd.DataFrame) -> np.ndarray | None:
    """The parts named by a table's `split` column, if it has one; "" where blank."""
    if "split" not in table or table["split"].isna().all():
        return None
    parts = cells.categories(table["split"]).map(SPELLINGS)
    unknown = parts.isna() & table["split"].notna()
    if unknown.any():
        raise cells.fail(table, table["split"], unknown, "is not train, val or test. Correct it, or --ignore split.")
    return parts.fillna("").to_numpy(str)


def split(
    labels: np.ndarray,
    classes: list[str],
    options: DataOptions,
    notes: list[str],
    *,
    groups: np.ndarray | None = None,
    copies: np.ndarray | None = None,
    given: np.ndarray | None = None,
    trained: bool = False,
) -> dict[str, np.ndarray]:
    """Indices for each part. Unlabelled samples are in none.

    Args:
        groups: Samples that share a number stay in one part.
        copies: The same for exact duplicates.
        given: Each sample's part, where the user chose. Parts that are missing come out of `train`.
        trained: The model exists already, so that a test part is all it needs.
    """
    fold = options.folds()
    if given is None:
        given = np.full(len(labels), "train")
    elif not (given == "train").any():
        given = np.where(given == "", "train", given)
    parts = {part: np.flatnonzero((given == part) & (labels >= 0)) for part in PARTS}
    if unused := int(((given == "") & (labels >= 0)).sum()):
        notes.append(f"{unused:,} labelled samples have a blank split, so their labels are not used.")
    for what, numbers in (("exact copies of", copies), ("in the same group as", groups)):
        held_out = np.concatenate([parts["val"], parts["test"]])
        if numbers is not None and (shared := np.isin(numbers[held_out], numbers[parts["train"]]).sum()):
            notes.append(f"Your split is kept, but {shared:,} held-out samples are {what} training samples.")
    if fold and len(parts["test"]):
        notes.append("--fold replaces the split that came with the data.")
        parts = {
            "train": np.sort(np.concatenate(list(parts.values()))),
            "val": np.arange(0),
            "test": np.arange(0),
        }

    if trained and len(parts["test"]):
        return parts

    def cut(part: str, folds: int, **which: Any) -> None:
        pool = parts["train"]
        same = _true_copies(copies, labels, pool, notes)
        rest, parts[part] = _hold_out(pool, labels, same if groups is None else groups, options, folds, **which)
        leaked = np.isin(same[rest], same[parts[part]])  # only across groups
        parts["train"] = rest[~leaked]
        if leaked.any():
            notes.append(f"Left out {leaked.sum():,} training samples that are exact copies of {part} samples.")

    if not len(parts["test"]):
        cut("test", max(TEST_FOLDS, round(len(parts["train"]) / MAX_TEST)), fold=fold)
    if not len(parts["val"]):
        cut("val", max(VAL_FOLDS, round(len(parts["train"]) / MAX_VAL)), rank=options.val_fold)
    if len(np.unique(labels[parts["train"]])) < 2:
        raise InputError(f"{options.data}: the training part has fewer than two classes. Add samples or groups.")
    for part in ("train", "test"):
        if missing := [classes[label] for label in np.setdiff1d(np.arange(len(classes)), labels[parts[part]])]:
            notes.append(f"No {part} samples of {listed(missing)}: add more samples, or groups, of each.")
    return parts


def _true_copies(copies: np.ndarray | None, labels: np.ndarray, pool: np.ndarray, notes: list[str]) -> np.ndarray:
    """A pattern that makes up a fifth of its class is no accident: held out whole, it could not be learned."""
    own = np.arange(len(labels))
    if copies is None or not len(pool):
        return own
    sizes = np.bincount(copies[pool], minlength=copies.max() + 1)[copies]
    class_sizes = np.zeros(len(sizes), int)
    np.maximum.at(class_sizes, copies[pool], np.bincount(labels[pool])[labels[pool]])
    common = sizes > np.maximum(MIN_PATTERN, class_sizes[copies] / TEST_FOLDS)
    if common.any() and not any("recur" in note for note in notes):
        notes.append(f"{common[pool].sum():,} samples have values that recur so often that every part gets some.")
    return np.where(common, copies.max() + 1 + own, copies)


def _hold_out(
    indices: np.ndarray,
    labels: np.ndarray,
    units: np.ndarray,
    options: DataOptions,
    folds: int,
    fold: tuple[int, int] | None = None,
    rank: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """(the rest, one fold): the fold asked for, or else by `rank`; those that take no class away whole come first."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    y = labels[indices]
    _, first, unit = np.unique(units[indices], return_index=True, return_inverse=True)
    grouped = len(first) <= FEW_GROUPS and len(first) < len(indices)
    most = min(len(first), np.bincount(y if grouped else y[first]).max(initial=0))
    folds = fold[1] if fold else min(folds, most)
    if not 2 <= folds <= most:
        raise InputError(
            f"{options.data}: {len(first)} distinct samples or groups are too few to split into training, "
            f"validation and test parts{f' over {folds} folds' if fold else ''}. Add more."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about rare classes, which get a note of ours
        if grouped:
            cuts = StratifiedGroupKFold(folds, shuffle=True, random_state=0).split(y, y, unit)
        else:
            cuts = StratifiedKFold(folds, shuffle=True, random_state=0).split(first, y[first])
        masks = (np.isin(np.arange(len(y)) if grouped else unit, held) for _, held in cuts)
        held = next(islice(masks, fold[0] - 1, None)) if fold else _ranked(masks, y, rank)
    if not held.any():
        raise InputError(f"{options.data}: fold {options.fold} is empty, as the groups are too few. Use fewer folds.")
    return indices[~held], indices[held]


def _ranked(masks: Iterable[np.ndarray], y: np.ndarray, rank: int) -> np.ndarray:
    """The fold of this rank by the classes that it leaves and holds. Large data has too many folds to look at all."""
    counts, best = np.bincount(y), []
    ideal = (np.count_nonzero(counts), np.count_nonzero(counts > 1))
    for mask in filter(np.any, masks):
        held = np.bincount(y[mask], minlength=len(counts))
        best.append(((np.count_nonzero(counts - held), np.count_nonzero(held)), mask))
        best = sorted(best, key=lambda pair: pair[0], reverse=True)[:rank]
        if len(best) == rank and best[-1][0] == ideal:
            break
    return best[(rank - 1) % len(best)][1]

"""What tells samples apart, wherever they stand in a file, and which of them must stay on one side of a split."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks, components

MIN_PATTERN = 10  # fewer equal samples are always copies
PATTERN_SHARE = 0.2  # of a class; held out whole, a value this common could not be learned
CHAIN_SHARE = 0.4  # of a class; with a chain of near-copies this long on one side, a part would lack the class


@dataclass(frozen=True)
class Identity:
    """Hashes of a data set's samples.

    Attributes:
        contents: One for each sample; exact copies share it.
        marks: Those that near-copies share.
        groups: That of each sample's person, recording or node, where those are split whole.
        merge_groups: Groups that share a near-copy are one, as when a recording was saved twice.
        lasting: Adding or removing other samples changes no sample's group.
        coincide: The values are so few that different things often give equal samples.
        edits: Gives the marks that a sample keeps when one of its values is corrected; with True, also those that
            unrelated samples may share.
        halves: The same for just two marks, one of which outlasts any one correction.
    """

    contents: np.ndarray
    marks: Marks = Marks()
    groups: np.ndarray | None = None
    merge_groups: bool = False
    lasting: bool = True
    coincide: bool = False
    edits: Callable[[bool], Marks] = lambda _: Marks()
    halves: Callable[[bool], Marks] = lambda _: Marks()


class Units(NamedTuple):
    """The sets of samples that a split takes whole."""

    keys: np.ndarray  # each sample's own place in the order of splitting
    ranks: np.ndarray  # the lowest key in its unit
    marks: Marks  # of copies, exact or near
    recurring: int  # samples whose values are too common to count as copies


def units_of(identity: Identity, labels: np.ndarray) -> Units:
    """Samples with a label of -1 take no part."""
    count, used = len(labels), labels >= 0
    class_sizes = np.bincount(labels + 1)[labels + 1]

    def is_pattern(marks: Marks) -> np.ndarray:
        codes = pd.factorize(marks.hashes)[0]
        largest_class = pd.Series(class_sizes[marks.owners] * used[marks.owners]).groupby(codes).transform("max")
        sizes = np.bincount(codes, used[marks.owners])[codes]
        return used[marks.owners] & (sizes > np.maximum(MIN_PATTERN, PATTERN_SHARE * largest_class.to_numpy()))

    contents = identity.contents.copy()
    if (common := is_pattern(Marks.each(contents))).any():
        order = np.flatnonzero(common)[np.argsort(labels[common], kind="stable")]
        contents[order] = hashing.numbered(contents[order])
    near = identity.marks.where(used[identity.marks.owners] & ~common[identity.marks.owners])
    shared = near.shared()
    near = near.where(~pd.Series(near.hashes).isin(shared.hashes[is_pattern(shared)]).to_numpy())

    keys = ranks = contents if identity.groups is None else identity.groups
    if len(shared.hashes) and (identity.groups is None or identity.merge_groups):
        chains = components(Marks.joined(near, Marks.each(keys).where(used)), count)
        members = pd.DataFrame({"key": keys, "class_size": class_sizes}).groupby(chains)
        too_long = (members["key"].transform("nunique") > MIN_PATTERN) & (
            members["key"].transform("size") > CHAIN_SHARE * members["class_size"].transform("max")
        )
        ranks = np.where(too_long, keys, members["key"].transform("min"))
    return Units(keys, ranks, Marks.joined(Marks.each(contents), near), int(common.sum()))


def touching(marks: Marks, hashes: np.ndarray, count: int) -> np.ndarray:
    """Whether each of `count` samples has a mark among `hashes`."""
    return np.bincount(marks.owners[pd.Series(marks.hashes).isin(hashes).to_numpy()], minlength=count) > 0


def copies_of(marks: Marks, indices: np.ndarray, count: int) -> np.ndarray:
    """Whether each of `count` samples shares a mark with one of those at `indices`."""
    marks = marks.shared()
    return touching(marks, marks.hashes[np.isin(marks.owners, indices)], count)

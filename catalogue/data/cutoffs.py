"""What a bundle knows of its split: enough to avoid the training samples in grown data, and nothing of any one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from catalogue.data import hashing
from catalogue.data.copies import Marks
from catalogue.data.identity import Units
from catalogue.data.raw import Parts, RawData

MAX_RANGES = 16
LANDMARKS = 64
REACH = 16  # a landmark is found with up to this many new samples between its two
DIGITS = 11  # of a landmark, for its samples; two more check their groups


@dataclass(frozen=True)
class Cutoffs:
    """A split in a few numbers.

    Attributes:
        ranges: Stretches of the hashes, as fractions from 0 to 1, in which no sample trained or validated.
        digest: Of all the samples, labels and groups, in any order.
        labels: Of the labels alone, where other data would hardly have the same.
        landmarks: Checksums of pairs of training samples. Only someone who has both samples can match one.
        half_landmarks: The same for halves of a table's rows, which show rows that were edited.
        fold: That of --fold.
        grouped: Whether --group or --group-by-name was given.
        repeats: The chance that a new sample equals a training sample, where values are few; else 0.
        samples: How many trained.
    """

    ranges: list[list[float]]
    digest: str
    labels: str | None
    landmarks: list[str]
    half_landmarks: list[str]
    fold: str | None
    grouped: bool
    repeats: float
    samples: int

    @classmethod
    def of(cls, raw: RawData, parts: Parts, units: Units, own_test: bool) -> Cutoffs:
        """`own_test` says that the user chose the test part, which no range of hashes then describes."""
        seen = np.concatenate([parts["train"], parts["val"]])
        ranges = (
            [] if own_test or not raw.identity.lasting else _free_ranges(units.keys[seen], units.keys[parts["test"]])
        )
        whole, halves = (_landmarks(*_in_order(raw, parts["train"], one)) for one in (None, raw.identity.halves(False)))
        # As Good and Turing showed, that chance is the share of samples that occur more than once.
        repeats = pd.Series(raw.identity.contents[seen]).duplicated(keep=False).mean() if raw.identity.coincide else 0
        about = raw.options.fold, raw.options.grouped, round(float(repeats), 3), len(parts["train"])
        return cls(ranges, digest(raw), raw.labels.checksum(), whole, halves, *about)

    def cover(self, keys: np.ndarray) -> np.ndarray:
        """Whether each key lies in one of the ranges."""
        return np.searchsorted(np.ravel(self.ranges), (keys >> np.uint64(11)) / 2**53, "right") % 2 == 1

    def chance_landmarks(self, count: int) -> float:
        """The most landmarks that so many new samples will match by chance."""
        met = min(1.0, self.repeats * max(1, count / self.samples))
        expected = len(self.landmarks) * met**2
        return 2 * expected + 4 * expected**0.5

    def recognise(self, raw: RawData, indices: np.ndarray) -> tuple[int, int]:
        """How many landmarks are among these samples, and how many of those have moved to other groups."""
        return _find(self.landmarks, *_in_order(raw, indices))

    def edited(self, raw: RawData, indices: np.ndarray) -> bool:
        """Whether training rows are there with other values in some columns. One such sign may be chance."""
        return _find(self.half_landmarks, *_in_order(raw, indices, raw.identity.halves(True)))[1] > 1


def digest(raw: RawData) -> str:
    identity, labelled = raw.identity, raw.labels.known
    facts = [identity.contents, raw.labels.hashes()]
    facts += [] if identity.groups is None else [identity.groups]
    facts += [] if raw.given is None else [raw.given == part for part in ("train", "val", "test")]
    return f"{hashing.mix(*facts)[labelled].sum():016x}"


def _in_order(raw: RawData, indices: np.ndarray, marks: Marks | None = None) -> tuple[np.ndarray, np.ndarray]:
    """These samples' distinct contents, sorted, each with its group; or their marks, each with its contents."""
    contents, groups = raw.identity.contents, raw.identity.groups
    if marks is None:
        hashes, checks = contents[indices], (contents if groups is None else groups)[indices]
    else:
        hashes, owners = marks.where(np.isin(marks.owners, indices))
        checks = contents[owners]
    order = np.lexsort((checks, hashes))
    hashes, first = np.unique(hashes[order], return_index=True)
    return hashes, checks[order][first]


def _landmarks(hashes: np.ndarray, checks: np.ndarray) -> list[str]:
    pairs = _pairs(hashes, checks, 1)[::2]
    return [f"{pair:0{DIGITS + 2}x}" for pair in pairs[:: 1 + len(pairs) // LANDMARKS]]


def _find(landmarks: list[str], hashes: np.ndarray, checks: np.ndarray) -> tuple[int, int]:
    """How many are there, and how many of those have other checks."""
    known, found, changed = np.array([int(one, 16) for one in landmarks], np.int64), 0, 0
    for distance in range(1, REACH + 1) if landmarks else ():
        pairs = _pairs(hashes, checks, distance)
        pairs = pairs[np.isin(pairs >> 8, known >> 8)]
        found, changed = found + len(pairs), changed + int(np.isin(pairs, known, invert=True).sum())
    return found, changed


def _pairs(hashes: np.ndarray, checks: np.ndarray, distance: int) -> np.ndarray:
    pair, check = (hashing.mix(one[:-distance], one[distance:]) for one in (hashes, checks))
    return (pair >> np.uint64(64 - 4 * DIGITS) << np.uint64(8) | check & np.uint64(255)).astype(np.int64)


def _free_ranges(seen: np.ndarray, test: np.ndarray) -> list[list[float]]:
    """The gaps between seen keys that hold the most test keys, whatever their class: labels may be corrected."""
    seen, test = (hashing.distinct(keys >> np.uint64(11)) for keys in (seen, test))
    test = np.setdiff1d(test, seen, assume_unique=True)
    gaps, first, sizes = np.unique(np.searchsorted(seen, test), return_index=True, return_counts=True)
    ranges = []
    for place in np.sort(np.argsort(-sizes, kind="stable")[:MAX_RANGES]):
        gap, lowest, highest = gaps[place], test[first[place]], test[first[place] + sizes[place] - 1]
        low = _roundest(int(seen[gap - 1]), int(lowest)) if gap else 0
        high = _roundest(int(highest), int(seen[gap])) if gap < len(seen) else 2**53
        ranges.append([low / 2**53, high / 2**53])
    return ranges


def _roundest(above: int, up_to: int) -> int:
    """The number between two keys that has the fewest bits, and so tells least of either."""
    spare = (above ^ up_to).bit_length() - 1
    return up_to >> spare << spare

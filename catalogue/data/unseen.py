"""The samples on which a trained model may be scored: none that it trained or was chosen on."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from catalogue.data import copies, cutoffs
from catalogue.data.cutoffs import Cutoffs
from catalogue.data.dataset import Dataset
from catalogue.data.identity import Units, touching, units_of
from catalogue.data.raw import RawData
from catalogue.data.splits import given_parts, split
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Samples

Part = Literal["test", "all"]
ALTERED = 0.05  # the share of samples that are near-copies of seen ones, from which others may be beyond recognition


class Seen(NamedTuple):
    """A run's training and validation samples. This tells of each one, so it stays out of bundles."""

    hashes: np.ndarray
    sketches: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Seen | None:
        indices = np.concatenate([dataset.splits["train"], dataset.splits["val"]])
        return None if dataset.seen is None else cls(dataset.seen, _sketches(dataset.samples, indices))


@dataclass(frozen=True)
class Training:
    """What is known of a model's training: all by its run, less by a bundle alone, and nothing in format 1."""

    model: str  # its path, for messages
    dataset: str
    cutoffs: Cutoffs | None
    seen: Seen | None

    def unknown(self, raw: RawData, why: str) -> InputError:
        return InputError(
            f"Can't tell which samples of {raw.options.data} trained {self.model}: {why} "
            "If none of them did, add --part all."
        )


def scorable(raw: RawData, samples: Samples, training: Training, part: Part) -> np.ndarray:
    """Indices into `samples`, which are those of `raw` as the model takes them."""
    labelled, own_test = np.flatnonzero(raw.labels >= 0), given_parts(raw, raw.options)["test"]
    vouched = labelled if part == "all" else own_test  # the user says that these are held out
    known, seen = training.cutoffs, training.seen
    if known and known.digest == cutoffs.digest(raw):
        if part == "all":
            raise InputError(f"{training.model} was trained on {raw.options.data}. Leave out --part all.")
        return split(raw, raw.options, [])[0]["test"]
    if len(vouched) and raw.identity.coincide:  # a match with a training sample would prove nothing
        return vouched
    if known and seen:
        return _by_run(raw, samples, training, known, seen, vouched)
    if len(vouched):
        if known and known.recognise(raw, vouched)[0]:
            raise InputError(
                f"The samples to score in {raw.options.data} include some that trained {training.model}. "
                "Remove them, or name the run folder, which knows each one."
            )
        return vouched
    if known is None:
        raise training.unknown(
            raw, "it is of format 1, which has no record of its split. Name its run, without --data."
        )
    return _by_cutoffs(raw, training, known)


def _by_run(
    raw: RawData, samples: Samples, training: Training, known: Cutoffs, seen: Seen, vouched: np.ndarray
) -> np.ndarray:
    units, labelled = units_of(raw.identity, raw.labels), np.flatnonzero(raw.labels >= 0)
    used = touching(units.marks, seen.hashes, len(raw.labels))
    if len(seen.sketches) and not raw.identity.coincide and len(rest := labelled[~used[labelled]]):
        alike = rest[copies.nearest(np.unique(seen.sketches, axis=0), _sketches(samples, rest)) >= 0]
        if len(alike) > ALTERED * len(labelled) + 2 and 4 * len(alike) > used.sum():
            raise InputError(
                f"{len(alike):,} samples of {raw.options.data} are altered copies of those that trained "
                f"{training.model}, and others may be past recognition. Score it on the originals, or on new samples."
            )
        used[alike] = True
    if len(vouched):
        wanted = vouched
    else:
        if not used.any():
            _check_is_other_data(raw, training, known)
        elif raw.options.group or raw.identity.groups is None or raw.identity.lasting:
            used = np.isin(units.ranks, units.ranks[used | np.isin(units.keys, seen.hashes)])
        wanted = _test_part(raw, labelled)
        if used[wanted].mean() > 0.5:  # the split has moved, as that of a growing recording may
            wanted = labelled
    if used[wanted].all():
        raise InputError(
            f"{training.model} was trained on every sample of {raw.options.data}, or on its group or copy."
        )
    if count := int(used[wanted].sum()):
        say(f"Left out {count:,} samples that {training.model} has seen, or whose group or copy it has.")
    return wanted[~used[wanted]]


def _by_cutoffs(raw: RawData, training: Training, known: Cutoffs) -> np.ndarray:
    labelled = np.flatnonzero(raw.labels >= 0)
    found, intact = known.recognise(raw, labelled)
    if not found:
        _check_is_other_data(raw, training, known)
        say(f"None of {raw.options.data} is recognised as having trained {training.model}. If so, add --part all.")
    if intact < found or (found and not known.ranges):
        raise training.unknown(raw, "the data has changed, and its groups or parts are not as they were. Name its run.")
    units = units_of(raw.identity, raw.labels)
    chosen = _whole_units(units, known.cover(units.keys) | (raw.labels < 0), labelled)
    if not found and not len(chosen):
        return _test_part(raw, labelled)
    if not len(chosen):
        raise training.unknown(raw, "none lies within the bundle's cut-offs. Name its run folder.")
    return chosen


def _whole_units(units: Units, free: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    return labelled[~np.isin(units.ranks[labelled], units.ranks[~free])]


def _check_is_other_data(raw: RawData, training: Training, known: Cutoffs) -> None:
    """No sample is recognised. That is as it should be for new data, but suspect for the same set."""
    if raw.name == training.dataset or (known.counts and known.counts == cutoffs.counts(raw)):
        raise training.unknown(raw, "it looks like the training set, but its samples have changed.")


def _test_part(raw: RawData, labelled: np.ndarray) -> np.ndarray:
    with suppress(InputError):  # too few to split
        return split(raw, raw.options, [])[0]["test"]
    return labelled


def _sketches(samples: Samples, indices: np.ndarray) -> np.ndarray:
    if "spans" in samples.arrays:  # graphs differ in size
        return np.zeros((0, copies.SKETCH_SIZE), np.float32)
    return copies.sketches(samples.arrays["x" if "x" in samples.arrays else "features"], indices)

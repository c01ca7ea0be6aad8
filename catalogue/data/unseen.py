"""The samples on which a trained model may be scored: none that it trained or was chosen on."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from catalogue.data import copies, cutoffs
from catalogue.data.copies import Marks
from catalogue.data.cutoffs import Cutoffs
from catalogue.data.dataset import Dataset
from catalogue.data.identity import Units, touching, units_of
from catalogue.data.raw import RawData
from catalogue.data.splits import given_parts, split
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Graphs, Samples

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
class Provenance:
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


def scorable(raw: RawData, samples: Samples, provenance: Provenance, part: Part) -> np.ndarray:
    """Indices into `samples`, which are those of `raw` as the model takes them."""
    known, seen = provenance.cutoffs, provenance.seen
    if known and known.digest == cutoffs.digest(raw):
        if part == "all":
            raise InputError(f"{provenance.model} was trained on {raw.options.data}. Leave out --part all.")
        if raw.options.fold not in (None, known.fold):
            raise InputError(f"{provenance.model} was trained on fold {raw.options.fold}. Leave out --fold.")
        return split(raw, replace(raw.options, fold=known.fold), [])[0]["test"]

    # The user says that these are held out.
    vouched = np.flatnonzero(raw.labels.known) if part == "all" else given_parts(raw, raw.options)["test"]
    if known and seen:
        return _by_run(raw, samples, provenance, known, seen, vouched)
    if len(vouched):
        if known and (
            known.recognise(raw, vouched)[0] > known.chance_landmarks(len(vouched)) or known.edited(raw, vouched)
        ):
            raise InputError(
                f"The samples to score in {raw.options.data} include some that trained {provenance.model}. "
                "Remove them, or name the run folder, which knows each one."
            )
        return vouched
    if known is None:
        raise provenance.unknown(raw, "format 1 has no record of its split. Name its run, without --data.")
    return _by_cutoffs(raw, provenance, known)


def _by_run(
    raw: RawData, samples: Samples, provenance: Provenance, known: Cutoffs, seen: Seen, vouched: np.ndarray
) -> np.ndarray:
    units, labelled = units_of(raw.identity, raw.labels.strata), np.flatnonzero(raw.labels.known)
    used, in_seen_group = _used(raw, samples, units, provenance, seen), np.isin(units.keys, seen.hashes)
    if len(wanted := vouched):
        if known.repeats and used[wanted].mean() <= known.repeats + 0.02 + 3 * math.sqrt(known.repeats / len(wanted)):
            used[:] = False  # no more matches than chance gives
        if raw.options.grouped and (count := int(in_seen_group[wanted[~used[wanted]]].sum())):
            say(f"{count:,} of the scored samples are of groups that {provenance.model} has seen, which flatters it.")
    else:
        same_labels = known.labels and known.labels == raw.labels.checksum()
        few = used.sum() < 0.5 * min(known.samples, len(labelled))
        if (same_labels and used.sum() < 0.9 * min(known.samples, len(labelled))) or (
            few and raw.name == provenance.dataset
        ):
            raise provenance.unknown(raw, "it looks like the training set, but its samples have changed.")
        if used.any() and known.grouped and not raw.options.grouped:
            raise provenance.unknown(raw, "the column that it was split by is missing.")
        if used.any() and raw.identity.lasting:
            used = np.isin(units.ranks, units.ranks[used | in_seen_group])
        wanted = labelled
        with suppress(InputError):  # too few to split
            test = split(raw, raw.options, [])[0]["test"]
            wanted = test if used[test].mean() <= 0.5 else labelled  # a growing recording's split may move
    if used[wanted].all():
        raise InputError(f"{provenance.model} has seen every sample of {raw.options.data}, or its group or a copy.")
    if count := int(used[wanted].sum()):
        say(f"Left out {count:,} samples that {provenance.model} has seen, or that go with one that it has.")
    return wanted[~used[wanted]]


def _used(raw: RawData, samples: Samples, units: Units, provenance: Provenance, seen: Seen) -> np.ndarray:
    """Whether each sample is one that the run saw, or a near-copy of one."""
    labelled = raw.labels.known
    used = touching(Marks.joined(units.marks, raw.identity.edits(True)), seen.hashes, len(labelled))
    if len(seen.sketches) and not raw.identity.coincide and len(rest := np.flatnonzero(labelled & ~used)):
        alike = rest[copies.nearest(np.unique(seen.sketches, axis=0), _sketches(samples, rest)) >= 0]
        if len(alike) > ALTERED * labelled.sum() + 2 and 4 * len(alike) > used.sum():
            raise InputError(
                f"{len(alike):,} samples of {raw.options.data} are altered copies of those that trained "
                f"{provenance.model}, and others may be past recognition. Score it on the originals, or on new samples."
            )
        used[alike] = True
    return used


def _by_cutoffs(raw: RawData, provenance: Provenance, known: Cutoffs) -> np.ndarray:
    labelled = np.flatnonzero(raw.labels.known)
    found, regrouped = known.recognise(raw, labelled)
    if not found:
        raise provenance.unknown(raw, "the bundle recognises none, but they may have been altered. Name its run.")
    if known.edited(raw, labelled):
        raise provenance.unknown(raw, "some of its training rows have been edited. Name its run.")
    if regrouped or not known.ranges:
        raise provenance.unknown(
            raw, "the data has changed, and its groups or parts are not as they were. Name its run."
        )
    units = units_of(raw.identity, raw.labels.strata)
    outside = labelled[~known.cover(units.keys[labelled])]
    if not len(chosen := labelled[~np.isin(units.ranks[labelled], units.ranks[outside])]):
        raise provenance.unknown(raw, "none lies within the bundle's cut-offs. Name its run.")
    return chosen


def _sketches(samples: Samples, indices: np.ndarray) -> np.ndarray:
    if isinstance(samples, Graphs):  # they differ in size
        return np.zeros((0, copies.SKETCH_SIZE), np.float32)
    return copies.sketches(samples.values, indices)

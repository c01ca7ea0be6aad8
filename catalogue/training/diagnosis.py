"""What went wrong in a run, in plain words. It looks at training and validation data only."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from catalogue.run import Run


class Finding(NamedTuple):
    title: str
    evidence: str
    advice: str


def diagnose(run: Run) -> list[Finding]:
    checks: list[Callable[[Run], Finding | None]] = [_odd_first_loss, _rate_too_high, _unlike_training, _fit]
    return [finding for check in checks if (finding := check(run))] if run.record.training else []


def _fit(run: Run) -> Finding | None:
    """Both parts are scored with the final weights, and without augmentation or dropout."""
    train, val = (run.objective.skill(run.outputs(part), run.labels(part)) for part in ("calibration", "val"))
    evidence = f"{train.title} is {train.value:.1%} on training samples and {val.value:.1%} on validation samples."
    regularise = "a higher --augment, more dropout" if run.kind.augments else "more dropout"
    if train.value - val.value > max(0.05, 2 * math.hypot(train.error, val.error)):
        return Finding("Overfitting", evidence, f"Try more data, {regularise} or a smaller model.")
    if train.value < train.low:
        return Finding("Underfitting", evidence, "Try a wider model, more --epochs, or less dropout.")
    return None


def _odd_first_loss(run: Run) -> Finding | None:
    first, expected = run.training.first_loss, run.objective.chance_loss
    if first < 2 * expected + 1:
        return None
    evidence = f"The first loss was {first:.2f}; guessing gives {expected:.2f}."
    return Finding("An odd first loss", evidence, "Check the scaling of the input, and the initialiser.")


def _rate_too_high(run: Run) -> Finding | None:
    epochs, losses = np.array([(row.epoch, row.loss) for row in run.training.history]).T
    chance, rate = run.objective.chance_loss, run.training.plan.lr
    rises = losses - np.minimum.accumulate(losses)
    if losses.max() > 1.5 * max(chance, run.training.first_loss):
        evidence = f"The loss averaged {losses.max():.3g} in epoch {epochs[losses.argmax()]:.0f}, far above its start."
    elif rises.max() > max(0.4 * chance, 0.5 * losses.min()):
        evidence = f"The training loss climbed back by {rises.max():.2f} by epoch {epochs[rises.argmax()]:.0f}."
    else:
        return None
    return Finding("The learning rate is too high", evidence, f"Try --lr {rate / 4:.2g}, or --clipnorm 1.")


def _unlike_training(run: Run) -> Finding | None:
    train, val = run.samples("calibration"), run.samples("val")
    advice = "If that is how new data will differ, train on more varied data; if not, check the split."
    if shift := run.objective.label_shift(val.labels):
        return Finding("The validation set is unlike the training set", shift, advice)
    if "x" not in train.arrays:
        return None

    # Each feature's or channel's level, less that of training samples with a like label.
    known, new = (one.arrays["x"].reshape(len(one), -1, one.shape[-1]).mean(1) for one in (train, val))
    ours, theirs = run.objective.bins(train.labels), run.objective.bins(val.labels)
    centres = np.zeros((max(ours.max(), theirs.max()) + 1, known.shape[1]))
    np.add.at(centres, ours, known / np.bincount(ours)[ours, None])
    known, new = known - centres[ours], (new - centres[theirs])[np.isin(theirs, ours)]
    if len(new) < 2:
        return None
    shifts = np.abs(new.mean(0)) / np.sqrt((known.var(0) + new.var(0)) / 2 + 1e-9)
    if shifts.max() < max(0.8, 5 * math.sqrt(1 / len(known) + 1 / len(new))):
        return None
    evidence = (
        f"For like labels, input channel {shifts.argmax() + 1} differs by {shifts.max():.1f} standard deviations."
    )
    return Finding("The validation set is unlike the training set", evidence, advice)

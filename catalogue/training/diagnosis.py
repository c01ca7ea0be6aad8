"""What went wrong in a run, in plain words. It looks at training and validation data only."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from catalogue.run import Run
from catalogue.runtime.scores import balanced_accuracy


class Finding(NamedTuple):
    title: str
    evidence: str
    advice: str


def diagnose(run: Run) -> list[Finding]:
    checks: list[Callable[[Run], Finding | None]] = [_odd_first_loss, _rate_too_high, _unlike_training, _fit]
    return [finding for check in checks if (finding := check(run))]


def _fit(run: Run) -> Finding | None:
    """Both parts are scored by class, with the final weights and without augmentation or dropout."""
    parts = {part: (run.probabilities(part), run.labels(part)) for part in ("calibration", "val")}
    train, val = (balanced_accuracy(*pair) for pair in parts.values())
    noise = math.sqrt(train * (1 - train) / len(parts["calibration"][1]) + val * (1 - val) / len(parts["val"][1]))
    evidence = f"Balanced accuracy is {train:.1%} on training samples and {val:.1%} on validation samples."
    augmented = run.record["data"]["kind"] in ("images", "recordings")
    regularise = "a higher --augment, more dropout" if augmented else "more dropout"
    if train - val > max(0.05, 2 * noise):
        return Finding("Overfitting", evidence, f"Try more data, {regularise} or a smaller model.")
    if train < 0.85:
        return Finding("Underfitting", evidence, "Try a wider model, more --epochs, or less dropout.")
    return None


def _odd_first_loss(run: Run) -> Finding | None:
    first, expected = run.record["training"]["first_loss"], math.log(len(run.classes))
    if first < 2 * expected + 1:
        return None
    evidence = f"The first loss was {first:.2f}; guessing among {len(run.classes)} classes gives {expected:.2f}."
    return Finding("An odd first loss", evidence, "Check the scaling of the input, and the initialiser.")


def _rate_too_high(run: Run) -> Finding | None:
    epochs, losses = np.array([(row["epoch"], row["loss"]) for row in run.record["training"]["history"]]).T
    chance, rate = math.log(len(run.classes)), run.record["plan"]["lr"]
    rises = losses - np.minimum.accumulate(losses)
    if losses.max() > 1.5 * max(chance, run.record["training"]["first_loss"]):
        evidence = f"The loss averaged {losses.max():.3g} in epoch {epochs[losses.argmax()]:.0f}, far above its start."
    elif rises.max() > max(0.4 * chance, 0.5 * losses.min()):
        evidence = f"The training loss climbed back by {rises.max():.2f} by epoch {epochs[rises.argmax()]:.0f}."
    else:
        return None
    return Finding("The learning rate is too high", evidence, f"Try --lr {rate / 4:.2g}, or --clipnorm 1.")


def _unlike_training(run: Run) -> Finding | None:
    train, val = run.samples("calibration"), run.samples("val")
    advice = "If that is how new data will differ, train on more varied data; if not, check the split."
    counts = run.train_counts
    expected, found = counts / counts.sum(), np.bincount(val.labels, minlength=len(counts)) / len(val)
    excess = np.abs(found - expected) - np.maximum(0.1, 4 * np.sqrt(expected * (1 - expected) / len(val)))
    if excess[worst := excess.argmax()] > 0:
        shares = f"{expected[worst]:.0%} of the training set, but {found[worst]:.0%} of the validation set"
        return Finding(
            "The validation set is unlike the training set", f"Class {run.classes[worst]!r} is {shares}.", advice
        )
    if "x" not in train.arrays:
        return None

    # Each feature's or channel's level, less that of the sample's class in training.
    known, new = (one.arrays["x"].reshape(len(one), -1, one.shape[-1]).mean(1) for one in (train, val))
    seen = np.isin(val.labels, train.labels)
    centres = np.zeros((len(counts), known.shape[1]))
    np.add.at(centres, train.labels, known / np.bincount(train.labels)[train.labels, None])
    known, new = known - centres[train.labels], (new - centres[val.labels])[seen]
    if len(new) < 2:
        return None
    shifts = np.abs(new.mean(0)) / np.sqrt((known.var(0) + new.var(0)) / 2 + 1e-9)
    if shifts.max() < max(0.8, 5 * math.sqrt(1 / len(known) + 1 / len(new))):
        return None
    evidence = f"Within a class, input channel {shifts.argmax() + 1} differs by {shifts.max():.1f} standard deviations."
    return Finding("The validation set is unlike the training set", evidence, advice)

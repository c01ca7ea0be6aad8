"""A recipe and the size of the data -> a plan for one run."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

from catalogue.runtime.errors import InputError, suggest

Recipe = Literal["tuned", "plateau", "constant"]
MIN_BATCH = 16
MIN_STEPS_AN_EPOCH = 16
MIN_STEPS_A_ROUND = 5
MIN_STEPS_TO_SKIP, MIN_SAMPLES_TO_SKIP = 100, 3000  # in an epoch; with fewer, skipping would leave too little


@dataclass(frozen=True)
class Tuning:
    """A builder's settings under the `tuned` recipe: AdamW, a linear warm-up, then cosine decay.

    `epochs`, `batch_size` and `lr` are for large data sets. Small ones get smaller batches, a rate lowered
    to match, and as many epochs as make `min_steps`. Huge ones get only the epochs that reach `max_steps`.
    """

    epochs: int = 6
    min_steps: int = 800
    batch_size: int = 128
    lr: float = 0.004
    weight_decay: float = 0.03
    betas: tuple[float, float] = (0.85, 0.97)
    warmup: float = 0.15
    label_smoothing: float = 0.1
    augment: float = 0.0
    clipnorm: float = 0.0
    patience: int = 0
    muon: bool = False  # orthogonalise the updates of convolution kernels
    skip_below: float = 0.05  # on large data, the shortfall below which a sample may sit out an epoch; see sampling.py
    max_steps: int = 0


@dataclass(frozen=True)
class Plan(Tuning):
    """The settings that a run really uses."""

    recipe: Recipe = "tuned"
    steps_an_epoch: int = 1

    @property
    def epochs_a_round(self) -> int:
        """Epochs between validations: after very few steps, validating would take as long as training."""
        return math.ceil(MIN_STEPS_A_ROUND / self.steps_an_epoch) if self.recipe == "tuned" and self.epochs > 50 else 1

    def rates(self, steps: range, steps_an_epoch: int, halvings: int = 0) -> list[float]:
        """The learning rate at each of these steps, counted as if every epoch were `steps_an_epoch` long."""
        if self.recipe != "tuned":
            return [max(self.lr / 2**halvings, min(self.lr, 1e-6))] * len(steps)
        return [self._cosine((step + 0.5) / (self.epochs * steps_an_epoch)) for step in steps]

    def _cosine(self, done: float) -> float:
        if done < self.warmup:
            return self.lr * done / self.warmup
        return self.lr * (1 + math.cos(math.pi * (done - self.warmup) / (1 - self.warmup))) / 2


_ADAM = Plan(min_steps=0, lr=0.001, weight_decay=0, betas=(0.9, 0.999), warmup=0, label_smoothing=0, skip_below=0)
FIXED = {
    "plateau": replace(_ADAM, recipe="plateau", epochs=20, batch_size=64, patience=5),
    "constant": replace(_ADAM, recipe="constant", epochs=10, batch_size=128),
}
OPTIONS = {"constant": {"conv_initializer": "he_normal"}}  # for the builders that have them


@dataclass(frozen=True)
class Settings:
    """What the user chose; None leaves it to the recipe.

    Args:
        seed: Sets the first weights, the shuffling and the augmentation, but never the split.
        recipe: How to train.
        epochs: Passes over the training data (default: the recipe's).
        batch_size: Samples a step (default: the recipe's).
        lr: The peak learning rate (default: the recipe's).
        augment: The strength of augmentation: 0 is none, 1 is usual (default: the recipe's).
        clipnorm: Clip the gradient to this norm; 0 turns clipping off (default: the recipe's).
        patience: Stop after this many epochs without a gain; 0 never stops early (default: the recipe's).
        skip_below: On large data, let samples this near their target sit out; 0 takes all (default: the recipe's).
        mixed_precision: Compute in float16 (default: on a GPU that gains from it).
        deterministic: Use only ops that give the same bits every time.
        devices: The number of GPUs to share each batch among.
    """

    seed: int = 42
    recipe: Recipe = "tuned"
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    augment: float | None = None
    clipnorm: float | None = None
    patience: int | None = None
    mixed_precision: bool | None = None
    deterministic: bool = True
    devices: int = 1
    skip_below: float | None = None

    def __post_init__(self) -> None:
        if self.recipe not in get_args(Recipe):
            raise InputError(f"There is no recipe {self.recipe!r}. {suggest(self.recipe, get_args(Recipe))}")
        least = {
            "seed": 0,
            "epochs": 1,
            "batch_size": 1,
            "lr": 1e-12,
            "augment": 0,
            "clipnorm": 0,
            "patience": 0,
            "skip_below": 0,
        }
        for name, low in {**least, "devices": 1}.items():
            value, high = getattr(self, name), {"augment": 4, "skip_below": 1, "lr": 1e38}.get(name, 2**31 - 1)
            if value is not None and not low <= value <= high:
                raise InputError(f"--{name.replace('_', '-')} must be from {low} to {high}, not {value}.")

    def plan(self, tuning: Tuning, samples: int, full_batch: bool = False) -> Plan:
        """Fit the recipe to `samples` training samples. One graph's nodes always make one full batch."""
        plan = FIXED.get(self.recipe) or Plan(**vars(tuning))
        if self.recipe == "tuned" and not full_batch:
            batch = min(plan.batch_size, max(MIN_BATCH, 2 ** int(math.log2(max(samples / MIN_STEPS_AN_EPOCH, 1)))))
            plan = replace(plan, batch_size=batch, lr=plan.lr * math.sqrt(batch / plan.batch_size))
        batch = samples if full_batch else min(self.batch_size or plan.batch_size, samples)
        batch = math.ceil(batch / self.devices) * self.devices
        steps = math.ceil(samples / batch)
        plan = replace(plan, batch_size=batch, steps_an_epoch=steps)
        large = steps >= MIN_STEPS_TO_SKIP and samples >= MIN_SAMPLES_TO_SKIP and plan.epochs * steps >= plan.min_steps
        plan = replace(plan, epochs=max(plan.epochs, math.ceil(plan.min_steps / steps)))
        plan = replace(plan, epochs=min(plan.epochs, math.ceil(plan.max_steps / steps) or plan.epochs))
        names = ("epochs", "lr", "augment", "clipnorm", "patience", "skip_below")
        plan = replace(plan, **{name: getattr(self, name) for name in names if getattr(self, name) is not None})
        return plan if large else replace(plan, skip_below=0)

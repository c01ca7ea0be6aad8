"""Which samples an epoch takes, and in what order.

On large data most samples are soon learned, and their gradients are then next to nothing. So after the first
epoch, a sample is taken with a chance that grows with its shortfall, such as how far its class's probability last
fell below the target. Hard or mislabelled data keeps more of its samples.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catalogue.data.dataset import Dataset
from catalogue.training.recipes import Plan

FIGURES = LOSS, MERIT, SHORTFALL = range(3)  # what a step tells of each sample
LEAST_CHANCE = 0.04  # so that what has been forgotten is found again


class Epoch(NamedTuple):
    number: int
    order: np.ndarray  # [steps, batch size]; the last batch wraps round
    random: np.random.Generator  # for augmentation


class Sampler:
    """An epoch depends only on the seed, its number and `latest`, so a run can resume exactly."""

    def __init__(self, dataset: Dataset, plan: Plan, seed: int) -> None:
        self.train, self.plan, self.seed = dataset.splits["train"], plan, seed
        self.latest = np.zeros((len(dataset.samples) if plan.skip_below else 0, len(FIGURES)), np.float32)

    def whole_epochs(self, first: int = 0) -> Iterator[Epoch]:
        return (self._epoch(number, skip=False) for number in range(first, self.plan.epochs))

    def skipping_epoch(self, number: int) -> Epoch:
        return self._epoch(number, skip=number > 0)

    def _epoch(self, number: int, skip: bool) -> Epoch:
        random, taken, size = np.random.default_rng([self.seed, number]), self.train, self.plan.batch_size
        if skip:
            chances = np.maximum(self.latest[taken, SHORTFALL] / self.plan.skip_below, LEAST_CHANCE)
            taken = taken[random.random(len(taken)) < chances]
        return Epoch(number, np.resize(random.permutation(taken), (-(-len(taken) // size), size)), random)

    def record(self, epoch: Epoch, figures: np.ndarray) -> np.ndarray:
        """Remember an epoch's figures. Gives their means, in which a skipped sample counts as it was last seen."""
        self.latest[epoch.order] = figures
        return self.latest[self.train].mean(0, np.float64)

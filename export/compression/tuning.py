"""Fine-tuning on the data that a run was trained on."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.data.dataset import Dataset
from catalogue.data.loading import read
from catalogue.data.migration import as_trained
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.training.fit import Diverged, Trainer
from catalogue.training.hardware import set_up
from catalogue.training.recipes import Plan, Settings
from export.checks import PARITY

PROBES = 32  # samples that parity is checked on
REPORTS = 5  # in one stage


def reopen(run: Run) -> Dataset:
    """The run's data, read again from its source."""
    data, why = run.record.data, "Compression fine-tunes on the training data"
    if not (options := data.source):
        raise InputError(
            f"{why}, but {run.folder} was trained on arrays in memory. Save them as a .npz file and train on that."
        )
    format_1 = run.record.format == 1
    try:
        raw = read(options, data.encoder if format_1 else None)
    except InputError as error:
        raise InputError(f"{why}, so put that back at {options.data}. {error}") from error
    dataset = as_trained(run, raw) if format_1 else Dataset.of(raw)
    if dataset and dataset.kind.simpler == data.kind:
        dataset = dataset.simplified()
    if dataset is None or dataset.fingerprint != data.fingerprint:
        raise InputError(f"{why}, but {options.data} has changed since the run. Restore it, or train again.")
    return dataset


@dataclass
class Tuner:
    run: Run
    dataset: Dataset
    epochs: int | None  # the user's choice, for every stage
    say: Callable[[str], None]

    @property
    def calibration(self) -> np.ndarray:
        """The run's calibration samples, shuffled."""
        return np.random.default_rng(0).permutation(self.run.samples("calibration").arrays["x"]).astype(np.float32)

    def check_parity(self, twin: keras.Model, model: keras.Model) -> None:
        x = self.calibration[:PROBES]
        difference = float(np.abs(twin(x, training=False) - model(x, training=False)).max())
        if not difference <= PARITY:
            raise WorkError(f"Can't compress this model: its twin's outputs differ by up to {difference:.3g}.")

    def plan(self, share: float, most_steps: int, **changes: Any) -> Plan:
        """The run's own plan, for a `share` of its length, with a warm-up and cosine decay whatever its recipe."""
        own = self.run.training.plan
        epochs = math.ceil(min(share * own.epochs, most_steps / own.steps_an_epoch))
        return replace(own, recipe="tuned", warmup=0.05, skip_below=0, epochs=self.epochs or epochs, **changes)

    def fit(self, title: str, model: keras.Model, plan: Plan) -> None:
        """Keeps the last weights: only those have the whole of a pruning schedule behind them."""
        trainer = Trainer(
            model, self.dataset, plan, self.run.training.settings.seed, set_up(Settings(mixed_precision=False))
        )
        self.say(f"{title}: {plan.epochs} epochs at a rate of {plan.lr:.2g}.")
        told = 0

        def update(epochs: float) -> None:
            nonlocal told
            if (share := int(REPORTS * epochs / plan.epochs)) > told:
                told = share
                self.say(f"{title} {epochs / plan.epochs:.0%}")

        try:
            trainer.fine_tune(update)
        except Diverged:
            raise WorkError(f"{title} made the loss NaN or infinite. Ask for less compression.") from None

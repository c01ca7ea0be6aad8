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
from catalogue.data.options import DataOptions
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.training import hardware
from catalogue.training.pipeline import training_batches
from catalogue.training.recipes import Plan, Settings
from catalogue.training.sampling import LOSS, Sampler
from catalogue.training.steps import MAX_STEPS, Stepper
from export.checks import PARITY

PROBES = 32  # samples that parity is checked on
REPORTS = 5  # in one stage


def reopen(run: Run) -> Dataset:
    """The run's data, read again from its source."""
    data, why = run.record["data"], "Compression fine-tunes on the training data"
    if not data["source"]:
        raise InputError(
            f"{why}, but {run.folder} was trained on arrays in memory. Save them as a .npz file and train on that."
        )
    options = DataOptions(**data["source"] | {"ignore": tuple(data["source"]["ignore"])})
    try:
        raw = read(options, data["encoder"] if run.record["format"] == 1 else None)
    except InputError as error:
        raise InputError(f"{why}, so put that back at {options.data}. {error}") from error
    dataset = as_trained(run, raw) if run.record["format"] == 1 else raw.dataset()
    if dataset and data["encoder"].get("edges") is False and dataset.encoder["edges"]:
        dataset = dataset.without_edges()
    if dataset is None or dataset.fingerprint != run.record["settings"]["data"]:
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
        """The run's calibration samples, with the classes mixed."""
        return np.random.default_rng(0).permutation(self.run.samples("calibration").arrays["x"]).astype(np.float32)

    def check_parity(self, twin: keras.Model, model: keras.Model) -> None:
        x = self.calibration[:PROBES]
        difference = float(np.abs(twin(x, training=False) - model(x, training=False)).max())
        if not difference <= PARITY:
            raise WorkError(f"Can't compress this model: its twin's probabilities differ by up to {difference:.3g}.")

    def plan(self, share: float, most_steps: int, **changes: Any) -> Plan:
        """The run's own plan, for a `share` of its length, with a warm-up and cosine decay whatever its recipe."""
        own = Plan(**self.run.record["plan"])
        epochs = math.ceil(min(share * own.epochs, most_steps / own.steps_an_epoch))
        return replace(own, recipe="tuned", warmup=0.05, skip_below=0, epochs=self.epochs or epochs, **changes)

    def fit(self, title: str, model: keras.Model, plan: Plan) -> None:
        """Keeps the last weights: only those have the whole of a pruning schedule behind them."""
        seed = self.run.record["settings"]["seed"]
        stepper = Stepper(model, self.dataset, plan, hardware.set_up(Settings(mixed_precision=False)))
        batches = iter(training_batches(self.dataset, plan, Sampler(self.dataset, plan, seed).whole_epochs))
        steps = plan.epochs * plan.steps_an_epoch
        self.say(f"{title}: {plan.epochs} epochs at a rate of {plan.lr:.2g}.")
        for start in range(0, steps, MAX_STEPS):
            end = min(start + MAX_STEPS, steps)
            loss = stepper.run(batches, plan.rates(range(start, end), plan.steps_an_epoch))[..., LOSS].mean()
            if not np.isfinite(loss):
                raise WorkError(f"{title} made the loss NaN or infinite. Ask for less compression.")
            if end * REPORTS // steps > start * REPORTS // steps:
                self.say(f"{title} {end / steps:.0%}, loss {loss:.3f}")

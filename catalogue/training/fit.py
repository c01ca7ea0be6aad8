"""The training loop: epochs, validation, the best weights, early stopping and checkpoints."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.data.dataset import Dataset
from catalogue.messages import note, progress
from catalogue.runtime.errors import WorkError
from catalogue.statistics import Estimate
from catalogue.training import checkpoint
from catalogue.training.batch_norm import Statistics
from catalogue.training.checkpoint import Progress, Round
from catalogue.training.hardware import Hardware
from catalogue.training.pipeline import training_batches
from catalogue.training.recipes import Plan
from catalogue.training.sampling import LOSS, MERIT, Epoch, Sampler
from catalogue.training.steps import MAX_STEPS, Predictor, Stepper

CHECKPOINT_GAP = 2.0  # seconds; quicker epochs cost less to repeat than to save
CALL_SECONDS = 0.3  # between progress updates and chances to interrupt
FLAT_EPOCHS = 2  # before `plateau` halves the rate


class Diverged(WorkError):
    """Going on from a checkpoint would only end the same way."""


class Trainer:
    """Fits one model to one data set."""

    def __init__(self, model: keras.Model, dataset: Dataset, plan: Plan, seed: int, hardware: Hardware) -> None:
        self._began = time.perf_counter()
        self.model, self.dataset, self.plan, self.hardware = model, dataset, plan, hardware
        self.stepper, self.predict = Stepper(model, dataset, plan, hardware), Predictor(model, dataset)
        self.sampler = Sampler(dataset, plan, seed)
        self.state = Progress(history=[], first_loss=0, kept_epoch=0, halvings=0, seconds=0)
        self.statistics, self._variables = Statistics(model, dataset, plan), self.stepper.variables
        self._kept: list[np.ndarray] = []
        self._best_merits = np.zeros(len(dataset.splits["val"]))  # of each validation sample, in the best round
        self._upcoming: Iterable[Epoch] = ()
        self._pipeline = training_batches(dataset, plan, lambda: self._upcoming)
        if hardware.strategy.num_replicas_in_sync > 1:
            self._pipeline = hardware.strategy.experimental_distribute_dataset(self._pipeline)
        self._whole_epochs: Iterator[Any] | None = None
        self._steps_a_call = 1

    def fit(self, checkpoint_file: Path) -> Progress:
        """Train from the checkpoint if there is one, and leave the model with its best weights."""
        self._restore(checkpoint_file)
        plan, state, saved, status = self.plan, self.state, time.perf_counter(), ""
        with progress("Training", plan.epochs, state.epoch) as update:
            while state.epoch < plan.epochs and not state.should_stop(plan):
                row = self._round(partial(update, status=status))
                status = f"epoch {state.epoch}/{plan.epochs}, loss {row.loss:.3f}, "
                status += f"validation {self.dataset.decoder.metric.show(row.val_score)}"
                flat = state.since_best("val_loss", -1)
                state.halvings += plan.recipe == "plateau" and flat > 0 and flat % FLAT_EPOCHS == 0
                if state.epoch < plan.epochs and time.perf_counter() - saved > CHECKPOINT_GAP:
                    values: list[Any] = [
                        self.sampler.latest,
                        self._best_merits,
                        *(one.numpy() for one in self._variables),
                    ]
                    checkpoint.save(checkpoint_file, plan, state, [*values, *self._kept])
                    saved = time.perf_counter()
        self.model.set_weights(self._kept)
        state.seconds = time.perf_counter() - self._began
        return state

    def fine_tune(self, update: Callable[[float], None]) -> None:
        """Train through all epochs without validating, and keep the last weights."""
        for epoch in range(self.plan.epochs):
            self._train(epoch, epoch + 1, update)

    def _restore(self, path: Path) -> None:
        parts: tuple[Any, ...] = (self.sampler.latest, self._best_merits, *self._variables, *self.model.weights)
        if found := checkpoint.load(path, self.plan, [tuple(one.shape) for one in parts]):
            self.state, (self.sampler.latest, self._best_merits, *arrays) = found
            for variable, value in zip(self._variables, arrays, strict=False):
                variable.assign(value)
            self._kept = arrays[len(self._variables) :]
            self._began -= self.state.seconds
            note(f"Going on after epoch {self.state.epoch}.")

    def _train(self, first: int, last: int, update: Callable[[float], None]) -> tuple[np.ndarray, float, Epoch | None]:
        """Run these epochs, and `update` with how many are done.

        Returns each step's figures, the last learning rate, and the epoch if it skipped samples.
        """
        plan, epoch = self.plan, None
        if plan.skip_below:  # the epoch can't be fetched ahead: it depends on the one before
            epoch = self.sampler.skipping_epoch(first)
            batches, length = self._batches([epoch]), len(epoch.order)
        else:
            self._whole_epochs = self._whole_epochs or self._batches(self.sampler.whole_epochs(first))
            batches, length = self._whole_epochs, plan.steps_an_epoch
        steps, parts = range(first * length, last * length), []
        while steps:
            rates, start = plan.rates(steps[: self._steps_a_call], length, self.state.halvings), time.perf_counter()
            parts.append(self.stepper.run(batches, rates))
            self._steps_a_call = int(np.clip(len(rates) * CALL_SECONDS / (time.perf_counter() - start), 1, MAX_STEPS))
            self._check_finite(parts[-1], last, untouched=steps.start == 0)
            steps = steps[len(rates) :]
            update(steps.start / length)
        return np.concatenate(parts), rates[-1], epoch

    def _round(self, update: Callable[[float], None]) -> Round:
        """Train, validate, add a row to the history, and keep the weights if they are the best."""
        plan, state, dataset, objective = self.plan, self.state, self.dataset, self.dataset.objective
        last = min(state.epoch + plan.epochs_a_round, plan.epochs)
        figures, rate, epoch = self._train(state.epoch, last, update)
        if not state.history:
            state.first_loss = float(figures[0, :, LOSS].sum() / plan.batch_size)
        means = self.sampler.record(epoch, figures) if epoch else figures.sum(1).mean(0) / plan.batch_size
        # The weights are fitted to the statistics of the samples that were taken.
        self.statistics.measure(epoch.order.ravel() if epoch else dataset.splits["train"])
        outputs, labels = self.predict(dataset.splits["val"]), dataset.labels("val")
        self._check_finite(outputs, last)
        merits, weights = objective.merits(dataset.decoder.predict(outputs), labels), objective.weights(labels)
        state.seconds = time.perf_counter() - self._began
        row = Round(
            epoch=last,
            steps=len(figures),
            lr=rate,
            loss=means[LOSS],
            score=objective.score(means[MERIT]),
            val_loss=objective.validation_loss(outputs, labels),
            val_score=objective.score(merits.mean()),
            val_merit=float(np.average(merits, weights=weights)),
            seconds=state.seconds,
        )
        state.history.append(row)
        if is_best := row is max(reversed(state.history), key=lambda one: (one.val_merit, -one.val_loss)):
            self._best_merits = merits
        # Under `tuned`, a later round wins unless it is a standard error behind: its rate has decayed further.
        behind = Estimate.of(self._best_merits - merits, weights, dataset.groups_of("val"))
        if is_best or (plan.recipe == "tuned" and objective.as_good(self._best_merits, behind)):
            state.kept_epoch, self._kept = last, self.model.get_weights()
        return row

    def _batches(self, epochs: Iterable[Epoch]) -> Iterator[Any]:
        self._upcoming = epochs
        return iter(self._pipeline)

    def _check_finite(self, values: np.ndarray, epoch: int, untouched: bool = False) -> None:
        if np.isfinite(values).all():
            return
        cause = f"The learning rate is likely too high: try --lr {min(self.plan.lr / 10, 0.001):g}, or --clipnorm 1."
        if untouched:
            cause = "No weight had changed yet, so look for a division by zero or an overflow in the builder's layers."
        if self.hardware.mixed:
            cause += " Values may also have outgrown float16: try --no-mixed-precision."
        raise Diverged(f"The loss became NaN or infinite by epoch {epoch}. {cause}")

"""The training loop: epochs, validation, the best weights, early stopping and checkpoints."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.data.dataset import Dataset
from catalogue.messages import note, progress
from catalogue.runtime.errors import InputError, WorkError
from catalogue.training import checkpoint
from catalogue.training.batch_norm import Statistics
from catalogue.training.checkpoint import Progress
from catalogue.training.hardware import Hardware
from catalogue.training.pipeline import training_batches
from catalogue.training.recipes import Plan
from catalogue.training.sampling import HIT, LOSS, Epoch, Sampler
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
        self.sampler, self.state = Sampler(dataset, plan, seed), Progress()
        self.statistics, self._variables = Statistics(model, dataset, plan), self.stepper.variables
        self._best: list[np.ndarray] = []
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
                for done in self._round():
                    update(done, status)
                row = state.history[-1]
                status = f"epoch {state.epoch}/{plan.epochs}, loss {row['loss']:.3f}, "
                status += f"validation {row['val_accuracy']:.2%}"
                if state.latest_is_best(plan, len(self.dataset.splits["val"])):
                    state.kept_epoch, self._best = state.epoch, self.model.get_weights()
                flat = state.since_best("val_loss", -1)
                state.halvings += plan.recipe == "plateau" and flat > 0 and flat % FLAT_EPOCHS == 0
                if state.epoch < plan.epochs and time.perf_counter() - saved > CHECKPOINT_GAP:
                    values = [variable.numpy() for variable in self._variables]
                    checkpoint.save(checkpoint_file, plan, state, [self.sampler.latest, *values, *self._best])
                    saved = time.perf_counter()
        self.model.set_weights(self._best)
        state.seconds = time.perf_counter() - self._began
        return state

    def _restore(self, path: Path) -> None:
        shapes = [tuple(one.shape) for one in (self.sampler.latest, *self._variables, *self.model.weights)]
        if found := checkpoint.load(path, self.plan, shapes):
            self.state, (self.sampler.latest, *arrays) = found
            for variable, value in zip(self._variables, arrays, strict=False):
                variable.assign(value)
            self._best = arrays[len(self._variables) :]
            self._began -= self.state.seconds
            note(f"Going on after epoch {self.state.epoch}.")

    def _round(self) -> Iterator[float]:
        """Train, validate, and add a row to the history. Yields the epochs done on the way."""
        plan, state = self.plan, self.state
        last = min(state.epoch + plan.epochs_a_round, plan.epochs)
        if plan.skip_below:  # the epoch can't be fetched ahead: it depends on the one before
            epoch = self.sampler.skipping_epoch(state.epoch)
            batches, length = self._batches([epoch]), len(epoch.order)
        else:
            self._whole_epochs = self._whole_epochs or self._batches(self.sampler.whole_epochs(state.epoch))
            batches, length = self._whole_epochs, plan.steps_an_epoch

        steps, parts = range(state.epoch * length, last * length), []
        while steps:
            rates, start = plan.rates(steps[: self._steps_a_call], length, state.halvings), time.perf_counter()
            parts.append(self.stepper.run(batches, rates))
            self._steps_a_call = int(np.clip(len(rates) * CALL_SECONDS / (time.perf_counter() - start), 1, MAX_STEPS))
            self._check_finite(parts[-1], last, untouched=steps.start == 0)
            steps = steps[len(rates) :]
            yield steps.start / length

        figures = np.concatenate(parts)
        if state.first_loss is None:
            state.first_loss = float(figures[0, :, LOSS].sum() / plan.batch_size)
        means = self.sampler.record(epoch, figures) if plan.skip_below else figures.sum(1).mean(0) / plan.batch_size
        row = {"epoch": last, "loss": float(means[LOSS]), "accuracy": float(means[HIT]), "lr": rates[-1]}
        # The weights are fitted to the statistics of the samples that were taken.
        self.statistics.measure(epoch.order.ravel() if plan.skip_below else self.dataset.splits["train"])
        row |= {"steps": len(figures), **self._validate(last)}
        state.seconds = row["seconds"] = time.perf_counter() - self._began
        state.history.append(row)

    def _batches(self, epochs: Iterable[Epoch]) -> Iterator[Any]:
        self._upcoming = epochs
        return iter(self._pipeline)

    def _validate(self, epoch: int) -> dict[str, float]:
        val = self.dataset.splits["val"]
        outputs, labels = self.predict(val), self.dataset.samples.labels[val]
        self._check_finite(outputs, epoch)
        if outputs.min() < 0 or not np.allclose(outputs.sum(1), 1, atol=0.01):
            raise InputError("The model must return probabilities. End the builder with task.classify(...).")
        hits = outputs.argmax(1) == labels
        return {
            "val_loss": float(-np.log(outputs[np.arange(len(labels)), labels].clip(1e-7)).mean()),
            "val_accuracy": float(hits.mean()),
            "val_score": float(np.average(hits, weights=self.dataset.class_weights[labels].astype(float))),
        }

    def _check_finite(self, values: np.ndarray, epoch: int, untouched: bool = False) -> None:
        if np.isfinite(values).all():
            return
        cause = f"The learning rate is likely too high: try --lr {min(self.plan.lr / 10, 0.001):g}, or --clipnorm 1."
        if untouched:
            cause = "No weight had changed yet, so look for a division by zero or an overflow in the builder's layers."
        if self.hardware.mixed:
            cause += " Values may also have outgrown float16: try --no-mixed-precision."
        raise Diverged(f"The loss became NaN or infinite by epoch {epoch}. {cause}")

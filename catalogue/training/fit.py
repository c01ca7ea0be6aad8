"""The training loop: epochs, validation, the best weights, early stopping and checkpoints."""

from __future__ import annotations

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.backend import keras
from catalogue.data.dataset import Dataset
from catalogue.files import atomic
from catalogue.messages import note, progress
from catalogue.runtime.errors import InputError, WorkError, reading
from catalogue.training.hardware import Hardware
from catalogue.training.pipeline import training_batches
from catalogue.training.recipes import Plan
from catalogue.training.steps import MAX_STEPS, Predictor, Stepper

CHECKPOINT_GAP = 0.5  # seconds; quicker epochs cost less to repeat than to save
CALL_SECONDS = 0.3  # between progress updates and chances to interrupt
FLAT_EPOCHS = 2  # before `plateau` halves the rate


class Diverged(WorkError):
    """Going on from a checkpoint would only end the same way."""


@dataclass
class Progress:
    """With the variables, all that a checkpoint needs."""

    history: list[dict[str, float]] = field(default_factory=list)
    first_loss: float | None = None
    kept_epoch: int = 0
    halvings: int = 0
    seconds: float = 0.0

    @property
    def epoch(self) -> int:
        """The epochs done."""
        return int(self.history[-1]["epoch"]) if self.history else 0

    def since_best(self, name: str, sign: int = 1) -> int:
        return self.epoch - int(max(self.history, key=lambda row: sign * row[name])["epoch"])

    def latest_is_best(self, plan: Plan, samples: int) -> bool:
        """Under `tuned`, a later epoch wins unless it is a standard error behind: its rate has decayed further."""
        scores = [(epoch["val_score"], -epoch["val_loss"]) for epoch in self.history]
        if plan.recipe != "tuned":
            return scores[-1] == max(scores)
        best = max(scores)[0]
        share = (best * samples + 1) / (samples + 2)  # a perfect score on few samples is still uncertain
        return scores[-1][0] >= best - math.sqrt(share * (1 - share) / samples)

    def should_stop(self, plan: Plan) -> bool:
        if not self.history or not plan.patience:
            return False
        stale = self.since_best("val_score")
        return (min(stale, self.since_best("val_loss", -1)) if plan.recipe == "tuned" else stale) >= plan.patience


def fit(
    model: keras.Model, dataset: Dataset, plan: Plan, seed: int, hardware: Hardware, checkpoint: Path
) -> tuple[Progress, Predictor]:
    """Train from the checkpoint if there is one, and leave the model with its best weights."""
    began = time.perf_counter()
    stepper, predict = Stepper(model, dataset, plan, hardware), Predictor(model, dataset)
    variables = [*model.variables, *stepper.optimizer.variables]
    state, best = _restore(checkpoint, variables) if checkpoint.exists() else (Progress(), [])
    saved, began, done = began, began - state.seconds, state.epoch
    batches = training_batches(dataset, plan, seed, done)
    if hardware.strategy.num_replicas_in_sync > 1:
        batches = hardware.strategy.experimental_distribute_dataset(batches)
    batches = iter(batches)
    val, steps, count, status = dataset.splits["val"], plan.steps_an_epoch, 1, ""

    with progress("Training", plan.epochs * steps, done * steps) as update:
        while state.epoch < plan.epochs and not state.should_stop(plan):
            epoch = min(state.epoch + plan.epochs_a_round, plan.epochs)
            step, end, figures = state.epoch * steps, epoch * steps, []
            while step < end:
                rates, start = (
                    [plan.rate(s, state.halvings) for s in range(step, min(step + count, end))],
                    time.time(),
                )
                figures.append(stepper.run(batches, rates))
                count = int(np.clip(len(rates) * CALL_SECONDS / max(time.time() - start, 1e-6), 1, MAX_STEPS))
                step += len(rates)
                _check_finite(figures[-1], step, plan, hardware)
                update(step, status)
            state.first_loss = float(figures[0][0, 0]) if state.first_loss is None else state.first_loss
            loss, accuracy = np.concatenate(figures).mean(0).tolist()
            scores = _validate(predict(val), dataset, step, plan, hardware)
            state.seconds = time.perf_counter() - began
            row = {
                "epoch": epoch,
                "loss": loss,
                "accuracy": accuracy,
                "lr": rates[-1],
                "seconds": state.seconds,
            }
            state.history.append({**row, **scores})
            status = f"epoch {epoch}/{plan.epochs}, loss {loss:.3f}, validation {scores['val_accuracy']:.2%}"
            if state.latest_is_best(plan, len(val)):
                state.kept_epoch, best = epoch, model.get_weights()
            flat = state.since_best("val_loss", -1)
            state.halvings += plan.recipe == "plateau" and flat > 0 and flat % FLAT_EPOCHS == 0
            if epoch < plan.epochs and time.perf_counter() - saved > CHECKPOINT_GAP:
                _save(checkpoint, state, variables, best)
                saved = time.perf_counter()
    model.set_weights(best)
    state.seconds = time.perf_counter() - began
    return state, predict


def _validate(outputs: np.ndarray, dataset: Dataset, step: int, plan: Plan, hardware: Hardware) -> dict[str, float]:
    _check_finite(outputs, step, plan, hardware)
    if outputs.min() < 0 or not np.allclose(outputs.sum(1), 1, atol=0.01):
        raise InputError("The model must return probabilities. End the builder with task.classify(...).")
    labels = dataset.samples.labels[dataset.splits["val"]]
    hits = outputs.argmax(1) == labels
    return {
        "val_loss": float(-np.log(outputs[np.arange(len(labels)), labels].clip(1e-7)).mean()),
        "val_accuracy": float(hits.mean()),
        "val_score": float(np.average(hits, weights=dataset.class_weights[labels].astype(float))),
    }


def _check_finite(values: np.ndarray, step: int, plan: Plan, hardware: Hardware) -> None:
    if np.isfinite(values).all():
        return
    cause = f"The learning rate is likely too high: try --lr {min(plan.lr / 10, 0.001):g}, or --clipnorm 1."
    if step == 1 and values.shape == (1, 2):
        cause = "No weight had changed yet, so look for a division by zero or an overflow in the builder's layers."
    if hardware.mixed:
        cause += " Values may also have outgrown float16: try --no-mixed-precision."
    raise Diverged(f"The loss became NaN or infinite by step {step}. {cause}")


def _save(path: Path, state: Progress, variables: list[Any], best: list[np.ndarray]) -> None:
    with atomic(path) as draft:
        np.savez(draft, *(variable.numpy() for variable in variables), *best, state=json.dumps(asdict(state)))


def _restore(path: Path, variables: list[Any]) -> tuple[Progress, list[np.ndarray]]:
    with (
        reading(path, "Delete that file to train from the start."),
        np.load(path, allow_pickle=False) as file,
    ):
        state = Progress(**json.loads(str(file["state"])))
        arrays = [file[f"arr_{index}"] for index in range(len(file.files) - 1)]
        for variable, value in zip(variables, arrays, strict=False):
            variable.assign(value)
    note(f"Going on after epoch {state.epoch}.")
    return state, arrays[len(variables) :]

"""Regression: one number, or several, for each sample."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.objectives import Interpretation, Objective, OutputHints, Skill
from catalogue.objectives.regress.foreign import interpret
from catalogue.objectives.regress.labels import look_continuous, read_values
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.records import Json
from catalogue.statistics import Estimate
from catalogue.training.recipes import Plan, Tuning

MOST_NOISE = 1.1  # times the RMSE
EXTREMES = 2  # samples at either end of each target that join the calibration, so that int8 can reach those values


class Regression(Objective):
    """The model learns standardised targets. A sample's merit is minus its mean squared error in those units."""

    name = "regress"
    head = {"name": "linear", "kernel_initializer": "zeros"}  # training starts from the mean
    baseline_name = "mean"
    ensemble_name = "histogram boosting"
    chance_loss = 0.5
    bears_clipping = False
    claims = staticmethod(look_continuous)
    read = staticmethod(read_values)

    def __init__(self, decoder: ValueDecoder) -> None:
        super().__init__(decoder)
        self.names, self.mean, self.scale = decoder.names, np.array(decoder.mean), np.array(decoder.scale)

    def describe(self) -> list[str]:
        show, targets = self.metric.show, zip(self.names, self.mean, self.scale, strict=True)
        each = [f"{name} (mean {show(mean)}, standard deviation {show(scale)})" for name, mean, scale in targets]
        return [f"Regression of {listed(each)}."]

    def calibration(self, labels: np.ndarray, count: int) -> np.ndarray:
        order = np.argsort(labels, 0, kind="stable")
        extremes = np.concatenate([order[:EXTREMES], order[-EXTREMES:]]).ravel()[:count]
        return np.union1d(np.arange(min(count, len(labels))), extremes)

    @staticmethod
    def activate(x: Any) -> Any:
        return keras.layers.Identity(dtype="float32", name="values")(x)

    @staticmethod
    def adapt(tuning: Tuning) -> Tuning:
        """No augmentation: a shift, a zoom or a gain keeps a class, but may well change a value.

        Short schedules are made up to three times as long, since a value takes longer to learn than a class.
        """
        epochs, steps = (
            max(tuning.epochs, min(3 * tuning.epochs, 30)),
            max(tuning.min_steps, min(3 * tuning.min_steps, 1800)),
        )
        return replace(tuning, epochs=epochs, min_steps=steps, augment=0, label_smoothing=0, skip_below=0)

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return ((labels - self.mean) / self.scale).astype(np.float32)

    def losses(self, outputs: Any, targets: Any, plan: Plan) -> tuple[Any, Any, Any]:
        squares = tf.reduce_mean(tf.square(tf.cast(outputs, tf.float32) - targets), 1)
        return squares / 2, -squares, tf.ones_like(squares)  # skipping any sample would bias the fit

    def validation_loss(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        if len(outputs) > 1 and np.abs(outputs.sum(1) - 1).max() < 1e-5 and outputs.min() >= 0:
            raise InputError("The model returns probabilities, not values. End the builder with task.head(...).")
        return float(np.square(outputs - self.targets(labels)).mean() / 2)

    def merits(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return -np.square((predictions - labels) / self.scale).mean(1)

    def as_good(self, merits: np.ndarray, lead: Estimate) -> bool:
        """One huge miss is a standard error of its own, whatever its size, so noise excuses only so much."""
        return lead.within_noise() and lead.mean <= (MOST_NOISE**2 - 1) * -merits.mean()

    def score(self, merit: float) -> float:
        return math.sqrt(max(-merit, 0)) * (float(self.scale[0]) if len(self.scale) == 1 else 1)

    def margins(self, merits: np.ndarray) -> tuple[float, float]:
        """On the logarithm of the mean square, since squared errors are far from symmetric."""
        mean, error, _ = Estimate.of(-merits)
        factor = math.exp(1.96 * error / mean) if mean else 1
        return mean * (factor - 1), mean * (1 - 1 / factor)

    def goal(self, usual: float) -> float:
        return float(f"{1.03 * usual:.3g}")

    def excess_loss(self, ours: np.ndarray, reference: np.ndarray, labels: np.ndarray, tolerance: float) -> str | None:
        squares = [np.square(self.decoder.predict(outputs) - labels).T for outputs in (ours, reference)]
        for name, new, old in zip(self.names, *squares, strict=True):
            after, before = math.sqrt(new.mean()), math.sqrt(old.mean())
            if tolerance < 1 and after > before * (1 + tolerance) and not self.as_good(-old, Estimate.of(new - old)):
                show = self.metric.show
                return f"it loses on {name!r}: the validation RMSE rises from {show(before)} to {show(after)}."
        return None

    def headline(self, result: Json) -> tuple[str, str]:
        show = self.metric.show

        def details(part: str) -> str:
            if len(self.names) == 1:
                return f"MAE {show(result[f'{part}_mae'])}, R² {show(result[f'{part}_r2'])}"
            return "RMSE " + listed(f"{name} {show(one)}" for name, one in result[f"{part}_rmse_by_target"].items())

        others = f"the mean scores {show(result['baseline_score'])}; 90% intervals hold {result['test_coverage']:.1%}"
        return details("val"), f"{details('test')}; {others}"

    def interpret(self, outputs: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Interpretation:
        return interpret(ValueDecoder(self.names, self.mean.tolist(), self.scale.tolist()), outputs, labels, hints)

    def baseline(self, count: int) -> np.ndarray:
        return np.zeros((count, len(self.names)))

    def ensemble(self, x: np.ndarray, labels: np.ndarray) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(HistGradientBoostingRegressor(random_state=0)).fit(x, labels)

    def skill(self, outputs: np.ndarray, labels: np.ndarray) -> Skill:
        unexplained = Estimate.of(-self.merits(self.decoder.predict(outputs), labels))
        return Skill(
            "The share of the training variance that is explained", 1 - unexplained.mean, unexplained.error, low=0.3
        )

    def bins(self, labels: np.ndarray) -> np.ndarray:
        return np.digitize(self.targets(labels)[:, 0], [-0.5, 0.5])

    def label_shift(self, labels: np.ndarray) -> str | None:
        shifts = self.targets(labels).mean(0)
        worst = np.abs(shifts).argmax()
        if abs(shifts[worst]) < max(0.5, 4 / math.sqrt(len(labels))):
            return None
        ours, theirs = (self.metric.show(mean[worst]) for mean in (self.mean, labels.mean(0)))
        return f"{self.names[worst]!r} averages {ours} in the training set, but {theirs} in the validation set."


OBJECTIVE = Regression

"""Classification: one of several classes for each sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from catalogue.backend import keras, tf
from catalogue.objectives import Interpretation, Objective, OutputHints, Skill
from catalogue.objectives.classify.foreign import assume, interpret
from catalogue.objectives.classify.labels import missing_classes, read_classes
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.records import Json
from catalogue.training.recipes import Plan

UNBALANCED = 3  # the ratio of the largest class to the smallest from which classes are weighted
STRAYS = 2  # a class of no more training samples is likely a typing error, and is not weighted up
FREE_SAMPLES = 2  # that a file may lose, whatever the tolerance
CLASS_TOLERANCE = 0.1  # what any one class may lose beyond the overall tolerance
FOREST_ROWS, ROWS_A_TREE = 50_000, 15_000  # with more, the forest takes longer than the networks


class Classification(Objective):
    """A sample's merit is 1 if its class is right, and else 0."""

    name = "classify"
    head = {"name": "logits"}
    baseline_name = "majority class"
    ensemble_name = "random forest"
    aliases = {"baseline_score": "majority_accuracy", "test_scores": "test_accuracies"}
    read = staticmethod(read_classes)

    def __init__(self, decoder: ClassDecoder) -> None:
        super().__init__(decoder)
        self.classes, self.counts = decoder.names, np.array(decoder.train_counts)
        self.chance_loss = math.log(max(len(self.classes), 1))
        self.class_weights, real = np.ones(len(self.classes), np.float32), self.counts > STRAYS
        self.unbalanced = bool(real.any() and self.counts[real].max() >= UNBALANCED * self.counts[real].min())
        if self.unbalanced:  # rare classes would be drowned out
            self.class_weights[real] = self.counts[real].mean() / self.counts[real]

    def describe(self) -> list[str]:
        weighted = ["The classes are unbalanced, so training weights each of them equally."] * self.unbalanced
        return [f"{len(self.classes)} classes: {listed(self.classes, 12)}.", *weighted]

    def untested(self, labels: np.ndarray) -> list[str]:
        return missing_classes(self.classes, labels)

    def calibration(self, labels: np.ndarray, count: int) -> np.ndarray:
        share = max(2, count // len(self.classes))
        return np.concatenate([np.flatnonzero(labels == label)[:share] for label in range(len(self.classes))])

    @staticmethod
    def activate(x: Any) -> Any:
        return keras.layers.Activation("softmax", dtype="float32", name="probabilities")(x)

    def losses(self, outputs: Any, targets: Any, plan: Plan) -> tuple[Any, Any, Any]:
        exact = outputs.op.type == "Softmax"  # the logits are exact, and spare the softmax
        logs = tf.nn.log_softmax(outputs.op.inputs[0]) if exact else tf.math.log(tf.maximum(outputs, 1e-7))
        truth = tf.one_hot(targets, len(self.classes))
        smoothed = truth * (1 - plan.label_smoothing) + plan.label_smoothing / len(self.classes)
        losses = -tf.linalg.matvec(truth, self.class_weights) * tf.reduce_sum(smoothed * logs, 1)
        hits = tf.cast(tf.argmax(logs, 1, tf.int32) == targets, tf.float32)
        return losses, hits, tf.reduce_sum(truth * (smoothed - tf.exp(logs)), 1)  # the loss alone boosts rare classes

    def validation_loss(self, outputs: np.ndarray, labels: np.ndarray) -> float:
        if outputs.min() < 0 or not np.allclose(outputs.sum(1), 1, atol=0.01):
            raise InputError("The model must return probabilities. End the builder with task.head(...).")
        return float(-np.log(outputs[np.arange(len(labels)), labels].clip(1e-7)).mean())

    def merits(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (predictions == labels).astype(float)

    def weights(self, labels: np.ndarray) -> np.ndarray | None:
        return self.class_weights[labels].astype(float) if self.unbalanced else None

    def score(self, merit: float) -> float:
        return min(max(merit, 0.0), 1.0)

    def margins(self, merits: np.ndarray) -> tuple[float, float]:
        """Wilson's, which holds near 100% too."""
        mean, count, z = float(merits.mean()), len(merits), 1.959964
        centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
        half = z * math.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
        return mean - centre + half, centre + half - mean

    def goal(self, usual: float) -> float:
        return math.floor(100 * usual - 0.5) / 100

    def excess_loss(self, ours: np.ndarray, reference: np.ndarray, labels: np.ndarray, tolerance: float) -> str | None:
        lost = (reference.argmax(1) == labels).astype(int) - (ours.argmax(1) == labels)
        if lost.sum() > max(tolerance * len(lost), FREE_SAMPLES):
            return (
                f"it loses {100 * lost.mean():.2f} points of validation accuracy ({lost.sum()} of {len(lost)} samples)."
            )
        by_class, counts = np.bincount(labels, lost), np.bincount(labels)
        excess = by_class - np.maximum((tolerance + CLASS_TOLERANCE) * counts, FREE_SAMPLES)
        if excess[worst := excess.argmax()] > 0:
            name = self.classes[worst]
            return f"it loses {by_class[worst]:.0f} of the {counts[worst]} validation samples of class {name!r}."
        return None

    def headline(self, result: Json) -> tuple[str, str]:
        return "", f"balanced {result['test_balanced_accuracy']:.2%}, majority class {result['baseline_score']:.2%}"

    def interpret(self, outputs: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Interpretation:
        return interpret(ClassDecoder(self.classes, self.counts.tolist()), outputs, labels, hints)

    assume = staticmethod(assume)

    def translated(self, predictions: np.ndarray, names: list[str]) -> np.ndarray:
        return np.array([self.classes.index(name) if name in self.classes else -1 for name in names])[predictions]

    def baseline(self, count: int) -> np.ndarray:
        return np.broadcast_to(self.counts / self.counts.sum(), (count, len(self.counts)))

    def ensemble(self, x: np.ndarray, labels: np.ndarray) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        rows, weight = min(len(x), ROWS_A_TREE), "balanced" if self.unbalanced else None
        forest = RandomForestClassifier(200, max_samples=rows, random_state=0, n_jobs=-1, class_weight=weight)
        return forest.fit(x[:FOREST_ROWS], labels[:FOREST_ROWS])

    def skill(self, outputs: np.ndarray, labels: np.ndarray) -> Skill:
        value = self.decoder.scores(outputs, labels)["balanced_accuracy"]
        return Skill("Balanced accuracy", value, math.sqrt(value * (1 - value) / len(labels)), low=0.85)

    def bins(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def label_shift(self, labels: np.ndarray) -> str | None:
        expected, found = self.counts / self.counts.sum(), np.bincount(labels, minlength=len(self.counts)) / len(labels)
        excess = np.abs(found - expected) - np.maximum(0.1, 4 * np.sqrt(expected * (1 - expected) / len(labels)))
        worst = excess.argmax()
        shares = f"{expected[worst]:.0%} of the training set, but {found[worst]:.0%} of the validation set"
        return f"Class {self.classes[worst]!r} is {shares}." if excess[worst] > 0 else None


OBJECTIVE = Classification

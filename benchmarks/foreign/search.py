"""Finding, on validation data, how a file is to be fed and read."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

from benchmarks.foreign.classes import Order, found_order, label_texts, stated_order
from benchmarks.foreign.data import TRIED, Offer
from benchmarks.foreign.feeds import Feed, feeds
from catalogue.runtime.arrays import check_size
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Inputs, Rows, Samples
from catalogue.statistics import Estimate

FIRST_ROUND, BEHIND = 100, 0.1  # samples that every feed gets; one that is this far behind then gets no more
OVERCONFIDENT = 5  # times as many errors as its probabilities foretell


class Attempt(NamedTuple):
    feed: Feed
    order: Order
    predicted: np.ndarray
    hits: np.ndarray
    confidence: float  # the mean probability of its answers


class Search:
    """After `run`, `notes` says what was found."""

    def __init__(self, path: Path, offer: Offer) -> None:
        self.offer, self.notes = offer, list[str]()
        self.output = _class_output(Model(path), len(offer.classes))
        self.model = Model(path, output=self.output, forgetful=True)
        self.outputs = max(int(self.model.output["shape"][-1]), 2)
        self.stated = stated_order(path, offer.classes, self.outputs)
        numbered = all(name.isdecimal() and int(name) < self.outputs for name in offer.classes)
        if self.outputs != len(offer.classes) and not (self.stated or numbered):
            raise InputError(
                f"{path} has {self.outputs} outputs, but {offer.name} has {len(offer.classes)} classes. "
                "Put a labels.txt beside it that names each output, a line each."
            )

    def run(self) -> tuple[Samples, float | None]:
        """The test samples as the file wants them, labelled by its outputs; and its validation accuracy."""
        train, val, test = np.split(np.arange(sum(self.offer.counts)), np.cumsum(self.offer.counts)[:2])
        tried = val if len(val) else np.random.default_rng(0).permutation(test)[:TRIED]
        first = [self._attempt(feed, tried[:FIRST_ROUND]) for feed in self._feeds(train)]
        least = max(one.hits.mean() for one in first) - BEHIND
        best = _likeliest([self._attempt(one.feed, tried) for one in first if one.hits.mean() >= least])
        self._explain(best, tried, "validation data" if len(val) else "the scored samples, for lack of others")
        samples = self._fed(best.feed, test)
        samples.arrays["labels"] = best.order.outputs[samples.labels]
        return samples, float(best.hits.mean()) if len(val) else None

    def _feeds(self, train: np.ndarray) -> list[Feed]:
        forms = self.offer.forms
        if not isinstance(forms[0], Rows):
            return [Feed(0, "graphs encoded as for our own models", np.asarray)]
        tensor = self.model.inputs[_data_input(self.model)]
        shape, unscaled = tensor["shape"].tolist(), tensor["dtype"] == np.int8 and not tensor["quantization"][0]
        sample = tuple(shape[1:] if shape[0] == 1 else shape)
        if found := list(feeds([form.arrays["x"][train] for form in forms], sample, self.offer.images, unscaled)):
            return found
        raise InputError(
            f"{self.model.path} takes input of shape {shape}, but one sample of {self.offer.name} has "
            f"{list(forms[-1].shape)}. Use the kind and size of data that it was trained on, and a batch of 1."
        )

    def _fed(self, feed: Feed, indices: np.ndarray) -> Samples:
        samples = self.offer.forms[feed.form].take(indices)
        if not isinstance(samples, Rows):
            return samples.compact()
        check_size(self.offer.name, 4 * len(samples) * math.prod(self.model.inputs[_data_input(self.model)]["shape"]))
        x, inputs = feed.apply(samples.arrays["x"]), self.model.inputs
        if len(inputs) == 1:
            return Rows(x=x, labels=samples.labels)
        states = {name: np.zeros((len(x), *tensor["shape"]), np.float32) for name, tensor in inputs.items()}
        return Inputs(**states | {_data_input(self.model): x}, labels=samples.labels)

    def _attempt(self, feed: Feed, indices: np.ndarray) -> Attempt:
        answers, labels = self.model.predict_on_all_cores(self._fed(feed, indices)), self.offer.forms[0].labels[indices]
        predicted = ClassDecoder([]).predict(answers)
        order = self.stated or found_order(self.offer.classes, self.outputs, predicted, labels)
        return Attempt(feed, order, predicted, order.hits(predicted, labels), _probabilities(answers).max(1).mean())

    def _explain(self, best: Attempt, tried: np.ndarray, data: str) -> None:
        path, classes, labels = self.model.path, self.offer.classes, self.offer.forms[0].labels[tried]
        by_output = listed((classes[index] for index in np.argsort(best.order.outputs)), 40)
        origin = best.order.origin + ("" if self.stated else f", which fits best on {data}")
        self.notes.append(f"{path} gets {best.feed.description}: no other way is clearly better on {data}.")
        self.notes.append(f"{path} gives its classes in the order {by_output}: by {origin}.")
        if not self.stated and (ignored := next(label_texts(path), None)):
            self.notes.append(
                f"{path}: the labels in {ignored[0]} are not those of {self.offer.name}, so they are not used."
            )
        if best.hits.mean() < np.bincount(labels).max() / len(labels) + 0.05:
            self.notes.append(
                f"{path} does hardly better than guessing. It may need a preprocessing that was not tried."
            )
        other = found_order(classes, self.outputs, best.predicted, labels).hits(best.predicted, labels).mean()
        if other > best.hits.mean() + 0.2:
            self.notes.append(
                f"{path}: another order scores {other:.0%} against {best.hits.mean():.0%}. Check {origin}."
            )


def _likeliest(attempts: list[Attempt]) -> Attempt:
    """The first that is as accurate as any but for noise, and not overconfident, as too large a scale makes it."""
    best = max(attempts, key=lambda one: one.hits.sum())
    close = [one for one in attempts if Estimate.of(best.hits.astype(int) - one.hits).within_noise(errors=2)]
    return next((one for one in close if OVERCONFIDENT * (1 - one.confidence) >= 1 - one.hits.mean()), close[0])


def _probabilities(answers: np.ndarray) -> np.ndarray:
    """One for each class, whether the file gives those or logits."""
    logits = answers.min() < 0 or answers.max() > 1
    if answers.shape[1] == 1:
        answers = np.hstack([0 * answers if logits else 1 - answers, answers])
    return special.softmax(answers, 1) if logits else answers


def _class_output(model: Model, classes: int) -> int:
    """The output with a value for each class; of several, one that is not a state to be fed back."""
    fed = [tensor["shape"].tolist() for tensor in model.inputs.values()]
    shapes = [tensor["shape"].tolist() for tensor in model.interpreter.get_output_details()]
    return min(range(len(shapes)), key=lambda i: (max(math.prod(shapes[i]), 2) != classes, shapes[i] in fed))


def _data_input(model: Model) -> str:
    """The one input that takes a sample. Any others must be states, which an output of the same shape hands back."""
    returned = [tensor["shape"].tolist() for tensor in model.interpreter.get_output_details()]
    names = [name for name, tensor in model.inputs.items() if name == "x" or tensor["shape"].tolist() not in returned]
    if len(names) != 1:
        raise InputError(
            f"{model.path} has the inputs {listed(model.inputs)}, but a sample can fill only one. "
            "Leave out --data to time it on noise."
        )
    return names[0]

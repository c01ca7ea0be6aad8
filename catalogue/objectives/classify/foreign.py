"""The outputs of a model that was trained elsewhere: which class each stands for, and whether they are logits."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from catalogue.objectives import Interpretation, OutputHints
from catalogue.objectives.classify.labels import match_classes
from catalogue.runtime.adapter import Readout
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import InputError, listed

CLEAR = (2.0, 4.0)  # the least and most standard errors by which a free order must win
OVERCONFIDENT = 5  # times as many errors as its probabilities foretell
UNDERCONFIDENT = 0.25
ROUNDING = 0.01  # by which a quantized probability may pass 0 or 1


class Order(NamedTuple):
    outputs: np.ndarray  # the output of each of the data's classes
    origin: str
    names: list[str] = []  # of all outputs, where they are stated

    def hits(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return predicted == self.outputs[labels]


def interpret(data: ClassDecoder, outputs: np.ndarray, labels: np.ndarray, hints: OutputHints) -> Interpretation:
    readout, said = _readout(outputs, hints)
    probabilities = readout.apply(outputs)
    predicted, count, model = probabilities.argmax(1), probabilities.shape[1], hints.model
    stated = stated_order(hints, data.names, count)
    if not stated and count != len(data.names) and not _are_numbered(data.names, count):
        raise InputError(
            f"{model} has {outputs.shape[1]} outputs, but the data has {len(data.names)} classes. "
            "Check --data and --label. If the data has only some of its classes, name each output with --classes, or "
            "in a labels.txt beside it, a line each."
        )
    found = found_order(data.names, count, predicted, labels)
    order, counts = stated or found, [0] * count
    names = list(order.names or map(str, range(count)))
    for output, name, samples in zip(order.outputs, data.names, data.train_counts, strict=True):
        names[output], counts[output] = name, samples

    accuracy, best = (one.hits(predicted, labels).mean() for one in (order, found))
    notes = [said, _order_note(model, names, order.origin + ("" if stated else ", which fits best"))]
    if hints.names and not stated:
        notes.append(f"{model}: the labels in {hints.names[0][0]} are not those of the data, so they are not used.")
    if best > accuracy + 0.2:
        notes.append(f"{model}: another order scores {best:.0%} against {accuracy:.0%}. Check {order.origin}.")
    # Too large an input scale makes a model overconfident, and too small a one makes it doubt its right answers.
    doubt = 1 - probabilities.max(1).mean()
    plausible = (1 - best) / OVERCONFIDENT <= doubt <= 2 * (1 - best) + UNDERCONFIDENT
    return Interpretation(
        ClassDecoder(names, counts), readout, notes, bool(plausible), found.hits(predicted, labels) * 1.0
    )


def assume(outputs: np.ndarray, hints: OutputHints) -> Interpretation | None:
    count = max(outputs.shape[1], 2)
    for origin, names in hints.names:
        if len(names) == count:
            readout, said = _readout(outputs, hints)
            return Interpretation(ClassDecoder(names), readout, [said, _order_note(hints.model, names, origin)])
    if hints.binding:
        raise InputError(f"{hints.model} tells {count} classes apart, so --classes takes {count} names.")
    return None


def stated_order(hints: OutputHints, classes: list[str], outputs: int) -> Order | None:
    """By the first list of names that has an output for each class."""
    for origin, names in hints.names:
        places = match_classes(classes, names)
        if len(names) == outputs and places.min() >= 0 and len(set(places)) == len(places):
            return Order(places, origin, names)
    if hints.binding:
        raise InputError(f"--classes takes {outputs} names for {hints.model}, with the data's: {listed(classes, 40)}.")
    return None


def found_order(classes: list[str], outputs: int, predicted: np.ndarray, labels: np.ndarray) -> Order:
    """The best of the usual orders, or else the assignment that fits these samples clearly better."""
    from scipy.optimize import linear_sum_assignment

    usual = [Order(np.arange(len(classes)), "the order of the data")] if outputs == len(classes) else []
    usual += [Order(np.argsort(np.argsort(classes)), "sorting their names as text")] * len(usual)
    if _are_numbered(classes, outputs):
        usual.append(Order(np.array(list(map(int, classes))), "their numbers"))
    counts = np.zeros((len(classes), outputs))
    np.add.at(counts, (labels, predicted), 1)
    free = Order(linear_sum_assignment(counts, maximize=True)[1], "matching its answers to the labels")
    if not usual:
        return free
    best = max(usual, key=lambda order: order.hits(predicted, labels).sum())
    gains = free.hits(predicted, labels).astype(int) - best.hits(predicted, labels)
    clear = np.clip(math.sqrt(2 * math.lgamma(len(classes) + 1)), *CLEAR)  # how far the best of all orders gets by luck
    return free if gains.sum() > min(clear * np.linalg.norm(gains), 0.5 * len(labels)) else best


def _are_numbered(classes: list[str], outputs: int) -> bool:
    return all(name.isdecimal() and int(name) < outputs for name in classes)


def _readout(outputs: np.ndarray, hints: OutputHints) -> tuple[Readout, str]:
    """What makes a probability for each class, and a note. A single output is that of the second class."""
    if hints.mean or hints.std:
        raise InputError("--output-mean and --output-std are for regression. Leave them out, or add --task regress.")
    bounded = outputs.min() >= -ROUNDING and outputs.max() <= 1 + ROUNDING
    form = hints.form_among("probabilities", "logits") or ("probabilities" if bounded else "logits")
    if form == "logits":
        readout = Readout([0.0, 1.0] if outputs.shape[1] == 1 else [1.0], softmax=True)
        return readout, f"{hints.model} gives logits, which are turned into probabilities."
    if not bounded:
        raise InputError(f"{hints.model} gives {outputs.min():.3g} to {outputs.max():.3g}. Try --outputs logits.")
    readout = Readout([-1.0, 1.0], [1.0, 0.0]) if outputs.shape[1] == 1 else Readout()
    return readout, f"{hints.model} gives probabilities."


def _order_note(model: str, names: list[str], origin: str) -> str:
    return f"{model} gives its classes in the order {listed(names, 40)}: by {origin}."

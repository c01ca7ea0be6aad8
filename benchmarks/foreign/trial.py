"""Trying out someone else's file, in a child process: a damaged one can crash the runtime."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catalogue.isolation import Crashed, Report, Stopped, isolated
from catalogue.runtime import scores
from catalogue.runtime.errors import InputError, WorkError, listed
from catalogue.runtime.made_up import made_up
from catalogue.runtime.measure import Job
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Inputs, Rows, Samples
from export.anatomy import describe

if TYPE_CHECKING:
    from benchmarks.foreign.data import Offer

FIRST_ROUND, FINALISTS = 100, 3  # samples that every feed gets, and the feeds that then get all


def try_out(path: Path, offer: Offer | None) -> tuple[Job, str | None, float | None, list[str]]:
    """The file's job, the name of its data, its validation accuracy and the classes that no test sample has."""
    with tempfile.TemporaryDirectory() as scratch:
        order: dict[str, Any] = {"path": path, "folder": scratch, "data": None}
        if offer:
            order["data"] = {**vars(offer), "forms": len(offer.forms)}
            for number, form in enumerate(offer.forms):
                form.save(Path(scratch, f"{number}.npz"))
        try:
            (found,) = isolated(f"{__name__}:_try", order)
        except (Crashed, Stopped) as cause:
            raise WorkError(f"{path} crashes the runtime ({cause}). It may be damaged.") from None
        job = Job(path, Samples.load(Path(scratch, "fed.npz")), {"format": "foreign", "output": found["output"]})
    say(*found["notes"])
    if offer is None:
        return job, None, None, []
    untested = scores.untested(offer.classes, offer.forms[0].labels[-offer.counts[2] :])
    say(*scores.coverage(offer.classes, untested))
    return job, offer.name, found["val_accuracy"], untested


def _try(report: Report, path: str, folder: str, data: dict[str, Any] | None) -> None:
    describe(Path(path))
    if data is None:
        model = Model(Path(path), forgetful=True)
        fed, found = made_up(model, pixels=False), {"output": 0}
        notes = [f"{path} comes without samples, so it is timed on noise. For its accuracy, add --data."]
    else:
        forms = [Samples.load(Path(folder, f"{number}.npz")) for number in range(data.pop("forms"))]
        output = _class_output(Model(Path(path)), len(data["classes"]))
        model, notes = Model(Path(path), output=output, forgetful=True), []
        fed, val_accuracy = _best_feed(model, forms, notes, **data)
        found = {"output": output, "val_accuracy": val_accuracy}  # type: ignore[dict-item]
    model.predict_on_all_cores(fed)
    if model.stateful:
        notes.append(f"{path} keeps state between calls, so that is cleared before each sample.")
    fed.save(Path(folder, "fed.npz"))
    report(**found, notes=notes)


def _class_output(model: Model, classes: int) -> int:
    """The output with a value for each class; of several, one that is not a state to be fed back."""
    fed = [tensor["shape"].tolist() for tensor in model.inputs.values()]
    shapes = [tensor["shape"].tolist() for tensor in model.interpreter.get_output_details()]
    return min(range(len(shapes)), key=lambda i: (max(math.prod(shapes[i][1:]), 2) != classes, shapes[i] in fed))


def _data_input(model: Model) -> str:
    """The one input that takes a sample. Any others must be states, which an output of the same shape hands back."""
    returned = [tensor["shape"].tolist() for tensor in model.interpreter.get_output_details()]
    names = [name for name, tensor in model.inputs.items() if tensor["shape"].tolist() not in returned]
    if len(model.inputs) == 1:
        return "x"
    if len(names) != 1:
        raise InputError(
            f"{model.path} has the inputs {listed(model.inputs)}, but a sample can fill only one. "
            "Leave out --data to time it on noise."
        )
    return names[0]


def _best_feed(
    model: Model, forms: list[Samples], notes: list[str], name: str, classes: list[str], images: bool, counts: list[int]
) -> tuple[Samples, float | None]:
    """The test samples as the file wants them, labelled by its outputs; and its validation accuracy."""
    from benchmarks.foreign.classes import found_order, stated_order
    from benchmarks.foreign.feeds import Feed, feeds

    outputs, labels = max(int(model.output["shape"][-1]), 2), forms[0].labels
    stated = stated_order(model.path, classes, outputs)
    if outputs != len(classes) and not stated and not all(one.isdecimal() and int(one) < outputs for one in classes):
        raise InputError(
            f"{model.path} has {outputs} outputs, but {name} has {len(classes)} classes. "
            "Put a labels.txt beside it that names each output, a line each."
        )
    train, val, test = np.split(np.arange(len(labels)), np.cumsum(counts)[:2])
    tried = val if len(val) else np.random.default_rng(0).permutation(test)[:1000]

    if isinstance(forms[0], Rows):
        main = _data_input(model)
        tensor = model.inputs[main]
        unscaled = tensor["dtype"] == np.int8 and not tensor["quantization"][0]
        shape = tuple(tensor["shape"][len(tensor["shape"]) > 1 :].tolist())
        options = list(feeds([form.arrays["x"][train] for form in forms], shape, images, unscaled))
        if not options or (len(tensor["shape"]) > 1 and tensor["shape"][0] > 1):
            raise InputError(
                f"{model.path} takes input of shape {tensor['shape'].tolist()}, but one sample of {name} has "
                f"{list(forms[-1].shape)}. Use the kind and size of data that it was trained on, and a batch of 1."
            )
    else:
        options = [Feed(0, "graphs encoded as for our own models", np.asarray)]

    def fed(feed: Feed, indices: np.ndarray) -> Samples:
        samples = forms[feed.form].take(indices)
        if not isinstance(samples, Rows):
            return samples.compact()
        x = feed.apply(samples.arrays["x"])
        states = {key: np.zeros((len(x), *one["shape"][1:]), np.float32) for key, one in model.inputs.items()}
        return Rows(x=x, labels=samples.labels) if main == "x" else Inputs(**states | {main: x}, labels=samples.labels)

    def judged(feed: Feed, indices: np.ndarray) -> tuple[float, float, Any, np.ndarray]:
        answers = model.predict_on_all_cores(fed(feed, indices))
        predicted = scores.predicted(answers)
        order = stated or found_order(classes, outputs, predicted, labels[indices])
        return (
            order.hits(predicted, labels[indices]).mean(),
            _likelihood(answers, order.outputs[labels[indices]]),
            order,
            predicted,
        )

    if len(options) > FINALISTS and len(tried) > FIRST_ROUND:
        first = [judged(feed, tried[:FIRST_ROUND])[0] for feed in options]
        ranked = np.argsort(np.negative(first), kind="stable")
        close = [place for rank, place in enumerate(ranked) if rank < FINALISTS or first[place] > max(first) - 0.03]
        options = [options[place] for place in sorted(close)]
    results = [judged(feed, tried) for feed in options]
    best = max(range(len(options)), key=lambda place: results[place][:2])
    accuracy, _, order, predicted = results[best]

    chosen_on = "validation data" if len(val) else "the scored samples, for lack of others"
    notes.append(f"{model.path} gets {options[best].description}: that scores best on {chosen_on}.")
    by_output = [classes[index] for index in np.argsort(order.outputs)]
    found_on = "" if stated else f", which fits best on {chosen_on}"
    notes.append(f"{model.path} gives its classes in the order {listed(by_output, 40)}: by {order.origin}{found_on}.")
    if stated and outputs == len(classes):
        other = found_order(classes, outputs, predicted, labels[tried]).hits(predicted, labels[tried]).mean()
        notes += [f"Another order scores {other:.0%} against {accuracy:.0%}. Check {order.origin}."] * (
            other > accuracy + 0.2
        )
    samples = fed(options[best], test)
    samples.arrays["labels"] = order.outputs[samples.labels]
    return samples, float(accuracy) if len(val) else None


def _likelihood(answers: np.ndarray, truth: np.ndarray) -> float:
    """Breaks ties in accuracy: the mean probability of the right class, where the answers are probabilities."""
    if answers.min() < 0 or answers.max() > 1:
        return 0.0
    answers = answers if answers.shape[1] > 1 else np.hstack([1 - answers, answers])
    return float(answers[np.arange(len(truth)), truth].mean())

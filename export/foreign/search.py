"""Finding, on samples outside the test part, how a model is to be fed and read."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from catalogue import objectives
from catalogue.data.forms import Form
from catalogue.data.raw import Parts, RawData
from catalogue.objectives import Interpretation
from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.decoders import Decoder
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.samples import Samples
from catalogue.statistics import Estimate
from export.foreign.feeds import Feeding, feedings
from export.foreign.label_files import output_hints
from export.foreign.model import ForeignModel
from export.foreign.options import ModelOptions

FIRST_ROUND, TRIED = 100, 1000  # samples that every feeding gets, and those that keep up
STATE_IT = "State the scale with --input-range, or --input-mean and --input-std."
MAY_HAVE_SEEN = "Nothing tells what {} was trained on. If that included these samples, its scores are too good."


class Match(NamedTuple):
    """A model fitted to a data set."""

    encoder: Encoder
    adapter: Adapter
    decoder: Decoder
    samples: Samples  # all of them, encoded, with labels for the model's own outputs
    score: float  # on those that were tried
    notes: list[str]


class Attempt(NamedTuple):
    feeding: Feeding
    reading: Interpretation
    merits: np.ndarray
    best_merits: np.ndarray  # a wrongly stated class order must not favour a feeding that breaks the model


class Search:
    """Without validation samples, the test samples must stand in."""

    def __init__(self, model: ForeignModel, raw: RawData, parts: Parts, options: ModelOptions) -> None:
        self.model, self.raw, self.parts, self.options = model, raw, parts, options
        self.objective = objectives.fitted(raw.labels.take(parts["train"]).fit())
        self.hints = output_hints(model.path, model.name, options)
        self.adapter = Adapter(output=model.output_for(len(raw.labels.names)))

    def run(self) -> Match:
        random, parts = np.random.default_rng(0), self.parts
        others = np.setdiff1d(parts["train"], parts["test"])  # a class order needs some samples of each class
        tried = np.concatenate([random.permutation(parts["val"]), random.permutation(others)])[:TRIED]
        data = "validation data" if len(tried) else "the scored samples, for lack of others"
        tried = random.permutation(tried if len(tried) else parts["test"])[:TRIED]
        contenders = self._feedings()
        if len(contenders) > 1:
            contenders = [one.feeding for one in _close(self._attempts(contenders, tried[:FIRST_ROUND]), errors=3)]
        close = _close(self._attempts(contenders, tried), errors=2)
        close = _close([one._replace(best_merits=one.merits) for one in close], errors=2)
        feeding, reading, merits, _ = self._refined(
            next((one for one in close if one.reading.plausible), close[0]), tried
        )

        why = "its scale is as stated" if self.options.scales else f"no other way is clearly better on {data}"
        notes = [
            f"{self.model.name} gets {feeding.scale}{feeding.form.remark}{feeding.layout}: {why}.",
            *reading.notes,
            *self.model.notes,
        ]
        if rivals := sorted({one.feeding.scale for one in close} - {feeding.scale}):
            notes.append(f"It scores as well on {listed(rivals, 3)}, so its scale may be wrong. {STATE_IT}")
        elif (
            not (self.options.scales or self.raw.kind.pixels)
            and feeding.feed
            and feeding.feed.gains != feeding.form.feed.gains
        ):
            notes.append(
                f"That scale comes from this data, and is wrong if its training data was unlike it. {STATE_IT}"
            )
        objective, labels = self.objective, self.raw.labels.values[tried]
        guesses = objective.merits(objective.decoder.predict(objective.baseline(len(tried))), labels)
        if Estimate.of(merits - guesses).within_noise(errors=2):
            notes.append(
                f"{self.model.name} does hardly better than guessing. It may need its columns or channels in another "
                f"order, a step such as a logarithm, or a scale that was not tried. {STATE_IT}"
            )
        encoded = feeding.form.samples
        samples = type(encoded)(**encoded.arrays | {"labels": self._labels(reading.decoder)})
        adapter = replace(self.adapter, feed=feeding.feed, readout=reading.readout)
        return Match(feeding.form.encoder, adapter, reading.decoder, samples, objective.score(merits.mean()), notes)

    def _refined(self, found: Attempt, tried: np.ndarray) -> Attempt:
        """The first variant of its form, unless another gains a standard error; then the likeliest of the rest."""
        forms = found.feeding.form.variants(self.options.resize)
        others = [found.feeding._replace(form=one) for one in forms if one is not found.feeding.form]
        attempts = [found] * (len(others) < len(forms)) + (self._attempts(others, tried) if others else [])
        attempts = [one._replace(best_merits=one.merits) for one in attempts]
        return attempts[0] if _close(attempts, errors=1)[0] is attempts[0] else _close(attempts[1:], errors=2)[0]

    def _labels(self, decoder: Decoder) -> np.ndarray:
        return self.raw.labels.matched(decoder, self.raw.name)

    def _feedings(self) -> list[Feeding]:
        raw, train = self.raw, self.parts["train"]
        if not raw.kind.stacks:
            return [
                Feeding(Form(raw, raw.fit(train), Feed.identity(0), ()), None, "graphs encoded as for our own models")
            ]
        self.adapter.input = self.model.data_input
        wanted = self.model.interface.inputs[self.adapter.input]
        if found := list(feedings(raw, train, wanted, self.options)):
            return found
        stated = " and fit the options" if self.options != ModelOptions() else ""
        if self.options.input_mean or self.options.input_std:
            stated += ": --input-mean and --input-std take one number, or one for each column or channel"
        raise InputError(
            f"{self.model.path} takes input of shape {list(wanted.shape)}, but no usual form of {raw.name}'s samples, "
            f"which we encode as {list(raw.encode(raw.fit(train)).shape)}, would have that{stated}. "
            "Use the kind and size of data that it was trained on, with only its columns, and a batch of 1."
        )

    def _attempts(self, contenders: list[Feeding], indices: np.ndarray) -> list[Attempt]:
        outputs: dict[int, np.ndarray] = {}
        for form in dict.fromkeys(one.form for one in contenders):
            places = [place for place, one in enumerate(contenders) if one.form is form]
            adapters = [replace(self.adapter, feed=contenders[place].feed) for place in places]
            outputs |= dict(zip(places, self.model.predict(form.take(indices), *adapters), strict=True))
        attempts = []
        for place, feeding in enumerate(contenders):
            if np.isfinite(outputs[place]).all():
                reading = self.objective.interpret(outputs[place], self.raw.labels.values[indices], self.hints)
                predictions = reading.decoder.predict(reading.readout.apply(outputs[place]))
                merits = objectives.fitted(reading.decoder).merits(predictions, self._labels(reading.decoder)[indices])
                best = merits if reading.best_merits is None else reading.best_merits
                attempts.append(Attempt(feeding, reading, merits, best))
        if not attempts:
            raise InputError(f"{self.model.path} gives NaN or infinity. Its training may have diverged.")
        return attempts


def _close(attempts: list[Attempt], errors: float) -> list[Attempt]:
    """Those within so many standard errors of the best. A wild one's own spread must not excuse it."""
    best = max(attempts, key=lambda one: one.best_merits.mean()).best_merits
    noise = errors * 2 * max(Estimate.of(best).error, 1 / len(best) * np.abs(best).mean())
    gaps = [Estimate.of(best - one.best_merits) for one in attempts]
    return [one for one, gap in zip(attempts, gaps, strict=True) if gap.within_noise(errors) and gap.mean <= noise]

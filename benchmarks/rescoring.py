"""Samples from the user's data on which one of our own bundles can be scored."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catalogue.data import loading, migration
from catalogue.data.cutoffs import Cutoffs
from catalogue.data.labels import match_classes
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.splits import PARTS
from catalogue.data.unseen import Part, Seen, Training, scorable
from catalogue.run import Run
from catalogue.runtime.errors import InputError, listed
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Samples

ESSENTIAL = ("label", "time", "window")


def held_out(
    folder: Path, manifest: dict[str, Any], run: Run | None, options: DataOptions, part: Part
) -> tuple[Samples, str]:
    """The samples, with the model's own class numbers; and the name of their data."""
    recorded = (run and run.record["data"]["source"]) or manifest.get("split", {})
    raw = _read_as_in_training(options, recorded, manifest["encoder"])
    say(*raw.notes, *raw.details)
    if run and run.record["format"] == 1 and migration.as_trained(run, raw):
        if part == "all":
            raise InputError(f"{run.folder} was trained on {options.data}. Leave out --part all.")
        return run.samples("test"), raw.name

    places = match_classes(raw.classes, manifest["classes"])
    if unknown := [name for name, place in zip(raw.classes, places, strict=True) if place < 0]:
        raise InputError(f"{raw.name} has classes that the model lacks: {listed(unknown)}. Use matching data.")
    samples = raw.assemble(dict.fromkeys(PARTS, np.arange(0)), manifest["encoder"]).samples
    seen = run and run.seen()
    cutoffs = Cutoffs.stored(manifest.get("cutoffs"))
    training = Training(
        str(run.folder if run else folder), manifest["dataset"], cutoffs, Seen(**seen) if seen else None
    )
    chosen = samples.take(scorable(raw, samples, training, part))
    chosen.arrays["labels"] = places[chosen.labels]
    say(f"{training.model} is scored on {len(chosen):,} of the {(raw.labels >= 0).sum():,} samples of {raw.name}.")
    return chosen, raw.name


def _read_as_in_training(options: DataOptions, recorded: dict[str, Any], encoder: dict[str, Any]) -> RawData:
    """Options that the user left out are those of training, as far as this data has their columns."""
    kept: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in recorded.items()
        if value and name not in ("data", "image_size", "val_fold") and not getattr(options, name)
    }
    essential = replace(options, **{name: kept[name] for name in ESSENTIAL if name in kept})
    errors = {}
    for attempt in dict.fromkeys([replace(options, **kept), essential, options]):
        try:
            return loading.read(attempt, encoder)
        except InputError as error:
            errors[attempt] = error
    raise errors[options if "does not apply" in str(errors[essential]) else essential]

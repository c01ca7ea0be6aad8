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
from catalogue.runtime.errors import InputError, Missing, listed, reading
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Samples

KEPT = ("label", "time", "window", "group", "recording", "max_gap", "sheet", "fold")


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
    raw.point_out_unlike(manifest["encoder"])
    seen = run and run.seen()
    with reading(folder / "bundle.json", "Export or copy the bundle again."):
        cutoffs = Cutoffs.stored(manifest.get("cutoffs"))
    training = Training(
        str(run.folder if run else folder), manifest["dataset"], cutoffs, Seen(**seen) if seen else None
    )
    chosen = samples.take(scorable(raw, samples, training, part))
    chosen.arrays["labels"] = places[chosen.labels]
    say(f"{training.model} is scored on {len(chosen):,} of the {(raw.labels >= 0).sum():,} samples of {raw.name}.")
    return chosen, raw.name


def _read_as_in_training(options: DataOptions, recorded: dict[str, Any], encoder: dict[str, Any]) -> RawData:
    """Options that the user left out are those of training, but for any that this data has no column or sheet for."""
    kept = {name: recorded[name] for name in KEPT if recorded.get(name) and not getattr(options, name)}
    if "split" in map(str.lower, recorded.get("ignore", ())):
        kept["ignore"] = (*options.ignore, "split")
    while True:
        try:
            return loading.read(replace(options, **kept), encoder)
        except Missing as missing:
            if missing.option not in kept.keys() - {"time"}:
                raise
            del kept[missing.option]

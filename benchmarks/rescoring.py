"""Samples from the user's data on which one of our own bundles can be scored."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from catalogue.data import loading, migration
from catalogue.data.labelled_table import ROLE_NAMES
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.unseen import Part, Provenance, Seen, scorable
from catalogue.run import Run
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.errors import InputError, Missing
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Samples
from export.manifest import Manifest

KEPT = (
    "label",
    "time",
    "rate",
    "window",
    "group",
    "group_by_name",
    "recording",
    "max_gap",
    "image_size",
    "sheet",
    "fold",
)
REPLACED = {"time": ("rate",), "rate": ("time", "max_gap"), "group": ("group_by_name",), "group_by_name": ("group",)}


def held_out(
    folder: Path, manifest: Manifest, run: Run | None, options: DataOptions, part: Part
) -> tuple[Samples, str]:
    """The samples, with labels for the model's own outputs; and the name of their data."""
    recorded = (run and run.record.data.source) or manifest.split
    raw = _read_as_in_training(replace(options, task=manifest.decoder.task), recorded, manifest.encoder)
    say(*raw.notes, *raw.details)
    if run and run.record.format == 1 and migration.as_trained(run, raw):
        if part == "all":
            raise InputError(f"{run.folder} was trained on {options.data}. Leave out --part all.")
        return run.samples("test"), raw.name
    labels, samples = raw.labels.matched(manifest.decoder, raw.name), raw.encode(manifest.encoder)
    raw.check(manifest.encoder)
    seen, model = run and run.seen(), str(run.folder if run else folder)
    indices = scorable(
        raw, samples, Provenance(model, manifest.dataset, manifest.cutoffs, Seen(**seen) if seen else None), part
    )
    chosen = samples.take(indices)
    chosen.arrays["labels"] = labels[indices]
    say(f"{model} is scored on {len(chosen):,} of the {raw.labels.known.sum():,} samples of {raw.name}.")
    return chosen, raw.name


def _read_as_in_training(options: DataOptions, recorded: DataOptions, encoder: Encoder) -> RawData:
    """Options that the user left out are those of training, but for any that this data has no use for."""
    given = [name for name in KEPT if getattr(options, name)]
    given += [other for name in given for other in REPLACED.get(name, ())]
    kept = {name: value for name in KEPT if (value := getattr(recorded, name)) and name not in given}
    if ignored := [name for name in recorded.ignore if name.lower() in ROLE_NAMES]:
        kept["ignore"] = (*options.ignore, *ignored)
    while True:
        try:
            return loading.read(replace(options, **kept), encoder)
        except Missing as missing:
            if missing.option not in kept.keys() - {"time", "rate", "window"}:
                raise
            del kept[missing.option]

"""The sources of the raw-input interface: C99 that is also C++. Kinds and objectives fill in their parts."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from catalogue.run import kind_named
from catalogue.runtime.adapter import Feed, Readout
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import RESOURCE_OPS, Model, quantize
from export.firmware.ports import C_TYPES, ports
from export.firmware.self_test import self_test
from export.manifest import Artifact, Manifest
from export.rendering import render, templates


class Interface:
    """For one of a bundle's files. Templates see its attributes, and the manifest's fields."""

    def __init__(self, bundle: Path, manifest: Manifest, artifact: Artifact, exact: bool) -> None:
        """`exact` says that a board runs the very code with which the export ran the file."""
        if RESOURCE_OPS & set(artifact.ops):
            raise WorkError(
                f"{manifest.model} keeps its state in resource variables, which this firmware does not set up. "
                "Make the state an input and an output, or leave out --target."
            )
        model = Model(bundle / artifact.file, adapter=manifest.adapter)
        adapter, tensors = model.adapter, model.interpreter.get_input_details()
        self.manifest, self.artifact, self.decoder = manifest, artifact, manifest.decoder_of(artifact.precision)
        self.NAME, self.stateful = manifest.name.upper(), model.stateful
        self.inputs, self.outputs = ports("input", tensors), ports("output", model.interpreter.get_output_details())
        self.input = self.inputs[[one["index"] for one in tensors].index(model.inputs[adapter.input]["index"])]
        self.output = self.outputs[adapter.output]
        self.states = [one for one in self.inputs if one != self.input]

        feed = adapter.feed or Feed.identity(manifest.shape[-1])
        self.feed = None if feed.changes_nothing(manifest.shape[-1]) else feed
        self.readout = None if adapter.readout == Readout() else adapter.readout
        self.value_count = max(self.output.size, len(adapter.readout.gains), len(adapter.readout.offsets))
        self.self_test = self_test(manifest, model, exact)

        # Raw input is a number of places, such as pixels or readings, each with its channels together.
        raw = self.self_test.cases[0].raw
        self.places, self.raw_channels = math.prod(manifest.shape[:-1]), raw.shape[1]
        self.raw_type, self.input_channels = C_TYPES[raw.dtype.name], len(feed.offsets)
        is_stored = self.input.is_integer and raw.dtype == self.input.dtype and not self.feed
        self.shift = _pixel_shift(feed, model) if kind_named(manifest.kind).pixels else 0 if is_stored else None
        if self.shift is not None and feed.sources == list(range(self.raw_channels)) and not feed.channels_first:
            self.feed = None  # the shift does all of its work

        self.objective = templates().get_template(f"objectives/{self.decoder.task}.j2").make_module(self._values)
        self.encoding = templates().get_template(f"kinds/{manifest.encoder.format}.j2").make_module(self._values)

    @property
    def _values(self) -> dict[str, object]:
        return dict(self.manifest) | vars(self)

    @property
    def unit(self) -> str:
        """What the objective calls its model, such as "classifier"."""
        return vars(self.objective)["unit"]

    def render(self, template: str, **values: object) -> str:
        return render(template, **self._values | values)

    def header(self) -> dict[str, str]:
        """Its text by its file name."""
        return {f"{self.manifest.name}_raw.h": self.render("firmware/raw.h.j2")}

    def parts(self) -> dict[str, str]:
        """The text of each source by a word for it, of which the target makes a file name."""
        common = {"input": "input", self.unit: "answer", "self_test": "self_test"}
        own = vars(self.encoding).get("more_sources", {})
        sources = {part: f"firmware/{template}.c.j2" for part, template in common.items()} | own
        return {part: self.render(template) for part, template in sources.items()}


def _pixel_shift(feed: Feed, model: Model) -> int | None:
    """The whole number that makes an input of any pixel by being added to it, if there is one."""
    levels = np.arange(256)[:, None]
    fed = replace(feed, channels_first=False, shape=[]).apply(levels.repeat(max(feed.sources) + 1, 1))
    stored = quantize(fed, model.inputs[model.adapter.input])
    shifts, one_term_each = np.unique(stored - levels), len(feed.gains) == len(feed.offsets)
    return int(shifts[0]) if len(shifts) == 1 and stored.dtype.kind in "iu" and one_term_each else None


def write_files(folder: Path, texts: dict[str, str]) -> None:
    """Into the draft of a bundle, which appears whole or not at all."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="ascii")

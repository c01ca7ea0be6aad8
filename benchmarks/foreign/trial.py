"""Trying out someone else's file, in a child process: a damaged one can crash the runtime."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catalogue.isolation import Crashed, Report, Stopped, isolated
from catalogue.objectives import coverage
from catalogue.objectives.classify.labels import missing_classes
from catalogue.runtime.decoders.classify import ClassDecoder
from catalogue.runtime.errors import WorkError, reading
from catalogue.runtime.made_up import made_up
from catalogue.runtime.measure import Job
from catalogue.runtime.model import Model
from catalogue.runtime.notes import say
from catalogue.runtime.samples import Samples
from export.tflite.anatomy import describe, parse

if TYPE_CHECKING:
    from benchmarks.foreign.data import Offer


def image_side(path: Path) -> int | None:
    """The longer side of the images that the file takes, if its input has the shape of one. No runtime is needed."""
    with reading(path, "Is it a whole .tflite file?"):
        graph = parse(path.read_bytes()).subgraphs[0]
        shapes = [graph.tensors[index].shape for index in graph.inputs]
    return next((int(max(shape)) for shape in shapes if np.size(shape) in (3, 4) and sorted(shape)[-2] >= 4), None)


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
        job = Job(path, Samples.load(Path(scratch, "fed.npz")), ClassDecoder([]), None, found["output"], True)
    say(*found["notes"])
    if offer is None:
        return job, None, None, []
    untested = missing_classes(offer.classes, offer.forms[0].labels[-offer.counts[2] :])
    say(*coverage(offer.classes, untested))
    return job, offer.name, found["val_accuracy"], untested


def _try(report: Report, path: str, folder: str, data: dict[str, Any] | None) -> None:
    describe(Path(path))
    if data is None:
        model, output, val_accuracy = Model(Path(path), forgetful=True), 0, None
        fed = made_up(model, pixels=False)
        notes = [f"{path} comes without samples, so it is timed on noise. For its accuracy, add --data."]
    else:
        from benchmarks.foreign.data import Offer
        from benchmarks.foreign.search import Search

        data["forms"] = [Samples.load(Path(folder, f"{number}.npz")) for number in range(data["forms"])]
        search = Search(Path(path), Offer(**data))
        (fed, val_accuracy), model, output, notes = search.run(), search.model, search.output, search.notes
    model.predict_on_all_cores(fed)  # a crash may wait for one sample
    if model.stateful:
        notes.append(f"{path} keeps state between calls, so that is cleared before each sample.")
    fed.save(Path(folder, "fed.npz"))
    report(output=output, val_accuracy=val_accuracy, notes=notes)

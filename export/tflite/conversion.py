"""Runs the converter in a child process, so that its crash costs only the file that it was making."""

from __future__ import annotations

import tempfile
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from catalogue.isolation import NO_GPU, Crashed, isolated
from catalogue.messages import note
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from export import bundle
from export.manifest import Manifest
from export.request import INTEGER, Request


class Converted(NamedTuple):
    precision: str
    failure: str | None = None


def precisions_of(run: Run, request: Request) -> list[str]:
    if not run.only_precision:
        return request.precisions
    if set(request.precision) - {run.only_precision}:
        raise InputError(
            f"{run.record.result.model} is in {run.only_precision}, and is bundled as it is. "
            "For other precisions, export its .keras file."
        )
    return [run.only_precision]


def convert(run: Run, request: Request, builders: list[Path], folder: Path, notes: list[str]) -> Generator[Converted]:
    """Write a file for each precision into `folder`, and add to `notes`.

    The next file is converted while the caller checks the last.
    """
    pending: list[str] = []
    earlier, origin = _earlier_files(run, request), run.record.origin
    if origin and origin.precision:  # a .tflite file is taken as it is
        earlier = {origin.precision: run.folder / origin.copy_name}
    for precision in reversed(precisions_of(run, request)):  # integer files take longest to check
        if reason := request.runtime.refusal(run.record.layers, precision):
            yield Converted(precision, reason)
        elif precision in INTEGER and not (run.has_data or precision in earlier):
            yield Converted(precision, "an integer file needs samples to set its ranges. Add --data.")
        elif precision in earlier:
            (folder / bundle.file_name(precision)).write_bytes(earlier[precision].read_bytes())
            yield Converted(precision)
        else:
            pending.append(precision)

    if pending:
        note(f"Converting to {', '.join(reversed(pending))}.")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        job = {"run": run.folder, "options": asdict(request), "builders": builders, "to": folder, "scratch": scratch}
        while pending:
            started = ""
            try:
                # GPUs are hidden: a trace on one would need cuDNN's ops.
                for event in isolated("export.tflite.worker:work", {**job, "precisions": pending}, **NO_GPU):
                    if "progress" in event:
                        note(event["progress"])
                    elif "note" in event:
                        notes.append(event["note"])
                    elif "started" in event:
                        started = event["started"]
                    else:
                        pending.remove(started)
                        yield Converted(**event)
            except Crashed as cause:
                if started not in pending:
                    raise WorkError(f"The export stopped: the converter crashed ({cause}).") from None
                pending.remove(started)
                yield Converted(started, f"the converter crashed ({cause}).")


def _earlier_files(run: Run, request: Request) -> dict[str, Path]:
    """By precision, the files of the run's bundles that differ from this one only in their choice of precisions."""
    files: dict[str, Path] = {}
    for folder in sorted(run.folder.glob("bundle*/")):
        if not request.compresses and request.differs_only_in_precisions(folder.name):
            try:
                artifacts = Manifest.open(folder).artifacts
            except InputError:
                continue
            # Files that state no runtime are of an earlier release, and may not run in old runtimes or delegates.
            files |= {one.precision: folder / one.file for one in artifacts if one.oldest_runtime}
    return files

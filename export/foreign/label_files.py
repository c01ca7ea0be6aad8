"""Lists of names for a model's outputs: in its metadata, or in a file beside it."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from catalogue.objectives import OutputHints
from export.foreign.options import ModelOptions, is_keras

LABEL_FILES = (  # {} is the model's own name
    *("{}.txt", "{}.labels", "{}_labels.txt", "{}-labels.txt", "{}.labels.txt", "labels.txt", "labelmap.txt"),
    *("classes.txt", "class_names.txt", "labels.json", "classes.json", "class_names.json"),
)
MAX_LABEL_BYTES = 2**20


def output_hints(path: Path, name: str, options: ModelOptions) -> OutputHints:
    found = [(origin, names) for origin, text in _texts(path) for names in _readings(text) if names]
    lists = [("--classes", options.names)] if options.names else found
    mean, std = options.numbers("output_mean"), options.numbers("output_std")
    return OutputHints(name, options.outputs, lists, bool(options.names), mean, std)


def _texts(path: Path) -> Iterator[tuple[str, str]]:
    """Where each possible list is, and its text."""
    with suppress(Exception), zipfile.ZipFile(path) as attached:  # the files of a .tflite's metadata are a zip
        for entry in [] if is_keras(path) else attached.infolist():
            if entry.file_size < MAX_LABEL_BYTES:
                yield "its metadata", attached.read(entry).decode("utf-8-sig")
    beside = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
    for name in LABEL_FILES:
        if (file := beside.get(name.format(path.stem.lower()))) and file.stat().st_size < MAX_LABEL_BYTES:
            with suppress(UnicodeError):
                yield file.name, file.read_text(encoding="utf-8-sig")


def _readings(text: str) -> Iterator[list[str]]:
    """JSON's list, or its map either way; or a name a line, with or without its number before it."""
    with suppress(ValueError, TypeError, RecursionError):
        stored = json.loads(text)
        if not isinstance(stored, dict):
            yield list(map(str, stored))
        elif all(isinstance(value, int) for value in stored.values()):
            yield sorted(stored, key=stored.__getitem__)
        else:
            yield [str(stored[key]) for key in sorted(stored, key=int)]
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [re.fullmatch(r"(\d+)[\s:,;]+(.+)", line) for line in lines]
    yield [name for _, name in sorted((int(match[1]), match[2]) for match in numbered if match)]
    yield lines

"""Which class each of a file's outputs stands for."""

from __future__ import annotations

import json
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catalogue.objectives.classify.labels import match_classes

LABEL_FILES = (  # {} is the model's own name
    *("{}.txt", "{}.labels", "{}_labels.txt", "{}-labels.txt", "{}.labels.txt", "labels.txt", "labelmap.txt"),
    *("classes.txt", "class_names.txt", "labels.json", "classes.json", "class_names.json"),
)
MAX_LABEL_BYTES = 2**20
CLEAR = (2.0, 4.0)  # the least and most standard errors by which a free order must win


class Order(NamedTuple):
    outputs: np.ndarray  # the output of each of the data's classes
    origin: str

    def hits(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return predicted == self.outputs[labels]


def stated_order(path: Path, classes: list[str], outputs: int) -> Order | None:
    """From the file's metadata, or a labels file beside it, if one names an output for each class."""
    for origin, text in label_texts(path):
        for names in _readings(text):
            if len(names) == outputs and (places := match_classes(classes, names)).min() >= 0:
                return Order(places, origin)
    return None


def label_texts(path: Path) -> Iterator[tuple[str, str]]:
    """Where each possible list of labels is, and its text."""
    with suppress(zipfile.BadZipFile, UnicodeError), zipfile.ZipFile(path) as attached:  # metadata's files are a zip
        for entry in attached.infolist():
            if entry.file_size < MAX_LABEL_BYTES:
                yield "its metadata", attached.read(entry).decode("utf-8-sig")
    beside = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
    for name in LABEL_FILES:
        if (file := beside.get(name.format(path.stem.lower()))) and file.stat().st_size < MAX_LABEL_BYTES:
            with suppress(UnicodeError):
                yield str(file), file.read_text(encoding="utf-8-sig")


def _readings(text: str) -> Iterator[list[str]]:
    """A name a line, with or without its number before it; or JSON's list, or its map either way."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    yield lines
    numbered = [re.fullmatch(r"(\d+)[\s:,;]+(.+)", line) for line in lines]
    yield [name for _, name in sorted((int(match[1]), match[2]) for match in numbered if match)]
    with suppress(ValueError, TypeError):
        stored = json.loads(text)
        if not isinstance(stored, dict):
            yield list(map(str, stored))
        elif all(isinstance(value, int) for value in stored.values()):
            yield sorted(stored, key=stored.__getitem__)
        else:
            yield [str(stored[key]) for key in sorted(stored, key=int)]


def found_order(classes: list[str], outputs: int, predicted: np.ndarray, labels: np.ndarray) -> Order:
    """The best of the usual orders, or else the assignment that fits these samples clearly better."""
    from scipy.optimize import linear_sum_assignment

    usual = [Order(np.arange(len(classes)), "the order of the data")] if outputs == len(classes) else []
    usual += [Order(np.argsort(np.argsort(classes)), "sorting their names as text")] * len(usual)
    if all(name.isdecimal() and int(name) < outputs for name in classes):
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

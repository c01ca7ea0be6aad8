"""Data sets that have a name: two downloads, and two that need no network."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from catalogue.data.downloads import SOURCES, download
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers.arrays import read_idx_folder, read_npz_file
from catalogue.kinds.nodes.readers import read_nodes
from catalogue.runtime.encoders import Encoder


def _downloaded(name: str, options: DataOptions, encoder: Encoder | None) -> RawData:
    return read_idx_folder.read(download(name), options, encoder)


def _digits(options: DataOptions, encoder: Encoder | None) -> RawData:
    from sklearn.datasets import load_digits

    digits = load_digits()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "digits.npz"), x=digits.images, y=digits.target)
        return read_npz_file.read(Path(folder, "digits.npz"), options, encoder)


def write_social(folder: Path, people: int = 600, friendships: int = 2400, features: int = 3, seed: int = 0) -> None:
    """A made-up network of two clubs. Features hint at a person's club, and most friends share it."""
    random = np.random.default_rng(seed)
    club = np.arange(people) % 2
    names = ["age", "posts", "hours_online", *(f"interest_{index}" for index in range(3, features))][:features]
    values = random.normal(club[:, None] * 1.2 / np.sqrt(features), 1, (people, features)).round(3)
    nodes = pd.DataFrame(values, columns=names).assign(label=np.array(["chess", "climbing"])[club])
    nodes.to_csv(folder / "nodes.csv", index_label="id")
    source = random.integers(people, size=friendships)
    target = (source + 2 * random.integers(people // 2, size=friendships) + (random.random(friendships) < 0.1)) % people
    pd.DataFrame({"source": source, "target": target}).to_csv(folder / "edges.csv", index=False)


def _social(options: DataOptions, encoder: Encoder | None) -> RawData:
    with tempfile.TemporaryDirectory() as folder:
        write_social(Path(folder))
        return read_nodes.read(Path(folder), options, encoder)


SETS: dict[str, Callable[[DataOptions, Encoder | None], RawData]] = {
    **{name: partial(_downloaded, name) for name in SOURCES},
    "digits": _digits,
    "social": _social,
}

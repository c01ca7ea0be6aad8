"""Data of every kind, at a usual size or a multiple of it. All but MNIST is made up."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from catalogue.data.loading import load
from catalogue.data.readers.named import write_social


class Written(NamedTuple):
    data: Path | str
    inputs: Path  # for predict.py


class Workload(NamedTuple):
    model: str
    write: Callable[[Path, int], Written]
    options: tuple[str, ...] = ()


def mnist(folder: Path, scale: int) -> Written:
    """70,000 digits, and shifted copies of them. predict.py gets one image."""
    samples = load("mnist").samples
    Image.fromarray(samples.arrays["x"][0, ..., 0]).save(folder / "digit.png")
    if scale == 1:
        return Written("mnist", folder / "digit.png")
    copies = [np.roll(samples.arrays["x"], (copy // 4 - 1, copy % 4 - 1), (1, 2)) for copy in range(scale)]
    np.savez(folder / "digits.npz", x=np.concatenate(copies), y=np.tile(samples.labels, scale))
    return Written(folder / "digits.npz", folder / "digit.png")


def photos(folder: Path, scale: int) -> Written:
    """1,000 JPEG files of 320 x 240 pixels."""
    random = np.random.default_rng(0)
    for index in range(1000 * scale):
        blots = random.integers(0, 180, (12, 16, 3), np.uint8)
        blots[..., index % 3] += 60
        (folder / f"class{index % 3}").mkdir(exist_ok=True)
        Image.fromarray(blots).resize((320, 240)).save(folder / f"class{index % 3}" / f"{index}.jpg")
    return Written(folder, folder)


def table(folder: Path, scale: int) -> Written:
    """100,000 rows of 16 numbers, 3 categories and a date."""
    random, rows = np.random.default_rng(0), 100_000 * scale
    frame = pd.DataFrame(random.normal(size=(rows, 16)).round(4)).add_prefix("value")
    for count in (3, 10, 30):
        frame[f"kind{count}"] = random.choice([f"kind {number}" for number in range(count)], rows)
    frame["day"] = np.datetime64("2024-01-01") + random.integers(700, size=rows)
    frame["label"] = np.where(frame["value0"] * frame["value1"] + frame["value2"] > 0, "yes", "no")
    frame.to_csv(folder / "table.csv", index=False)
    return Written(folder / "table.csv", folder / "table.csv")


def recordings(folder: Path, scale: int) -> Written:
    """240,000 readings of 6 channels, in takes of 1,000."""
    random, row = np.random.default_rng(0), np.arange(240_000 * scale)
    take, time = row // 1000, row % 1000 / 50
    waves = np.sin(2 * np.pi * (1 + take % 4) * time)[:, None] + random.normal(0, 1, (len(row), 6))
    frame = pd.DataFrame(waves.round(4)).add_prefix("axis").assign(time=time, take=take, label=take % 4)
    frame.to_csv(folder / "readings.csv", index=False)
    return Written(folder / "readings.csv", folder / "readings.csv")


def nodes(folder: Path, scale: int) -> Written:
    """A graph of 20,000 nodes with 64 features, and 100,000 edges."""
    write_social(folder, 20_000 * scale, 100_000 * scale, 64)
    return Written(folder, folder)


def graphs(folder: Path, scale: int) -> Written:
    """2,000 chains and stars of 20 nodes, in the TU format."""
    node = np.arange(40_000 * scale)
    graph, joined = node // 20, node[node % 20 > 0]
    edges = np.stack([np.where(graph[joined] % 2, joined - 1, joined // 20 * 20), joined], 1)
    parts = {"A": edges + 1, "graph_indicator": graph + 1, "graph_labels": np.unique(graph) % 2}
    for name, values in {**parts, "node_labels": np.random.default_rng(0).integers(7, size=len(node))}.items():
        np.savetxt(folder / f"SHAPES_{name}.txt", values, "%d", ", ")
    return Written(folder, folder)


WORKLOADS = {
    "mnist": Workload("mlp", mnist),
    "mnist-cnn": Workload("cnn_tiny", mnist),
    "photos": Workload("cnn_nano", photos),
    "table": Workload("mlp", table),
    "recordings": Workload("cnn1d", recordings, ("--time", "time", "--window", "128", "--recording", "take")),
    "nodes": Workload("gcn", nodes),
    "graphs": Workload("gcn", graphs),
}

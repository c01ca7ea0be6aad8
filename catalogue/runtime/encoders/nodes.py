"""A folder with `nodes.csv` and `edges.csv` -> one graph."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..adjacency import normalised_adjacency
from ..errors import InputError
from ..samples import Nodes, Rows, Samples, unlabelled
from ..scaling import Scaling
from ..tabular import cells, sheets
from ..tabular.column_checks import refuse_blank
from . import TimedStep, noise
from .graphs import normalising


def find(folder: Path, stem: str) -> Path | None:
    names = {f"{stem}{ending}" for ending in sheets.ENDINGS}
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() in names), None)


def locate(folder: Path, stem: str) -> Path:
    path = find(folder, stem)
    if path is None:
        raise InputError(f"{folder} has no {stem}.csv. A graph is a folder with nodes.csv and edges.csv.")
    return path


def raw_features(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    remedy = "Node features are numbers: correct it, or leave the column out with --ignore."
    features = np.empty((len(table), len(names)), order="F")
    for place, name in enumerate(names):
        features[:, place] = cells.numbers(table, sheets.require(table, name, "that the model needs"), remedy)
    return features


def read_edges(folder: Path, nodes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The normalised adjacency, with nodes numbered by their place in the table."""
    column = sheets.require(nodes, "id", "to name each node")
    if column.isna().any() or column.duplicated().any():
        raise cells.fail(nodes, column, column.isna() | column.duplicated(), "is not a new id. Give each node its own.")
    table = sheets.read(locate(folder, "edges"), ["source", "target"], may_be_empty=True)
    ends = []
    for name in ("source", "target"):
        end = sheets.require(table, name, "for one end of each edge")
        places = cells.places(column, end)
        if (places < 0).any():
            problem = f"is not an id in {nodes.attrs['path']}. Add the node, or remove the edge."
            raise cells.fail(table, end, pd.Series(places < 0, table.index), problem)
        ends.append(places)
    weights = cells.numbers(table, table["weight"]) if "weight" in table and len(table) else np.ones(len(table))
    if (weights < 0).any():
        raise cells.fail(table, table["weight"], table["weight"] < 0, "is negative. Weights are 0 or more.")
    return normalised_adjacency(np.stack(ends, 1), len(nodes), np.nan_to_num(weights, nan=1.0))


@dataclass
class NodeEncoder(sheets.SheetEncoder):
    format = "nodes"
    nested = {"scaling": Scaling, "conventions": sheets.Conventions}

    features: list[str]
    scaling: Scaling
    unit_rows: bool  # each node's features are scaled to length 1
    conventions: sheets.Conventions
    edges: bool = True  # a model for tables takes the nodes without them

    def ranges(self) -> dict[str, list[float]]:
        return self.scaling.ranges(self.features)

    def encode(self, raw: np.ndarray) -> np.ndarray:
        features = self.scaling.apply(raw)
        if self.unit_rows:
            features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
        return features

    def load(self, path: Path, sheet: str | None = None) -> tuple[Samples, list[str]]:
        folder = path if path.is_dir() else path.parent
        table = self.read(locate(folder, "nodes") if path.is_dir() else path, ["id"], sheet)
        raw = raw_features(table, self.features)
        for name, blank in zip(self.features, np.isnan(raw).all(0)):
            if blank and name not in self.conventions.often_blank and not self.conventions.format_1:
                refuse_blank(table, name)
        features, labels = self.encode(raw), unlabelled(len(table))
        names = [f"node {name}" for name in sheets.require(table, "id", "to name each node")]
        if not self.edges:
            return Rows(x=features, labels=labels), names
        edges, weights = read_edges(folder, table)
        return Nodes(features=features, edges=edges, weights=weights, rows=np.arange(len(table)), labels=labels), names

    def examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        raw = self.scaling.undo(noise(count, [len(self.features)]))
        return raw, self.encode(raw)

    def timed_step(self, sample: Samples) -> TimedStep:
        return normalising(sample) if self.edges else super().timed_step(sample)


ENCODER = NodeEncoder

"""Encoded samples, in the layouts that models take."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .errors import reading

Arrays = dict[str, np.ndarray]


class Samples:
    """Named arrays, of which `labels` has what each sample's prediction should be."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def labels(self) -> np.ndarray:
        return self.arrays["labels"]

    @property
    def values(self) -> np.ndarray:
        """The samples, or the features of all nodes."""
        return self.arrays["x" if "x" in self.arrays else "features"]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample, or of one node's features."""
        return self.values.shape[1:]

    def take(self, indices: np.ndarray | slice) -> Samples:
        return type(self)(**{name: array[indices] for name, array in self.arrays.items()})

    def compact(self) -> Samples:
        """The same samples, without the data of any that `take` left out."""
        return self

    def calls(self) -> Iterator[Arrays]:
        """The inputs of each call to a `.tflite` file."""
        raise NotImplementedError

    def pick(self, outputs: np.ndarray) -> np.ndarray:
        """One row for each sample, from the stacked outputs of all calls."""
        return outputs

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"layout": np.array(type(self).__name__), **self.arrays}
        with path.open("wb") as file:
            np.savez(file, **arrays)

    @staticmethod
    def load(path: Path) -> Samples:
        with reading(path), np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
            return LAYOUTS[str(arrays.pop("layout"))](**arrays)


class Rows(Samples):
    """Images, table rows or windows, stacked in `x`."""

    def calls(self) -> Iterator[Arrays]:
        x = self.arrays["x"]
        return ({"x": x[index : index + 1]} for index in range(len(x)))


class Inputs(Samples):
    """Samples for someone else's file with several inputs, each stacked under its name."""

    def calls(self) -> Iterator[Arrays]:
        named = {name: array for name, array in self.arrays.items() if name != "labels"}
        return ({name: array[index : index + 1] for name, array in named.items()} for index in range(len(self)))


class Nodes(Samples):
    """The nodes numbered `rows` in one graph of `features`, `edges` and `weights`."""

    def take(self, indices: np.ndarray | slice) -> Nodes:
        return Nodes(**{**self.arrays, "rows": self.arrays["rows"][indices], "labels": self.labels[indices]})

    def calls(self) -> Iterator[Arrays]:
        yield {name: self.arrays[name] for name in ("features", "edges", "weights")}

    def pick(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[self.arrays["rows"]]


class Graphs(Samples):
    """Whole graphs, end to end. `spans` has each one's first and last node and edge; edges count from 0."""

    def take(self, indices: np.ndarray | slice) -> Graphs:
        return Graphs(**{**self.arrays, "spans": self.arrays["spans"][indices], "labels": self.labels[indices]})

    def compact(self) -> Graphs:
        graphs = list(self.calls())
        ends = np.cumsum([[0, 0], *([len(graph["features"]), len(graph["edges"])] for graph in graphs)], axis=0)
        spans = np.stack([ends[:-1, 0], ends[1:, 0], ends[:-1, 1], ends[1:, 1]], 1)
        arrays = {name: np.concatenate([graph[name] for graph in graphs]) for name in graphs[0]}
        return Graphs(**arrays, spans=spans, labels=self.labels)

    def calls(self) -> Iterator[Arrays]:
        for first_node, end_node, first_edge, end_edge in self.arrays["spans"]:
            yield {
                "features": self.arrays["features"][first_node:end_node],
                "edges": self.arrays["edges"][first_edge:end_edge],
                "weights": self.arrays["weights"][first_edge:end_edge],
            }


LAYOUTS = {layout.__name__: layout for layout in (Rows, Inputs, Nodes, Graphs)}


def unlabelled(count: int) -> np.ndarray:
    return np.full(count, -1, np.int32)

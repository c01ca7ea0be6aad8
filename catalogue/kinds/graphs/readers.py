"""Folders of graphs in the TU format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from catalogue.data import hashing
from catalogue.data.identity import Identity
from catalogue.data.labels import LabelColumns
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers import reader
from catalogue.kinds.graphs import KIND
from catalogue.objectives import read_labels
from catalogue.runtime.encoders import graphs
from catalogue.runtime.errors import InputError
from catalogue.runtime.samples import Samples
from catalogue.runtime.scaling import Scaling


@dataclass(kw_only=True)
class GraphCollection(RawData):
    collection: graphs.Collection

    def fit(self, train: np.ndarray) -> graphs.GraphEncoder:
        members = np.isin(self.collection.graph, train)
        types = [np.unique(column).tolist() for column in self.collection.types[members].T]
        return graphs.GraphEncoder(types, Scaling.fit(self.collection.attributes[members]))

    def encode(self, encoder: graphs.GraphEncoder) -> Samples:
        return encoder.encode(self.collection, self.labels.values)


@reader(lambda path, _: bool(graphs.find(path, "a") or graphs.find(path, "graph_indicator")), "graphs", priority=1)
def read_tu(folder: Path, options: DataOptions, encoder: graphs.GraphEncoder | None) -> RawData:
    options.allow("graphs in the TU format", "label")
    collection, continuous = graphs.read(folder), not graphs.find(folder, "graph_labels")
    part = "graph_attributes" if continuous and graphs.find(folder, "graph_attributes") else "graph_labels"
    columns = graphs.read_part(folder, part, collection.graph[-1] + 1, whole=False)
    where = str(graphs.find(folder, part))
    labels = read_labels(
        LabelColumns.of(_chosen(columns, options.label, where), where, continuous or None), options.task
    )
    return GraphCollection(
        kind=KIND, labels=labels, identity=Identity(_graph_hashes(collection)), collection=collection
    )


def _chosen(columns: np.ndarray, chosen: tuple[str, ...], where: str) -> np.ndarray:
    count = columns.shape[1]
    if not chosen and count == 1:
        return columns
    if not chosen and np.isin(columns, (0, 1)).all() and (columns.sum(1) == 1).all():
        return columns.argmax(1)
    if not chosen or set(chosen) - {str(number + 1) for number in range(count)}:
        raise InputError(f"{where} has {count} label columns. Choose with --label, from 1 to {count}.")
    return columns[:, [int(number) - 1 for number in chosen]]


def _graph_hashes(collection: graphs.Collection) -> np.ndarray:
    """By Weisfeiler and Leman's relabelling, so that the order of a graph's nodes does not count."""
    colours = hashing.mix(*collection.types.T, *map(hashing.of_numbers, collection.attributes.T))
    source, target = collection.edges.T
    starts = np.searchsorted(target, np.arange(len(colours)))  # every node has a loop
    for _ in range(4):
        colours = hashing.mix(colours, np.add.reduceat(colours[source], starts))
    return hashing.mix(np.add.reduceat(colours, np.unique(collection.graph, return_index=True)[1]))

"""Folders of graphs: `nodes.csv` with `edges.csv`, or the TU format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from catalogue.data import hashing
from catalogue.data.column_types import looks_like_id
from catalogue.data.dataset import Dataset
from catalogue.data.graphs import GRAPHS, NODES, fit_features
from catalogue.data.identity import Identity
from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.readers.columns import TABLE_OPTIONS, Roles, read_columns
from catalogue.data.readers.registry import expect, reader
from catalogue.data.scaling import fit_scaling
from catalogue.data.splits import Parts
from catalogue.runtime import cells, graphs, nodes, sheets
from catalogue.runtime.errors import InputError
from catalogue.runtime.samples import Encoder, Nodes, Samples


@dataclass(kw_only=True)
class NodeTable(RawData):
    roles: Roles
    names: list[str]
    features: np.ndarray
    edges: np.ndarray
    weights: np.ndarray

    def fit(self, train: np.ndarray) -> Encoder:
        layout = {"features": self.names, "edges": True, **sheets.conventions(self.roles.table, self.names)}
        return {"format": "nodes", **layout, **fit_features(self.features[train])}

    def encode(self, encoder: Encoder) -> Samples:
        features, rows = nodes.encode_features(encoder, self.features), np.arange(len(self.labels))
        return Nodes(features=features, edges=self.edges, weights=self.weights, rows=rows, labels=self.labels)

    def as_stored(self) -> list[np.ndarray]:
        return [self.features]

    def assemble(self, parts: Parts, encoder: Encoder) -> Dataset:
        dataset = super().assemble(parts, encoder)
        dataset.notes += self.roles.giveaways(parts["train"])
        return dataset.without_edges() if encoder["edges"] is False else dataset


@reader(lambda path: bool(nodes.find(path, "nodes") or nodes.find(path, "edges")))
def read_nodes(folder: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    expect(encoder, options, "nodes")
    options.allow("a graph", *TABLE_OPTIONS)
    roles = Roles(read_columns(nodes.locate(folder, "nodes"), options, encoder, ["id"]), options, reserved=["id"])
    table = roles.table
    edges, weights = nodes.read_edges(folder, table)
    roles.leave_out({name: "it looks like an ID" for name in roles.features if looks_like_id(table[name])})
    names = encoder["features"] if encoder else roles.features
    features, ids = nodes.raw_features(table, names), hashing.of_texts(cells.categories(table["id"]))
    size = f"The graph has {len(table):,} nodes and {(len(edges) - len(table)) // 2:,} undirected edges."
    contents = hashing.mix(ids, hashing.of_samples(features[:, np.argsort(names)]))
    return NodeTable(
        kind=NODES,
        labels=roles.labels,
        classes=roles.classes,
        identity=Identity(contents, groups=ids if roles.groups is None else roles.groups),
        given=roles.given,
        notes=[*roles.notes, size],
        roles=roles,
        names=names,
        features=features,
        edges=edges,
        weights=weights,
    )


@dataclass(kw_only=True)
class GraphCollection(RawData):
    collection: graphs.Collection

    def fit(self, train: np.ndarray) -> Encoder:
        members = np.isin(self.collection.graph, train)
        types, *more = (np.unique(column).tolist() for column in self.collection.types[members].T)
        scaling = fit_scaling(self.collection.attributes[members])
        return {"format": "graphs", "types": types, **({"more_types": more} if more else {}), **scaling}

    def encode(self, encoder: Encoder) -> Samples:
        return graphs.encode(encoder, self.collection, self.labels)


@reader(lambda path: bool(graphs.find(path, "a") or graphs.find(path, "graph_indicator")))
def read_tu(folder: Path, options: DataOptions, encoder: Encoder | None) -> RawData:
    expect(encoder, options, "graphs")
    options.allow("graphs in the TU format", "label")
    collection, path = graphs.read(folder), graphs.find(folder, "graph_labels")
    columns = graphs.read_part(folder, "graph_labels", collection.graph[-1] + 1, whole=False)
    labels, classes = index_labels(_label_column(columns, options.label, str(path)), str(path))
    identity = Identity(_graph_hashes(collection))
    return GraphCollection(kind=GRAPHS, labels=labels, classes=classes, identity=identity, collection=collection)


def _label_column(columns: np.ndarray, chosen: str | None, where: str) -> np.ndarray:
    count = columns.shape[1]
    if chosen is None and count == 1:
        return columns[:, 0]
    if chosen is None and np.isin(columns, (0, 1)).all() and (columns.sum(1) == 1).all():
        return columns.argmax(1)
    if chosen not in [str(number + 1) for number in range(count)]:
        raise InputError(f"{where} has {count} label columns. Choose one with --label, from 1 to {count}.")
    return columns[:, int(str(chosen)) - 1]


def _graph_hashes(collection: graphs.Collection) -> np.ndarray:
    """By Weisfeiler and Leman's relabelling, so that the order of a graph's nodes does not count."""
    colours = hashing.mix(*collection.types.T, *map(hashing.of_numbers, collection.attributes.T))
    source, target = collection.edges.T
    starts = np.searchsorted(target, np.arange(len(colours)))  # every node has a loop
    for _ in range(4):
        colours = hashing.mix(colours, np.add.reduceat(colours[source], starts))
    return hashing.mix(np.add.reduceat(colours, np.unique(collection.graph, return_index=True)[1]))

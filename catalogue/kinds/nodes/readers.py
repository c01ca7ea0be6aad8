"""A folder with `nodes.csv` and `edges.csv`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from catalogue.data import hashing
from catalogue.data.identity import Identity
from catalogue.data.labelled_table import TABLE_OPTIONS, LabelledTable, read_columns
from catalogue.data.options import DataOptions
from catalogue.data.raw import Parts, RawData
from catalogue.data.readers import reader
from catalogue.kinds.nodes import KIND, is_sparse
from catalogue.kinds.tables.column_types import looks_like_id
from catalogue.runtime.encoders import nodes
from catalogue.runtime.samples import Nodes, Rows, Samples
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular import cells, sheets


@dataclass(kw_only=True)
class NodeTable(RawData):
    sheet: LabelledTable
    names: list[str]
    features: np.ndarray
    edges: np.ndarray
    weights: np.ndarray

    def fit(self, train: np.ndarray) -> nodes.NodeEncoder:
        """Dense features are standardised. Sparse ones are only scaled, so that their zeros stay zeros."""
        features, conventions = self.features[train], sheets.Conventions.of(self.sheet.table, self.names)
        if not is_sparse(features):
            return nodes.NodeEncoder(self.names, Scaling.fit(features), False, conventions)
        largest = np.nan_to_num(np.abs(features)).max(0)
        scaling = Scaling([0.0] * len(largest), np.where(largest > 0, largest, 1).tolist())
        return nodes.NodeEncoder(self.names, scaling, bool(np.isin(features, (0, 1)).all()), conventions)

    def encode(self, encoder: nodes.NodeEncoder) -> Samples:
        features, labels = encoder.encode(self.features), self.labels.values
        if not encoder.edges:
            return Rows(x=features, labels=labels)
        return Nodes(
            features=features, edges=self.edges, weights=self.weights, rows=np.arange(len(labels)), labels=labels
        )

    def remarks(self, parts: Parts, encoder: nodes.NodeEncoder) -> tuple[list[str], list[str]]:
        return self.sheet.giveaways(parts["train"]), []


@reader(lambda path, _: bool(nodes.find(path, "nodes") or nodes.find(path, "edges")), "nodes", priority=1)
def read_nodes(folder: Path, options: DataOptions, encoder: nodes.NodeEncoder | None) -> RawData:
    options.allow("a graph", *TABLE_OPTIONS)
    sheet = LabelledTable(
        read_columns(nodes.locate(folder, "nodes"), options, encoder, ["id"]), options, reserved=["id"]
    )
    table = sheet.table
    edges, weights = nodes.read_edges(folder, table)
    sheet.leave_out({name: "it looks like an ID" for name in sheet.features if looks_like_id(table[name])})
    names = encoder.features if encoder else sheet.features
    features, ids = nodes.raw_features(table, names), hashing.of_texts(cells.categories(table["id"]))
    size = f"The graph has {len(table):,} nodes and {(len(edges) - len(table)) // 2:,} undirected edges."
    contents = hashing.mix(ids, hashing.of_samples(features[:, np.argsort(names)]))
    return NodeTable(
        kind=KIND,
        labels=sheet.labels,
        identity=Identity(contents, groups=sheet.hashes(options.group) if options.group else ids),
        given=sheet.given,
        folded=sheet.folded,
        notes=[*sheet.notes, size],
        sheet=sheet,
        names=names,
        features=features,
        edges=edges,
        weights=weights,
    )

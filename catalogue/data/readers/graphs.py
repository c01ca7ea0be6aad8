"""Folders of graphs: `nodes.csv` with `edges.csv`, or the TU format."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from catalogue.data.dataset import Dataset
from catalogue.data.graphs import GRAPHS, NODES, fit_features
from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.readers.columns import Roles
from catalogue.data.readers.registry import expect, reader
from catalogue.data.scaling import fit_scaling
from catalogue.data.splits import duplicates, split
from catalogue.data.tables import looks_like_id
from catalogue.runtime import graphs, nodes
from catalogue.runtime.samples import Encoder, Nodes


@reader(lambda path: bool(nodes.find(path, "nodes") or nodes.find(path, "edges")))
def read_nodes(folder: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    expect(encoder, options, "nodes")
    options.allow("a graph", "label", "ignore", "group")
    roles = Roles(nodes.read_table(folder, "nodes", ["id", *Roles.text(options)]), options, reserved=["id"])
    table, notes = roles.table, roles.notes
    edges, weights = nodes.read_edges(folder, table)
    roles.leave_out({name: "it looks like an ID" for name in roles.features if looks_like_id(table[name])})
    names = encoder["features"] if encoder else roles.features
    raw = nodes.raw_features(table, names)
    splits = split(
        roles.labels, roles.classes, options, notes, groups=roles.groups, given=roles.given, trained=bool(encoder)
    )
    roles.point_out_giveaways(splits["train"])
    encoder = encoder or {
        "format": "nodes",
        "features": names,
        "edges": True,
        **fit_features(raw[splits["train"]]),
    }
    features, rows = nodes.encode_features(encoder, raw), np.arange(len(table))
    samples = Nodes(features=features, edges=edges, weights=weights, rows=rows, labels=roles.labels)
    notes.append(f"The graph has {len(rows):,} nodes and {(len(edges) - len(rows)) // 2:,} undirected edges.")
    return Dataset(NODES, samples, roles.classes, splits, encoder, notes, groups=roles.groups)


@reader(lambda path: bool(graphs.find(path, "a") or graphs.find(path, "graph_indicator")))
def read_tu(folder: Path, options: DataOptions, encoder: Encoder | None) -> Dataset:
    expect(encoder, options, "graphs")
    options.allow("graphs in the TU format")
    collection = graphs.read(folder)
    values = graphs.read_part(folder, "graph_labels", collection.graph[-1] + 1, whole=False)[:, 0]
    labels, classes = index_labels(values, str(graphs.find(folder, "graph_labels")))

    def fit(members: np.ndarray) -> Encoder:
        types = np.unique(collection.types[members]).tolist()
        return {"format": "graphs", "types": types, **fit_scaling(collection.attributes[members])}

    whole = graphs.encode(fit(collection.graph >= 0), collection, labels)  # only to find exact copies
    copies = duplicates(np.concatenate([array.ravel() for array in graph.values()]) for graph in whole.calls())
    notes: list[str] = []
    splits = split(labels, classes, options, notes, copies=copies, trained=bool(encoder))
    encoder = encoder or fit(np.isin(collection.graph, splits["train"]))
    return Dataset(GRAPHS, graphs.encode(encoder, collection, labels), classes, splits, encoder, notes)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.named import write_social
from catalogue.kinds import Sparse
from catalogue.runtime.errors import InputError
from catalogue.train import train
from tests.support import write_tu


@pytest.fixture
def social(tmp_path):
    write_social(tmp_path, 100, 300)
    return tmp_path


def edit(path, change, **options):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False, **options)


def setting(column, value):
    return lambda table: table.assign(**{column: table[column].mask(table.index == 3, value)})


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("edges.csv", setting("target", "ghost"), "edges.csv, row 5, column 'target': 'ghost' is not an id"),
        ("nodes.csv", setting("id", "1"), "nodes.csv, row 5, column 'id': '1' is not a new id"),
        ("nodes.csv", setting("age", "old"), "nodes.csv, row 5, column 'age': 'old' is not a number"),
        ("edges.csv", lambda table: table.assign(weight=-1), "edges.csv, row 2.*negative"),
    ],
)
def test_bad_graphs_name_the_file_and_row(file, change, message, social):
    edit(social / file, change)
    with pytest.raises(InputError, match=message):
        load(social)


def test_spreadsheet_habits_do_not_change_a_graph(social):
    clean = load(social)
    edit(social / "nodes.csv", lambda t: t.map(lambda cell: cell.replace(".", ",")).rename(columns=str.upper), sep=";")
    edit(social / "edges.csv", lambda t: t, sep="\t", encoding="utf-8-sig")
    assert replace(load(social), encoder=clean.encoder).fingerprint == clean.fingerprint


def test_unlabelled_nodes_stay_in_the_graph_and_sparse_features_stay_sparse(social):
    words = pd.DataFrame(np.eye(100, 40, dtype=int)).add_prefix("w")
    edit(social / "nodes.csv", lambda t: t[["id"]].join(words).assign(label=t["label"].mask(t.index >= 60)))
    dataset = load(social)
    inputs = dataset.kind.batch(dataset.samples, dataset.splits["train"])
    assert sum(map(len, dataset.splits.values())) == 60 and len(dataset.samples) == 100
    assert isinstance(inputs["features"], Sparse) and len(inputs["features"].values) == 40


def test_only_training_nodes_labels_move_the_weights(social, tmp_path):
    dataset = load(social)
    labels = dataset.samples.labels.copy()
    labels[dataset.splits["test"]] ^= 1
    flipped = replace(dataset, samples=type(dataset.samples)(**dataset.samples.arrays | {"labels": labels}))
    ours, theirs = (
        train("gcn", one, out=tmp_path / str(id(one)), epochs=5).outputs("test") for one in (dataset, flipped)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_edges_add_to_what_features_tell(tmp_path):
    scores = {name: train(name, "social", out=tmp_path / name).result["test_accuracy"] for name in ("gcn", "logistic")}
    assert scores["gcn"] > scores["logistic"] + 0.1


def test_a_batch_keeps_graphs_of_different_sizes_apart(tmp_path):
    dataset = load(write_tu(tmp_path))
    inputs, labels = dataset.kind.batch(dataset.samples, np.array([5, 0, 9])), dataset.samples.labels[[5, 0, 9]]
    ends = inputs["graph_ids"][inputs["edges"]]
    assert dataset.decoder.names == ["-1", "1"] and labels.tolist() == [1, 0, 1]
    assert (ends[:, 0] == ends[:, 1]).all() and np.bincount(inputs["graph_ids"]).tolist() == inputs[
        "graph_sizes"
    ].tolist()


def test_a_tu_edge_to_an_unknown_node_names_the_row(tmp_path):
    path = write_tu(tmp_path) / "TOY_A.txt"
    path.write_text("1, 99999\n" + path.read_text())
    with pytest.raises(InputError, match="TOY_A.txt, row 1"):
        load(tmp_path)


def test_row_numbers_are_no_features_but_booleans_are_and_edges_are_optional(social):
    pd.read_csv(social / "nodes.csv").assign(active=[True, False, False, True] * 25).to_csv(social / "nodes.csv")
    (social / "edges.csv").write_text("source,target\n")
    dataset = load(social)
    assert dataset.encoder.features == ["age", "posts", "hours_online", "active"]
    assert len(dataset.samples.arrays["edges"]) == 100


def test_a_tu_set_may_have_several_columns_of_labels(tmp_path):
    width = load(write_tu(tmp_path)).samples.shape[0]
    for name, count in (("node", 2), ("graph", 4)):
        labels = np.loadtxt(tmp_path / f"TOY_{name}_labels.txt")
        np.savetxt(tmp_path / f"TOY_{name}_labels.txt", np.c_[labels, np.arange(len(labels)) % count], "%d", ", ")
    with pytest.raises(InputError, match="2 label columns.*--label"):
        load(tmp_path)
    dataset = load(DataOptions(str(tmp_path), label="2"))
    assert dataset.decoder.names == list("0123") and dataset.samples.shape == (width + 2,)

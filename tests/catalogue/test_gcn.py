import doctest

import numpy as np
import pytest

from catalogue.backend import keras, tf
from catalogue.layers import GCNLayer, graph, normalised_adjacency
from catalogue.runtime import adjacency


def random_graph(seed, nodes=12):
    """With repeated edges, edges both ways and loops; the last node is isolated."""
    random = np.random.default_rng(seed)
    edges = random.integers(nodes - 1, size=(25, 2))
    return np.concatenate([edges, edges[:5], edges[:5, ::-1], [[0, 0]]]), random.normal(size=(nodes, 5)).astype("f")


def dense_reference(edges, nodes):
    matrix = np.zeros((nodes, nodes))
    matrix[edges[:, 0], edges[:, 1]] = matrix[edges[:, 1], edges[:, 0]] = 1
    np.fill_diagonal(matrix, 1)
    scale = np.diag(matrix.sum(1) ** -0.5)
    return scale @ matrix @ scale


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("units", [3, 8])
def test_layer_matches_the_dense_equation(seed, units):
    edges, x = random_graph(seed)
    layer, inputs = GCNLayer(units), normalised_adjacency(edges, len(x))
    layer([x, *inputs])
    layer.bias.assign(np.arange(units))
    expected = dense_reference(edges, len(x)) @ x @ layer.kernel.numpy() + np.arange(units)
    np.testing.assert_allclose(layer([x, *inputs]), expected, atol=1e-5)
    np.testing.assert_allclose(layer([tf.sparse.from_dense(x), *inputs]), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_reordering_nodes_reorders_outputs(seed):
    edges, x = random_graph(seed)
    order, layer = np.random.default_rng(seed).permutation(len(x)), GCNLayer(4, "relu")
    moved = layer([x[order], *normalised_adjacency(np.argsort(order)[edges], len(x))])
    np.testing.assert_allclose(moved, layer([x, *normalised_adjacency(edges, len(x))]).numpy()[order], atol=1e-5)


def test_a_weighted_matrix_and_its_edge_list_agree():
    matrix = np.array([[5.0, 3, 0], [0, 0, 0], [0, 0, 0]])
    for edges, weights in (normalised_adjacency(matrix), normalised_adjacency([[1, 0], [0, 1]], 3, [3, 1])):
        assert edges.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1], [2, 2]]
        np.testing.assert_allclose(weights, [0.25, 0.75, 0.75, 0.25, 1])


def test_a_graph_without_edges_keeps_its_features():
    assert normalised_adjacency(np.zeros((0, 2), int), 2)[1].tolist() == [1, 1]


def test_sparse_dropout_keeps_the_mean():
    layer, x = GCNLayer(1, dropout=0.8), tf.sparse.from_dense(np.ones((1, 20_000), "f"))
    inputs = [x, *normalised_adjacency(np.zeros((0, 2), int), 1)]
    layer(inputs)
    layer.kernel.assign(np.ones((20_000, 1)))
    assert 0 < abs(layer(inputs, training=True).numpy().item() / 20_000 - 1) < 0.06


def test_the_layer_serialises():
    layer = keras.layers.deserialize(keras.layers.serialize(GCNLayer(3, "tanh", dropout=0.2, l2=0.1)))
    assert (layer.units, layer.activation, layer.dropout, layer.l2) == (3, keras.activations.tanh, 0.2, 0.1)


@pytest.mark.parametrize("module", [graph, adjacency])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed

"""Each pass by itself: when it applies, and when it must not. The random networks show that answers stay the same."""

import numpy as np
import pytest

from export.compiler import memory, reader
from export.compiler.passes import dead_filters, fusion, pads, selection, tables
from tests.export.compiler.files import NONE, RELU, RELU_1
from tests.export.compiler.networks import Network

PLAIN = {"kernel": (3, 3), "stride": (1, 1), "dilation": (1, 1)}
POINTWISE = {**PLAIN, "kernel": (1, 1), "groups": 1}


@pytest.fixture
def net():
    return Network(0)


@pytest.fixture
def after(net, tmp_path):
    def rewritten(*passes, outputs=None):
        graph = reader.read(net.save(tmp_path / "net.tflite", outputs))
        for rewrite in passes:
            rewrite(graph)
        return graph

    return rewritten


def kinds(graph):
    return [type(node).__name__ for node in graph.nodes]


def weights_of(net, operator):
    tensor = net.graph.tensors[net.graph.operators[operator].inputs[1]]
    return net.model.buffers[tensor.buffer].data.view(np.int8).reshape(tensor.shape)


def test_constants_are_folded_into_weights(tmp_path):
    net = Network(0, "float32")
    values = np.arange(12.0).reshape(4, 3)
    widened = net.op("DEQUANTIZE", [net.constant(values, "float16")], net.tensor((4, 3), "float32"))
    weights = net.op("TRANSPOSE", [widened, net.constant([1, 0])], net.tensor((3, 4), "float32"))
    net.op("FULLY_CONNECTED", [net.start((1, 4)), weights], net.tensor((1, 3), "float32"), "FullyConnected")
    (dense,) = reader.read(net.save(tmp_path / "float.tflite")).nodes
    np.testing.assert_array_equal(dense.weights.squeeze(), values.T)


def test_ops_that_only_compute_a_shape_are_left_out(net, after):
    x = net.start((1, 4, 4, 2))
    shape = net.op("SHAPE", [x], net.tensor([4], "int32"), "Shape", outType=2)
    size = net.op("REDUCE_PROD", [shape, net.constant([0])], net.tensor([1], "int32"), "Reducer", keepDims=True)
    net.op("RESHAPE", [x, size], net.like(x, [1]))  # a placeholder, as converters leave
    graph = after()
    assert not graph.nodes and graph.outputs == graph.inputs and graph.layouts[-1].shape == (32,)


@pytest.mark.parametrize(("value", "left"), [(False, ["Convolution"]), (True, ["Pad", "Convolution"])])
def test_a_pad_is_folded_only_if_it_pads_with_zero(net, after, value, left):
    net.conv(net.pad(net.input((1, 6, 6, 2), "int8", 0.1, -7), channels=0, value=value), **PLAIN)
    assert kinds(after(pads.fold_pads)) == left


def test_a_pad_that_is_an_output_stays(net, after):
    net.conv(net.pad(net.start((1, 6, 6, 2)), channels=0, value=False), **PLAIN)
    assert len(after(pads.fold_pads, outputs=net.results).nodes) == 2


def test_a_chain_of_functions_becomes_one_table(net, after):
    net.unary(net.squash(net.unary(net.start((1, 8, 8, 4)), "ABS")), "LEAKY_RELU")
    assert [node.formula.function for node in after(tables.tabulate).nodes] == ["lookup"] * 3
    (node,) = after(tables.fuse_tables).nodes
    assert node.ops == ["ABS", "TANH", "LEAKY_RELU"]


def test_scaling_that_changes_no_stored_value_is_dropped(net, after):
    x = net.input((1, 4, 4, 1), "int8", 1.0, -128)
    net.op(
        "MUL", [x, net.constant(127, "int8", scale=1 / 255**2, zero=-128)], net.tensor(x.shape, "int8", 1 / 255, -128)
    )
    assert not after(tables.drop_identities).nodes


def test_dead_filters_go_with_their_depthwise_channels(net, after):
    x = net.conv(net.start((1, 6, 6, 4)), 16, RELU, **POINTWISE)
    net.conv(net.depthwise(x, 1, **PLAIN, same=False), 8, **POINTWISE)
    weights_of(net, 0)[:5] = 0
    weights_of(net, 2)[..., -3:] = 0  # nothing reads these
    graph = after(dead_filters.remove_dead_filters)
    assert [(node.channels, node.filters) for node in graph.nodes] == [(4, 8), (8, 8), (8, 8)]
    assert graph.nodes[0].output.size == 6 * 6 * 8


def test_a_constant_channel_stays_if_padding_makes_it_vary(net, after):
    net.conv(net.conv(net.start((1, 6, 6, 4)), 8, NONE, **POINTWISE), 4, groups=1, **PLAIN, same=True)
    weights_of(net, 0)[:4] = 0
    assert after(dead_filters.remove_dead_filters).nodes[0].filters == 8


def test_each_shape_gets_its_kernel(net, after):
    x = net.depthwise(net.conv(net.start((1, 8, 8, 4)), 8, NONE, groups=1, **PLAIN), 1, **PLAIN)
    x = net.conv(net.conv(x, 8, RELU_1, **POINTWISE), 8, groups=2, **PLAIN)
    net.dense(x, 4, flat=True)
    expected = ["TwoPatches", "PlanarDepthwise", "SinglePatch", "Convolution", "SinglePatch"]
    assert kinds(after(selection.choose_kernels)) == expected


@pytest.mark.parametrize(("stride", "count"), [((2, 2), 1), ((1, 1), 2)])
def test_a_pool_is_fused_if_its_windows_do_not_overlap(net, after, stride, count):
    x = net.conv(net.start((1, 9, 9, 1)), 8, NONE, **PLAIN)
    net.pool(x, "MAX_POOL_2D", kernel=(2, 2), stride=stride, same=False)
    assert len(after(selection.choose_kernels, fusion.fuse_pools).nodes) == count


def test_an_lstm_keeps_only_the_step_that_is_read(net, after):
    net.lstm(net.start((1, 5, 1, 3)), 8, last=True)
    (node,) = after(fusion.fuse_last_steps).nodes
    assert node.last_only and node.output.size == 8


@pytest.mark.parametrize(("side", "kernel"), [(8, "TwoPatches"), (52, "Winograd")])
def test_winograd_needs_ram_to_spare(net, after, side, kernel):
    net.conv(net.start((1, side, side, 16)), 16, NONE, groups=1, **PLAIN, same=True)
    graph = after(selection.choose_kernels, selection.trade_memory_for_speed)
    assert kinds(graph) == [kernel] and (side == 8 or memory.plan(graph).size < 2 * side * side * 16)


def test_a_chain_of_layers_needs_little_more_than_its_largest_tensor(net, after):
    x = net.conv(net.start((1, 24, 24, 8)), 16, NONE, **POINTWISE)
    for _ in range(3):
        x = net.conv(net.depthwise(x, 1, **PLAIN, same=True), 16, NONE, **POINTWISE)
    assert memory.plan(after(selection.choose_kernels)).size < 1.2 * 24 * 24 * 16


@pytest.mark.parametrize("seed", range(20))
def test_tensors_in_use_overlap_only_as_their_layer_allows(seed, tmp_path):
    net = Network(seed).grow(12)
    graph = reader.read(net.save(tmp_path / "net.tflite", net.ends))
    selection.choose_kernels(graph)
    size, offsets = memory.plan(graph)
    owners = np.zeros(size, object)

    def span(tensor):
        return owners[offsets[tensor] : offsets[tensor] + tensor.nbytes]

    def write(tensor):
        assert offsets[tensor] % 4 == 0 and len(span(tensor)) == tensor.nbytes
        span(tensor)[:] = tensor

    for tensor in graph.inputs:
        write(tensor)
    for node in graph.nodes:
        for tensor in node.scratch.values():
            write(tensor)
        sources = [one for one in node.inputs if one.data is None]
        assert all((span(one) == one).all() for one in [*sources, *node.scratch.values()])
        write(node.output)
        assert all((span(one) == one).all() for one in node.scratch.values())
        for source in (one for one in sources if (span(one) != one).any()):
            ahead, lead = offsets[source] - offsets[node.output], node.lead(source)
            assert (ahead == 0 and node.in_place(source)) or (lead is not None and ahead >= lead)
    assert all((span(one) == one).all() for one in graph.outputs)

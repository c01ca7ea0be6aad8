"""Compiled networks against TFLite Micro's reference kernels."""

from collections import Counter

import numpy as np
import pytest

from export.compiler import compiled, passes, reader
from export.compiler.ops import READERS
from tests.export.compiler import running
from tests.export.compiler.networks import UNARY, Network

QUICK = {"int8": 6, "extreme": 2, "int16": 1, "float32": 1}
ALL = {"int8": 60, "extreme": 30, "int16": 15, "float32": 15}
CASES = [
    pytest.param(kind, seed, marks=[pytest.mark.slow] * (seed >= QUICK[kind]))
    for kind in ALL
    for seed in range(ALL[kind])
]


def network(kind, seed, layers=14):
    return Network([seed, list(ALL).index(kind)], kind.replace("extreme", "int8"), kind == "extreme").grow(layers)


def assert_equal(net, values, ours, expected):
    names = {index: name for name, op in zip(net.ops, net.graph.operators, strict=True) for index in op.outputs}
    for value, got, wanted in zip(values, ours, expected, strict=True):
        where = f"tensor {value.index}, of {names[value.index]}"
        if value.dtype == "float32":
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4 * np.abs(wanted).max() + 1e-6, err_msg=where)
        else:  # the tables of a 16-bit softmax are worked out in another precision
            np.testing.assert_allclose(
                got, wanted, 0, 2 * (value.dtype == "int16" and "SOFTMAX" in where), err_msg=where
            )


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_every_layer_equals_the_reference(kind, seed, tmp_path):
    """First with every layer as an output; then with only the last, so that layers are fused and overlap."""
    net = network(kind, seed)
    sample = net.sample()
    for values in (net.results, net.ends):
        path = net.save(tmp_path / "net.tflite", values)
        program, expected = compiled(path), running.reference(path, sample, len(values))
        here = running.sanitized(program, sample, tmp_path)
        assert_equal(net, values, here, expected)
        flags = [["-Os"], ["-O2"], ["-O0"], ["-O2", "-fstack-protector-all"]][seed % 4]
        others = (
            [] if values is net.results else [running.gcc_for_cortex_m4(program, tmp_path, *flags), "cortex-m0plus"]
        )
        for core in ("cortex-m4", *others):
            for value, there, wanted in zip(values, running.emulated(program, sample, core), here, strict=True):
                np.testing.assert_array_equal(there, wanted, f"tensor {value.index} on {core}")


@pytest.mark.slow
def test_the_random_networks_reach_every_op_and_kernel_with_varied_values(tmp_path):
    ops, kernels, varied = set(), Counter(), []
    for kind, seed in (case.values for case in CASES):
        net = network(kind, seed)
        graph = reader.read(net.save(tmp_path / "net.tflite", net.ends))
        for rewrite in passes.ALL:
            rewrite(graph)
        ops |= set(net.ops)
        kernels.update(type(node).__name__ for node in graph.nodes)
        if kind == "int8" and seed < QUICK[kind]:
            outputs = running.reference(net.save(tmp_path / "net.tflite", net.results), net.sample(), len(net.results))
            varied += [len(np.unique(one)) > min(10, one.size // 4) for one in outputs]
    tested_apart = {
        "SQUEEZE",
        "EXPAND_DIMS",
        "FILL",
        "ZEROS_LIKE",
        "BROADCAST_TO",
        "REVERSE_V2",
        "TILE",
        "SPACE_TO_BATCH_ND",
        "BATCH_TO_SPACE_ND",
        "UNSORTED_SEGMENT_SUM",
    }
    assert ops >= READERS.keys() - tested_apart - {*UNARY["float32"]}
    assert min(kernels[name] for name in ("TwoPatches", "SinglePatch", "PlanarDepthwise", "Convolution")) >= 50
    assert min(kernels["Int8Lstm"], kernels["Winograd"]) >= 10 and np.mean(varied) > 0.7

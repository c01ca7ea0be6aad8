"""Default files run in the oldest runtime that they state, and keep what phones' delegates need.

That runtime has an environment of its own, which .ci/run makes; OLDEST_RUNTIME_PYTHON names another.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from catalogue import lowering, registry
from catalogue.backend import keras
from catalogue.runtime.model import Model
from catalogue.task import Task
from catalogue.train import train
from export import export
from export.request import PRECISIONS, Request
from export.tflite import worker
from export.tflite.anatomy import describe, op_name, parse, per_channel_ops
from tests import support

layers = keras.layers
PREDICT = """
import sys, pathlib, numpy
from runtime.model import RUNTIME, Model
from runtime.samples import Samples
assert RUNTIME == "tflite-runtime 2.14.0"
samples, *files = map(pathlib.Path, sys.argv[1:])
numpy.save(samples.with_name("answers"), [Model(file).predict(Samples.load(samples)) for file in files])
"""


@pytest.fixture(scope="module")
def in_oldest(tmp_path_factory):
    """Runs files in `tflite-runtime` 2.14, and gives each one's answers."""
    python = os.environ.get("OLDEST_RUNTIME_PYTHON") or Path(sys.prefix, "oldest-runtime/bin/python")
    python, folder = support.need(str(python)), tmp_path_factory.mktemp("oldest")
    (folder / "runtime").symlink_to(support.PROJECT / "catalogue/runtime")

    def run(paths, samples):
        samples.compact().save(folder / "samples.npz")
        subprocess.run([python, "-Bc", PREDICT, folder / "samples.npz", *paths], cwd=folder, check=True)
        return np.load(folder / "answers.npy")

    return run


def converted(model, precisions, run, folder, **options):
    lowering.save(lowering.lower(model), folder / "saved", "probabilities")
    for precision in precisions:
        (folder / precision).write_bytes(worker.convert(folder / "saved", precision, run, Request(**options)))
    return [folder / precision for precision in precisions]


def assert_runs_alike(in_oldest, paths, run):
    samples = run.samples("val").take(slice(20))
    assert paths and {describe(path).oldest_runtime for path in paths} == {"2.14"}
    for path, answers in zip(paths, in_oldest(paths, samples), strict=True):
        # XNNPACK rounds integers otherwise, and 2.14 uses it for floats only.
        plain = Model(path, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        np.testing.assert_allclose(answers, plain.predict(samples), atol=0.05, err_msg=str(path))


def paths_of(result):
    return [Path(one["path"]) for one in result["artifacts"]]


def small(middle):
    """An untrained model for digits, around these layers."""
    keras.utils.set_random_seed(0)
    head = [layers.Flatten(), layers.Dense(10, "softmax")]
    return keras.Sequential([keras.Input((8, 8, 1)), layers.Rescaling(1 / 100), *middle, *head])


def test_a_default_export_runs_in_the_oldest_runtime(in_oldest, digits_run, digits_export):
    assert [one["oldest_runtime"] for one in digits_export["artifacts"]] == ["2.14"] * len(PRECISIONS)
    assert_runs_alike(in_oldest, paths_of(digits_export), digits_run)


@pytest.mark.parametrize(
    ("name", "options", "precisions"),
    [
        ("ds_cnn", {"width": 0.5}, PRECISIONS),
        ("lstm", {"widths": (32, 32)}, ["float32", "dynamic", "int8"]),
        ("transformer", {}, PRECISIONS),
        ("gcn", {}, ["float32", "float16", "dynamic"]),
    ],
)
def test_each_family_runs_in_the_oldest_runtime(name, options, precisions, in_oldest, digits_run, tmp_path):
    keras.utils.set_random_seed(0)
    model = registry.get(name).build(Task("images", (8, 8, 1), 10), **options)
    # As under --qat, the first form is kept: an untrained model is not accurate in any.
    assert_runs_alike(in_oldest, converted(model, precisions, digits_run, tmp_path, qat=True), digits_run)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*registry.names("images"), *registry.names("recordings")}))
def test_every_builder_runs_in_the_oldest_runtime(name, in_oldest, digits, tmp_path):
    data = digits if name in registry.names("images") else support.write_ts(tmp_path / "waves.ts")
    options = {"weights": "none", "width": 0.25, "min_side": 32} if name == "mobilenet_v2" else {}
    run = train(name, data, out=tmp_path / "run", options=options, epochs=2)
    assert_runs_alike(in_oldest, paths_of(export(run, tolerance=100)), run)


@pytest.mark.slow
def test_graphs_and_sparse_weights_run_in_the_oldest_runtime(in_oldest, digits, tmp_path):
    for name, data, options in [("gcn", "social", {}), ("mlp", digits, {"prune": 0.7, "epochs": 1})]:
        run = train(name, data, out=tmp_path / name, epochs=3)
        assert_runs_alike(in_oldest, paths_of(export(run, tolerance=100, **options)), run)


def test_a_file_that_needs_a_newer_runtime_says_so(in_oldest, digits_run, tmp_path):
    """The converter gives this 16-bit RSQRT a version that 2.14 has, but not the kernel."""
    model = small([layers.Lambda(lambda x: keras.ops.rsqrt(x + 1))])
    (path,) = converted(model, ["int16x8"], digits_run, tmp_path, qat=True)
    assert describe(path).oldest_runtime == "2.15"
    with pytest.raises(subprocess.CalledProcessError):
        in_oldest([path], digits_run.samples("val"))


@pytest.mark.parametrize("target", ["litert", "micro"])
def test_dense_layers_stay_as_delegates_need_them(target, digits_run, tmp_path):
    (path,) = converted(small([layers.Conv2D(4, 3)]), ["int8"], digits_run, tmp_path, target=target)
    model = parse(path.read_bytes())
    (graph,) = model.subgraphs
    (dense,) = (one for one in graph.operators if op_name(model, one) == "FULLY_CONNECTED")
    x, weights = (graph.tensors[index].shape for index in dense.inputs[:2])
    assert (x[-1] == weights[-1]) == (target == "litert")  # the GPU delegate's condition
    assert per_channel_ops(model) == {"CONV_2D"} and model.operatorCodes[dense.opcodeIndex].version <= 5  # NNAPI's


def test_dense_units_keep_their_own_scales_where_accuracy_needs_it(in_oldest, digits_run, tmp_path):
    """One dead unit has huge weights, so that a shared scale rounds all others to zero."""
    model = digits_run.model()
    hidden = next(layer for layer in model.layers if isinstance(layer, layers.Dense))
    kernel, bias = hidden.get_weights()
    kernel[:, 0], bias[0] = -500, 0
    hidden.set_weights([kernel, bias])
    paths, val = converted(model, ["int8", "int16x8"], digits_run, tmp_path), digits_run.samples("val")
    for path, answers in zip(paths, in_oldest(paths, val), strict=True):
        assert per_channel_ops(parse(path.read_bytes())) == {"FULLY_CONNECTED"}
        assert np.mean(answers.argmax(1) == val.labels) > 0.9

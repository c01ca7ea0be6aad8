import json
import re
import shutil
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

from catalogue import lowering, registry
from catalogue.backend import keras
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import from_arrays
from catalogue.run import Run
from catalogue.runtime.errors import InputError
from catalogue.runtime.model import Model
from catalogue.task import Task
from catalogue.train import train
from export import export
from export.compression import graph, stages
from export.compression.tuning import reopen
from export.request import Request
from export.tflite import flatbuffer, worker
from export.tflite.anatomy import describe, op_name, parse
from tests import support


def copy_of(run, folder):
    return Run.open(shutil.copytree(run.folder, folder / "run", ignore=shutil.ignore_patterns("bundle*")))


def int8_of(result):
    return next(one for one in result["artifacts"] if one["precision"] == "int8")


def kernels(path):
    """The weight tensors of dense layers and convolutions, each with the values that the file holds."""
    model = parse(Path(path).read_bytes())
    (net,) = model.subgraphs
    linear = [one for one in net.operators if op_name(model, one) in ("FULLY_CONNECTED", "CONV_2D")]
    tensors = [net.tensors[one.inputs[1]] for one in linear]
    return [(tensor, model.buffers[tensor.buffer].data.view(np.int8)) for tensor in tensors]


def with_statistics(model):
    """Batch norm starts as the identity, and biases at zero, which would hide mistakes."""
    random = np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            low = 0.5 if weight.name in ("gamma", "moving_variance") else -0.2
            weight.assign(random.uniform(low, low + 0.6, weight.shape))
    return model


def test_all_three_together_keep_each_others_gains(digits_run, digits_export, tmp_path):
    run = copy_of(digits_run, tmp_path)
    options = ["--prune", 0.7, "--weight-clusters", 12, "--qat", "--epochs", 5, "--tolerance", 3]
    result = support.json_command("export", run.folder, *options)
    (small,), plain = result["artifacts"], int8_of(digits_export)
    assert Path(result["bundle"]).name == "bundle-tolerance3-qat-prune0.7-weight-clusters12-epochs5"
    assert small["test_accuracy"] > plain["test_accuracy"] - 0.03
    assert small["bytes"] < 0.6 * plain["bytes"]
    (hidden, values), (output, whole) = kernels(small["path"])
    assert hidden.sparsity and values.size <= 0.31 * np.prod(hidden.shape)
    assert len(np.unique(values)) <= 12
    assert not output.sparsity and len(np.unique(whole)) > 12
    assert any("clustering, only the gzipped size fell" in note for note in result["notes"])
    assert not any("prun" in note for note in result["notes"])


def test_qat_is_suggested_and_wins_back_much_of_the_loss(tmp_path):
    """The label is which of two close gauges reads higher, and a third column's spikes stretch the input's range."""
    random = np.random.default_rng(0)
    level, gap, spiky = random.uniform(-1, 1, (3, 20_000))
    spiky[::100] *= 100
    np.savez(tmp_path / "gauges.npz", x=np.stack([level, level + gap / 5, spiky], 1), y=gap > 0)
    run = train("mlp", tmp_path / "gauges.npz", out=tmp_path / "run")
    done = support.command("export", run.folder, "--precision", "int8", "--json", status=1)
    reason = json.loads(done.stdout)["rejected"][0]["reason"]
    assert "Try --qat" in reason and "Try --qat" in done.stderr
    lost = float(re.match(r"it loses ([\d.]+) points", reason)[1]) / 100
    assert run.result["val_accuracy"] - int8_of(export(run, qat=True, tolerance=2))["val_accuracy"] < lost * 2 / 3


@pytest.mark.slow
def test_an_lstm_is_pruned_but_named_as_beyond_qat(digits, tmp_path):
    run = train("lstm", digits, out=tmp_path / "run", epochs=2, options={"widths": (32,)})
    result = export(run, qat=True, prune=0.6, epochs=1, tolerance=100)
    notes = " ".join(result["notes"])
    assert "can't handle lstm1 (LSTM): left to post-training quantization" in notes
    assert "With pruning, only the gzipped size fell" in notes
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in int8_of(result)["ops"]
    model = parse(Path(int8_of(result)["path"]).read_bytes())
    gates = [model.buffers[one.buffer].data for one in model.subgraphs[0].tensors if one.shape.tolist() == [32, 32]]
    assert np.mean(np.concatenate(gates) == 0) == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("name", ["cnn", "ds_cnn", "resnet8"])
def test_fusing_removes_batch_norm_and_keeps_the_outputs(name):
    options = {"batch_norm": True, "widths": (4, 8), "hidden": 8} if name == "cnn" else {"width": 0.25}
    model = with_statistics(registry.get(name).build(Task("images", (12, 12, 1), 4), **options))
    x = np.random.default_rng(0).uniform(0, 255, (4, 12, 12, 1)).astype(np.float32)
    fused = graph.fuse(model)
    assert not any(isinstance(layer, keras.layers.BatchNormalization) for layer in fused.layers)
    assert np.allclose(np.log(fused(x)), np.log(model(x)), atol=1e-4)


def test_fusing_leaves_a_layer_whose_output_is_read_twice():
    inputs = keras.Input((3,))
    x = keras.layers.Dense(4)(inputs)
    model = with_statistics(keras.Model(inputs, x + keras.layers.ReLU()(keras.layers.BatchNormalization()(x))))
    values = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
    assert np.allclose(graph.fuse(model)(values), model(values), atol=1e-6)


@pytest.mark.parametrize("kernels_of", [OpResolverType.AUTO, OpResolverType.BUILTIN_REF])
def test_sparse_weights_give_the_same_answers(digits_run, digits_export, kernels_of, tmp_path):
    model = parse(Path(int8_of(digits_export)["path"]).read_bytes())
    first = next(one for one in model.subgraphs[0].operators if op_name(model, one) == "FULLY_CONNECTED")
    buffer = model.buffers[model.subgraphs[0].tensors[first.inputs[1]].buffer]
    blocks = buffer.data.reshape(-1, 16)
    buffer.data = (blocks * (np.random.default_rng(0).random((len(blocks), 1)) < 0.4)).ravel()
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    dense, sparse = tmp_path / "dense.tflite", tmp_path / "sparse.tflite"
    dense.write_bytes(flatbuffer.finish(bytes(builder.Output())))
    sparse.write_bytes(flatbuffer.finish(bytes(builder.Output()), block_sparse=True))
    assert sparse.stat().st_size < dense.stat().st_size - 0.45 * blocks.size
    answers = [
        Model(path, experimental_op_resolver_type=kernels_of).predict(digits_run.samples("val"))
        for path in (dense, sparse)
    ]
    assert np.abs(answers[0] - answers[1]).max() < 0.02


def test_slimming_keeps_the_answers_and_true_scales(digits_run, tmp_path, monkeypatch):
    model = with_statistics(registry.get("cnn").build(Task("images", (8, 8, 1), 10), widths=(8, 16), hidden=16))
    lowering.save(model, tmp_path / "saved", "probabilities")
    raw, slim = tmp_path / "raw.tflite", tmp_path / "slim.tflite"
    with monkeypatch.context() as patch:
        patch.setattr(flatbuffer, "finish", lambda content, *_, **__: content)
        raw.write_bytes(worker.convert(tmp_path / "saved", "int8", digits_run, Request()))
    slim.write_bytes(flatbuffer.finish(raw.read_bytes(), for_delegates=False))
    samples = digits_run.samples("val")
    assert np.abs(Model(slim).predict(samples) - Model(raw).predict(samples)).max() <= 1 / 256
    assert set(describe(raw).ops) - set(describe(slim).ops) == {"RESHAPE"}
    assert list(Model(slim).interpreter.get_signature_list()) == ["serving_default"]
    parsed = parse(slim.read_bytes())
    tensors = parsed.subgraphs[0].tensors
    for operator in (one for one in parsed.subgraphs[0].operators if len(one.inputs) == 3):
        x, weights, bias = (tensors[index].quantization.scale for index in operator.inputs)
        assert tensors[operator.inputs[2]].type == schema.TensorType.INT32
        assert x == 1 and np.array_equal(weights, bias)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prune": 0}, "between 0 and 1"),
        ({"prune": 80}, "between 0 and 1"),
        ({"prune": float("nan")}, "between 0 and 1"),
        ({"weight_clusters": 1}, "from 2 to 128"),
        ({"weight_clusters": 2, "prune": 0.5}, "from 3 to 128"),
        ({"epochs": 2}, "goes with --qat"),
        ({"epochs": 0, "qat": True}, "1 or more"),
        ({"qat": True, "precision": ("float32",)}, "int8 files only"),
    ],
)
def test_a_wrong_request_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Request(**options)


def test_pruning_for_micro_says_that_the_file_is_no_smaller(digits_export):
    request = Request(prune=0.5, target="micro")
    (note,) = stages.size_notes(request, Path(int8_of(digits_export)["path"]).read_bytes())
    assert not request.block_sparse and "only the gzipped size fell: TFLite Micro" in note


def test_arrays_in_memory_cannot_be_reopened(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3))
    run = train("logistic", from_arrays(x, x[:, 0] > 0), out=tmp_path / "run", epochs=1)
    done = support.command("export", run.folder, "--qat", status=2)
    assert "arrays in memory" in done.stderr and not list(run.folder.glob("bundle*"))


def test_changed_or_missing_data_is_refused(tmp_path):
    table = tmp_path / "plans.csv"
    support.make_table().to_csv(table, index=False)
    run = train("logistic", DataOptions(str(table), "plan", ignore=("joined",)), out=tmp_path / "run", epochs=1)
    assert reopen(run).decoder.names == run.decoder.names
    support.make_table(seed=1).to_csv(table, index=False)
    with pytest.raises(InputError, match="has changed since the run"):
        reopen(run)
    table.unlink()
    with pytest.raises(InputError, match="put that back at"):
        reopen(run)


def test_nodes_are_reopened_without_the_edges_that_training_left_out(tmp_path):
    assert reopen(train("logistic", "social", out=tmp_path / "run", epochs=1)).kind.name == "tables"


@pytest.mark.slow
def test_the_same_request_gives_the_same_bytes(digits_run, tmp_path):
    options = {"prune": 0.5, "weight_clusters": 16, "qat": True, "epochs": 1, "tolerance": 100}
    files = [int8_of(export(copy_of(digits_run, tmp_path / name), **options))["path"] for name in "ab"]
    assert Path(files[0]).read_bytes() == Path(files[1]).read_bytes()


@pytest.mark.slow
def test_a_batch_norm_net_is_compressed_for_micro(digits, tmp_path):
    pytest.importorskip("tflite_micro")
    run = train("cnn", digits, out=tmp_path / "run", options={"batch_norm": True, "widths": (16, 32)}, epochs=8)
    result = export(run, target="micro", prune=0.6, qat=True, tolerance=3)
    tensor, values = max(kernels(int8_of(result)["path"]), key=lambda one: one[1].size)
    assert not tensor.sparsity and len(tensor.quantization.scale) == 1 and np.mean(values == 0) > 0.59
    assert int8_of(result)["ops"] == ["CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D", "SOFTMAX"]
    assert json.loads(Path(result["bundle"], "bundle.json").read_text())["notes"] == result["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*registry.names("images"), *registry.names("recordings")}))
def test_every_builder_is_compressed_or_refused_with_a_reason(name, digits, tmp_path):
    data = digits if name in registry.names("images") else support.write_ts(tmp_path / "waves.ts")
    options = {"weights": "none", "width": 0.25, "min_side": 32} if name == "mobilenet_v2" else {}
    run = train(name, data, out=tmp_path / "run", options=options, epochs=1)
    result = export(run, prune=0.5, weight_clusters=16, qat=True, epochs=1, tolerance=100)
    if name == "gcn":
        assert "no integer kernel" in result["rejected"][0]["reason"]
    else:
        assert int8_of(result)["gzip_bytes"] < 0.8 * int8_of(result)["bytes"]

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from benchmarks import benchmark
from benchmarks.devices import open_device
from catalogue.run import Layer
from catalogue.runtime.errors import WorkError
from catalogue.runtime.model import predict
from catalogue.train import train
from export import export
from export.targets import TARGETS
from export.targets.micro import runner as micro
from export.tflite.anatomy import parse
from tests import support

if not os.environ.get("CI"):
    pytest.importorskip("tflite_micro")


@pytest.fixture
def bundle(digits_export):
    return Path(digits_export["bundle"])


def test_a_runs_files_are_scored_or_skipped(digits_export, bundle):
    report = benchmark(bundle, device="micro")
    in_litert = {one["path"]: one["test_accuracy"] for one in digits_export["artifacts"]}
    assert [Path(one["path"]).stem for one in report["results"]] == ["model-float32", "model-int8", "model-int16x8"]
    for one in report["results"]:
        assert one["accuracy"] == pytest.approx(in_litert[one["path"]], abs=0.003)  # one sample
        assert one["latency_us"] is None and one["multiply_adds"] == 64 * 128 + 128 * 10
        assert one["arena_bytes"]["reference"] == one["smallest_arena_bytes"] + 1024
        assert one["ram_bytes"] == max(one["arena_bytes"].values())
    assert [Path(one["path"]).stem for one in report["skipped"]] == ["model-float16", "model-dynamic"]


def test_a_named_file_is_refused_with_its_op(bundle):
    with pytest.raises(WorkError, match="model-dynamic.tflite can't run on micro.*FULLY_CONNECTED"):
        benchmark(bundle / "model-dynamic.tflite", bundle / "model-int8.tflite", device="micro")


def test_an_op_that_the_runtime_lacks_is_named(bundle, tmp_path):
    model = parse((bundle / "model-float32.tflite").read_bytes())
    softmax = model.subgraphs[0].operators[-1]
    model.operatorCodes[softmax.opcodeIndex] = schema.OperatorCodeT(127, builtinCode=schema.BuiltinOperator.GELU)
    softmax.builtinOptionsType, softmax.builtinOptions = schema.BuiltinOptions.GeluOptions, schema.GeluOptionsT()
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    (tmp_path / "gelu.tflite").write_bytes(builder.Output())
    with pytest.raises(WorkError, match="has no GELU op"):
        benchmark(tmp_path / "gelu.tflite", device="micro")


def test_the_arena_is_the_smallest_that_starts(bundle, digits_run):
    path = bundle / "model-int8.tflite"
    smallest = micro.run(path, digits_run.samples("val")).memory.smallest_arena_bytes
    start = "import sys, tflite_micro as m; m.runtime.Interpreter.from_file(sys.argv[1], None, int(sys.argv[2]))"
    tries = [subprocess.run([sys.executable, "-c", start, path, str(size)]) for size in (smallest, smallest - 16)]
    assert [one.returncode == 0 for one in tries] == [True, False]


def test_shared_work_comes_back_in_order(bundle, digits_run, monkeypatch):
    monkeypatch.setattr(micro, "SHARE", 100)
    monkeypatch.setattr(micro, "CORES", 3)
    path, parts = bundle / "model-float32.tflite", [digits_run.samples("val"), digits_run.samples("test")]
    for outputs, part in zip(micro.run(path, *parts).outputs, parts, strict=True):
        np.testing.assert_allclose(outputs, predict(path, part), atol=1e-5)


def test_an_abort_is_a_refusal(bundle, monkeypatch, tmp_path):
    (tmp_path / "tflite_micro.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(WorkError, match="crashed on it"):
        benchmark(bundle / "model-int8.tflite", device="micro")


def test_a_missing_extra_gets_the_install_line(monkeypatch):
    board = open_device("micro")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(WorkError, match=r"pip install .*\[micro\]"):
        board.check()


def test_graph_layers_are_refused_before_converting():
    def reason(*layers):
        return TARGETS["micro"].refusal([Layer(name="", type=one, shape=[], params=0) for one in layers], "float32")

    assert "UNSORTED_SEGMENT_SUM" in reason("Dense", "GCNLayer") and reason("Dense", "LSTM") is None


def test_export_scores_in_that_runtime(digits_run, tmp_path):
    run = shutil.copytree(digits_run.folder, tmp_path / "run")
    result = export(run, target="micro")
    measured = benchmark(result["bundle"], device="micro")["results"]
    assert [one["precision"] for one in result["artifacts"]] == ["float32", "int8", "int16x8"]
    for exported, again in zip(result["artifacts"], measured, strict=True):
        assert (exported["test_accuracy"], exported["ram_bytes"]) == (again["accuracy"], again["ram_bytes"])
        header = Path(result["bundle"], "firmware", exported["precision"], "classifier.h")
        assert f"kArenaBytes = {exported['ram_bytes']};" in header.read_text()
    graph = parse(Path(result["artifacts"][1]["path"]).read_bytes()).subgraphs[0]
    assert {len(tensor.quantization.scale) for tensor in graph.tensors if tensor.quantization} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["cnn_tiny", "lstm", "cnn1d", "stats_mlp", "gcn"])
def test_each_family_runs_as_in_litert_or_is_refused(model, digits, tmp_path):
    data = support.write_ts(tmp_path / "waves.ts", 200) if model in ("cnn1d", "stats_mlp") else digits
    run = train(model, data, out=tmp_path / "run", epochs=8)
    if model == "gcn":
        done = support.command("export", run.folder, "--target", "micro", status=1)
        assert "UNSORTED_SEGMENT_SUM" in done.stderr
        return
    (artifact,) = export(run, target="micro", precision="int8", tolerance=5)["artifacts"]
    path, test = Path(artifact["path"]), run.samples("test")
    np.testing.assert_allclose(micro.run(path, test).outputs[0], predict(path, test), atol=0.1)

"""The contracts of objectives, kinds and targets, over their registries; and that each has one owner."""

import ast
import graphlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks import benchmark
from benchmarks.compare.yardsticks import yardsticks
from benchmarks.report.__main__ import report
from catalogue import names
from catalogue.data import storage
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.named import write_social
from catalogue.kinds import KINDS
from catalogue.objectives import OBJECTIVES
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.decoders import DECODERS, Decoder
from catalogue.runtime.encoders import ENCODERS, Encoder
from catalogue.runtime.model import predict
from catalogue.train import train
from export import export
from export.targets import TARGETS
from tests.support import PROJECT, write_tu

# Each writer makes samples that show a level from 0 to 1; LABELS makes an objective's label of that level.
LABELS = {"classify": lambda level: (level > 0.5).astype(int), "regress": lambda level: (5000 + 100 * level).round(2)}


def levels(count):
    random = np.random.default_rng(0)
    return random.integers(2, size=count) * 0.7 + 0.3 * random.random(count), random


def write_images(folder, label):
    level, random = levels(150)
    x = (200 * level[:, None, None, None] + random.integers(40, size=(150, 8, 8, 3))).astype(np.uint8)
    for index, pixels in enumerate(x):
        Image.fromarray(pixels).save(folder / f"{index:03}.png")
    pd.DataFrame({"file": [f"{index:03}.png" for index in range(150)], "label": label(level)}).to_csv(
        folder / "labels.csv", index=False
    )
    return {"data": str(folder / "labels.csv")}, folder


def write_tables(folder, label):
    level, random = levels(200)
    table = pd.DataFrame({"a": level + random.normal(0, 0.03, 200), "b": random.choice(["x", "y"], 200)})
    table.assign(label=label(level)).to_csv(folder / "a.csv", index=False)
    return {"data": str(folder / "a.csv")}, folder / "a.csv"


def write_recordings(folder, label):
    level, random = levels(120)
    rows = np.arange(120 * 16)
    table = pd.DataFrame({"take": rows // 16, "t": rows % 16, "a": level.repeat(16) + random.normal(0, 0.1, len(rows))})
    table.assign(label=label(level).repeat(16)).to_csv(folder / "a.csv", index=False)
    return {"data": str(folder / "a.csv"), "time": "t", "window": 16, "recording": "take"}, folder / "a.csv"


def write_nodes(folder, label):
    write_social(folder, 200, 10)
    level, random = levels(200)
    nodes = pd.DataFrame({"a": level + random.normal(0, 0.03, 200), "b": random.random(200), "label": label(level)})
    nodes.to_csv(folder / "nodes.csv", index_label="id")
    return {"data": str(folder)}, folder


def write_graphs(folder, label):
    level, graph = levels(150)[0], np.loadtxt(write_tu(folder, 150) / "TOY_graph_indicator.txt", int) - 1
    np.savetxt(folder / "TOY_node_attributes.txt", level[graph])
    np.savetxt(folder / "TOY_graph_labels.txt", label(level))
    return {"data": str(folder)}, folder


def cases():
    for row, kind in enumerate(KINDS.names):
        for column, objective in enumerate(OBJECTIVES.names):  # other tests classify each kind
            yield pytest.param(kind, objective, marks=[pytest.mark.slow] * (column == 0 and row > 0))


@pytest.mark.parametrize(("kind", "objective"), cases())
def test_every_objective_works_on_every_kind(kind, objective, tmp_path):
    (tmp_path / "data").mkdir()
    options, raw = globals()[f"write_{kind}"](tmp_path / "data", LABELS[objective])
    dataset = load(DataOptions(**options))
    assert (dataset.kind.name, dataset.decoder.task) == (kind, objective)  # found unasked
    able = names(kind, objective) + names(KINDS[kind].simpler, objective)
    assert set(KINDS[kind].candidates(dataset.samples.shape)) <= set(able)
    for part, base in ((dataset.encoder, Encoder), (dataset.decoder, Decoder)):
        assert base.from_record(json.loads(json.dumps(part.record()))) == part
    storage.save(dataset, tmp_path / "stored")
    assert storage.load(tmp_path / "stored").record() == dataset.record()

    # Training and `predict.py` encode alike.
    loaded, own = dataset.encoder.load(raw)[0].values, dataset.raw.encode(dataset.encoder).values
    np.testing.assert_allclose(np.sort(loaded, 0), np.sort(own, 0), atol=1e-6)

    run = train(names(kind, objective)[0], dataset, out=tmp_path / "run")
    scoring, test = run.objective, run.labels("test")
    merits = scoring.merits(run.decoder.predict(run.outputs("test")), test)
    assert scoring.score(merits.mean()) == pytest.approx(run.result["test_score"])
    assert scoring.skill(run.outputs("test"), test).value > 0.75
    guessed = yardsticks([dataset])[scoring.baseline_name][0]["test"]
    assert scoring.score(scoring.merits(guessed, test).mean()) == pytest.approx(run.result["baseline_score"])
    assert scoring.excess_loss(scoring.baseline(len(test)), run.outputs("test"), test, 0.01)
    assert not scoring.excess_loss(run.outputs("test"), scoring.baseline(len(test)), test, 0.01)

    bundle = Bundle(export(run)["bundle"], "float32")
    bundle.self_test()
    assert len(answers := bundle.predict(raw)) == len(dataset.raw.labels) and run.decoder.line(answers[0])
    (result,) = benchmark(bundle.whole_file("float32"), data=DataOptions(**options))["results"]
    assert (result["task"], result["score"]) == (objective, pytest.approx(run.result["test_score"], rel=1e-4))
    assert report(run.folder).read_text().count("<img") >= 3


@pytest.mark.parametrize("target", TARGETS.names)
def test_every_target_answers_as_keras_does(target, digits_run):
    if target != "litert":
        pytest.importorskip("tflite_micro")
    runtime, made = TARGETS[target], export(digits_run, target=target, precision=("float32", "float16"))
    assert runtime.name == target and runtime.require()
    refused = [one for one in ("float32", "float16") if runtime.refusal(digits_run.record.layers, one)]
    assert [one["precision"] for one in made["rejected"]] == refused
    path, parts = Path(made["artifacts"][0]["path"]), [digits_run.samples(part) for part in ("val", "test")]
    for outputs, part in zip(runtime.run(path, *parts).outputs, parts, strict=True):
        np.testing.assert_allclose(outputs, predict(path, part), atol=1e-5)
    Bundle(made["bundle"]).self_test()


def test_each_owner_knows_its_name():
    for registry, key in ((KINDS, "name"), (OBJECTIVES, "name"), (ENCODERS, "format"), (DECODERS, "task")):
        assert [getattr(one, key) for one in registry] == registry.names
    assert {*OBJECTIVES.names, "outputs"} == {*DECODERS.names}  # a model without data has no objective


def sources():
    paths = [path for top in ("catalogue", "export", "benchmarks") for path in (PROJECT / top).rglob("*.py")]
    return {".".join(path.relative_to(PROJECT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}


def test_no_code_outside_an_owner_tests_its_name():
    owned = {*KINDS.names, *OBJECTIVES.names, *TARGETS.names, *ENCODERS.names}
    for module, path in sources().items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare) and not module.endswith("migrations"):  # format 1 is as it was
                tested = {one.value for one in ast.walk(node) if isinstance(one, ast.Constant)} & owned
                assert tested <= set(module.split(".")), f"{path}:{node.lineno}"
    for path in PROJECT.glob("[ceb]*/**/*.j2"):
        assert not set(re.findall(r'(?:[=!]=|in \() ?"(\w+)"', path.read_text())) & owned - {path.stem}, path


def test_no_import_cycles():
    """Late imports count, and so do those for types."""
    modules, imports = sources(), {}
    for module, path in modules.items():
        package, imports[module] = path.relative_to(PROJECT).parts[:-1], set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                above = package[: len(package) - node.level + 1] if node.level else ()
                base = ".".join(filter(None, [*above, node.module]))
                imports[module] |= {name if (name := f"{base}.{one.name}") in modules else base for one in node.names}
            elif isinstance(node, ast.Import):
                imports[module] |= {one.name for one in node.names}
    assert "catalogue.runtime.errors" in imports["catalogue.runtime.encoders.images"]
    graphlib.TopologicalSorter(imports).prepare()

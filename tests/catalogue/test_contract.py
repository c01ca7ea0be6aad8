"""Every registered builder builds, learns, saves, reloads, exports and agrees with its file."""

import importlib.util

import numpy as np
import pytest

import catalogue
from catalogue import Task, lowering
from catalogue.data.loading import load
from catalogue.data.readers.arrays import from_arrays
from catalogue.run import Run
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows
from catalogue.train import train
from catalogue.training.steps import Predictor
from export import checks
from export.request import Request
from export.targets import TARGETS
from export.tflite import worker
from tests.support import write_tu

HAS_MICRO = importlib.util.find_spec("tflite_micro")
OPTIONS = {"mobilenet_v2": {"weights": "none", "width": 0.25, "min_side": 16}}
CASES = [
    pytest.param(name, kind, marks=[pytest.mark.slow] * (index > 0 and name not in ("gcn", "mlp")))
    for name in catalogue.names()
    for index, kind in enumerate(catalogue.get(name).takes)
]


def toy_data(kind, folder):
    if kind in ("nodes", "graphs"):
        return load("social" if kind == "nodes" else write_tu(folder))
    shape = {"images": (12, 10, 3), "tables": (6,), "recordings": (24, 3)}[kind]
    y = np.arange(240) % 3
    x = np.random.default_rng(0).random((240, *shape)) * 0.5
    x[np.arange(240), ..., y] += 0.5
    return from_arrays(x, y)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_contract(name, kind, tmp_path):
    dataset = toy_data(kind, tmp_path / "data")
    settings = {"epochs": 40 if kind == "nodes" else 12, "lr": 0.005 if name == "mobilenet_v2" else None}
    train(name, dataset, out=tmp_path / "run", options=OPTIONS.get(name), **settings)
    run = Run.open(tmp_path / "run")
    assert run.result["test_accuracy"] > 0.8

    model = run.model()
    np.testing.assert_allclose(Predictor(model, dataset)(dataset.splits["val"]), run.outputs("val"), atol=1e-5)

    lowering.save(lowering.lower(model), tmp_path / "saved", "probabilities")
    request = Request(tolerance=5)
    for precision in ("float32", "dynamic" if request.runtime.refusal(run.record.layers, "int8") else "int8"):
        path = tmp_path / f"{precision}.tflite"
        path.write_bytes(worker.convert(tmp_path / "saved", precision, run, request))
        assert checks.check(path, precision, run, request).artifact.test_accuracy > 0.8
        outputs = Model(path).predict(val := run.samples("val"))
        np.testing.assert_allclose(outputs.sum(1), 1, atol=0.02)
        if isinstance(val, Rows) and precision != "dynamic":  # compiled, it answers as the reference does
            expected = TARGETS["micro"].run(path, val).outputs[0] if precision == "int8" and HAS_MICRO else outputs
            tolerance = 1e-4 if precision == "float32" else 0 if HAS_MICRO else 0.2
            np.testing.assert_allclose(TARGETS["c"].run(path, val).outputs[0], expected, 0, tolerance)


@pytest.mark.parametrize("name", catalogue.names("images"))
@pytest.mark.parametrize("shape", [(4, 4, 1), (97, 50, 3)])
def test_image_builders_fit_other_sizes(name, shape):
    model = catalogue.get(name).build(Task("images", shape, 7), **OPTIONS.get(name, {}))
    assert model(np.zeros((2, *shape), "float32")).shape == (2, 7)


@pytest.mark.parametrize("name", catalogue.names("recordings"))
@pytest.mark.parametrize("shape", [(2, 1), (301, 5)])
def test_series_builders_fit_other_lengths(name, shape):
    assert catalogue.get(name).build(Task("recordings", shape, 2)).output_shape == (None, 2)

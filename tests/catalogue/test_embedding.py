"""The embedding of numbers, and the builder that uses it."""

import numpy as np
import pytest

import catalogue
from catalogue import Task, lowering
from catalogue.data.readers.arrays import from_arrays
from catalogue.layers import PiecewiseLinearEmbedding
from catalogue.run import Run
from catalogue.runtime.model import predict
from catalogue.train import train
from export.request import Request
from export.tflite import worker


def random_layer(features, **options):
    layer, random = PiecewiseLinearEmbedding(**options), np.random.default_rng(0)
    layer.build((None, features))
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    return layer


@pytest.mark.parametrize(("features", "units", "bins"), [(1, 1, 1), (5, 3, 7), (4, 8, 96)])
def test_training_and_inference_agree(features, units, bins):
    layer = random_layer(features, units=units, bins=bins)
    x = np.random.default_rng(1).uniform(-7, 7, (20, features)).astype("float32")
    np.testing.assert_allclose(layer(x, training=True), layer(x), atol=1e-3)


def test_a_feature_moves_only_its_own_curves_which_start_at_zero():
    curves = np.reshape(random_layer(3, units=2, bins=7)(np.eye(3, dtype="float32")), (3, 3, 2))
    np.testing.assert_array_equal(np.abs(curves).max(2) > 1e-4, np.eye(3))


def test_curves_are_flat_beyond_the_limit():
    layer, x = random_layer(2), np.float32([[6, -6]])
    np.testing.assert_allclose(layer(x * 100), layer(x), atol=1e-3)


def test_smaller_batches_are_penalised_more():
    layer, penalties = random_layer(2, sparsity=0.1), []
    for rows in (16, 64):
        layer(np.zeros((rows, 2), "float32"), training=True)
        penalties.append(float(sum(layer.losses)))
    assert penalties[0] == pytest.approx(4 * penalties[1]) and penalties[1] > 0


@pytest.mark.parametrize("options", [{"units": 0}, {"bins": 0}, {"sparsity": -1}])
def test_impossible_options_are_refused(options):
    with pytest.raises(ValueError, match="or more"):
        PiecewiseLinearEmbedding(**options)


@pytest.mark.parametrize(("features", "most"), [(4, 30_000), (13, 50_000), (1433, 220_000)])
def test_size_follows_features_and_width(features, most):
    build, task = catalogue.get("embedded_mlp").build, Task("tables", (features,), 3)
    assert build(task, width=0.25).count_params() * 3 < build(task).count_params() < most


def test_learns_stripes_among_useless_columns_and_keeps_them_in_integers(tmp_path):
    x = np.random.default_rng(0).uniform(0, 8, (1500, 6))
    train("embedded_mlp", from_arrays(x, x[:, 2].astype(int) % 2), out=tmp_path / "run", epochs=25)
    run = Run.open(tmp_path / "run")
    assert run.result["val_accuracy"] > 0.93

    lowering.save(lowering.lower(run.model()), tmp_path / "saved", run.decoder.output_name)
    for precision in ("int8", "int16x8"):
        path = tmp_path / f"{precision}.tflite"
        path.write_bytes(worker.convert(tmp_path / "saved", precision, run, Request(target="micro")))
        assert np.abs(predict(path, run.samples("val")) - run.outputs("val")).mean() < 0.02

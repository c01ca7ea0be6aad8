"""The speed benchmarks run, and record what they say. Their figures are not judged here."""

import numpy as np
import pandas as pd
import pytest

from catalogue.backend import tf
from tests.support import command


def rows(module, *arguments, folder):
    command(f"benchmarks.suite.{module}", *arguments, "--csv", folder / "rows.csv")
    return pd.read_csv(folder / "rows.csv")


def test_latency_and_the_bare_loop_both_time_the_file_itself(digits_export, tmp_path):
    """One file has 7,000 times the multiply-adds of the other, which no noise can hide."""
    light, heavy = digits_export["artifacts"][0], tmp_path / "heavy.tflite"
    weights = np.random.default_rng(0).normal(size=(256, 256)).astype("float32")
    product = tf.function(lambda x: x @ weights, [tf.TensorSpec((1, 1024, 256))]).get_concrete_function()
    heavy.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([product], tf.Module()).convert())
    quick, slow = rows("latency", light["path"], heavy, "--rounds", 1, folder=tmp_path).itertuples()
    assert (quick.bytes, quick.test_accuracy) == (light["bytes"], pytest.approx(light["test_accuracy"], abs=1e-4))
    assert slow.p50_us > 20 * quick.p50_us > 0 and slow.bare_us > 20 * quick.bare_us > 0


@pytest.mark.slow
def test_a_race_tells_the_drivers_share_from_the_recipes(tmp_path):
    x = np.random.default_rng(0).integers(100, size=(900, 28, 28), dtype="uint8")
    x[np.arange(900), np.arange(900) % 10] = 255
    np.savez(tmp_path / "bars.npz", x=x, y=np.arange(900) % 10)
    (row,) = rows("speed", "mlp", "--data", tmp_path / "bars.npz", folder=tmp_path).itertuples()
    assert row.peer_test_accuracy > 0.9 and row.peer_kernels in ("oneDNN", "Eigen", "XLA") and row.driver_share > 0


@pytest.mark.slow
def test_epochs_meet_stock_fit_under_each_models_recipe(tmp_path):
    table = rows("epochs", "mlp", "fnn", "--data", "digits", folder=tmp_path)
    assert list(table["recipe"]) == ["constant", "plateau"] and (table["peer_seconds"] > 0).all()


@pytest.mark.slow
def test_every_command_is_timed(tmp_path):
    table = rows("commands", "graphs", "--scale", 1, folder=tmp_path)
    assert list(table["step"][1:]) == ["train", "export", "benchmarks", "predict.py", "report", "compare"]
    assert table["peak_mb"].min() < 200 < table["peak_mb"].max()  # each process's own, not its parent's

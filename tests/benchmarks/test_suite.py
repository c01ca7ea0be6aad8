"""The speed benchmarks run, and record what they say. Their figures are not judged here."""

from pathlib import Path

import pandas as pd
import pytest

from tests.support import command


def rows(module, *arguments, folder):
    command(f"benchmarks.suite.{module}", *arguments, "--csv", folder / "rows.csv")
    return pd.read_csv(folder / "rows.csv")


def test_latency_stands_beside_a_bare_loop(digits_export, tmp_path):
    path = Path(digits_export["artifacts"][0]["path"])
    (row,) = rows("latency", path, "--rounds", 1, folder=tmp_path).itertuples()
    assert row.bytes == path.stat().st_size and row.ratio == pytest.approx(row.p50_us / row.bare_us, rel=1e-3)


@pytest.mark.slow
def test_epochs_meet_stock_fit_under_each_models_recipe(tmp_path):
    table = rows("epochs", "mlp", "fnn", "--data", "digits", folder=tmp_path)
    assert list(table["recipe"]) == ["constant", "plateau"] and (table["peer_seconds"] > 0).all()


@pytest.mark.slow
def test_every_command_is_timed(tmp_path):
    table = rows("commands", "graphs", "--scale", 1, folder=tmp_path)
    assert list(table["step"][1:]) == ["train", "export", "benchmarks", "predict.py", "report", "compare"]
    assert table["peak_mb"].min() < 200 < table["peak_mb"].max()  # each process's own, not its parent's

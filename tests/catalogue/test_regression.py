"""What is particular to regression. The contract in test_owners.py takes it through every kind."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import benchmark
from benchmarks.compare import compare
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import from_arrays
from catalogue.objectives import fitted
from catalogue.runtime.bundle import Bundle
from catalogue.runtime.decoders.regress import ValueDecoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import collected
from catalogue.train import train
from export import export
from tests import support
from tests.export.firmware import Firmware, value_result


def houses(rows=600, seed=0):
    random = np.random.default_rng(seed)
    area, town = random.uniform(40, 200, rows).round(1), random.choice(["Oslo", "Lima"], rows)
    price = (3000 * area + 90_000 * (town == "Oslo") + random.normal(0, 10_000, rows)).round()
    leak = (area * 1e-5 + random.normal(0, 2e-5, rows)).round(6)
    return pd.DataFrame({"area": area, "town": town, "price": price, "leak": leak})


def read(path, table, label="price", sep=",", decimal=".", **options):
    table.to_csv(path, index=False, sep=sep, decimal=decimal)
    return load(DataOptions(str(path), label=label, **options))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (np.arange(600) % 10, "classify"),
        (np.arange(600) % 40, "classify"),
        (np.arange(600) % 5 / 2, "classify"),
        ([f"{n % 200:04}" for n in range(600)], "classify"),
        (np.arange(600) % 40 / 4, "regress"),
        (np.arange(600) % 200 - 100, "regress"),
        ([f"${1000 + 7 * n:,}" for n in range(600)], "regress"),
    ],
)
def test_the_task_is_found_from_the_label(values, task, tmp_path):
    assert read(tmp_path / "a.csv", houses().assign(price=values)).decoder.task == task


def test_the_user_may_overrule_that(tmp_path):
    table = houses().assign(stars=np.arange(600) % 5, band=np.arange(600) % 40 / 4)
    assert read(tmp_path / "a.csv", table, "stars", task="regress").decoder.names == ["stars"]
    assert read(tmp_path / "a.csv", table, "stars", column="stars=number").decoder.names == ["stars"]
    assert len(read(tmp_path / "a.csv", table, "band", task="classify").decoder.names) == 40


def test_labels_as_people_write_them_give_the_same_values(tmp_path):
    table = houses().assign(price=lambda t: t["price"] + 0.25)
    plain = read(tmp_path / "a.csv", table).samples.labels
    np.testing.assert_array_equal(plain[:, 0], table["price"])
    np.testing.assert_array_equal(read(tmp_path / "b.csv", table, sep=";", decimal=",").samples.labels, plain)
    dollars = table.assign(price=[f"${price:,.2f}" for price in table["price"]])
    np.testing.assert_array_equal(read(tmp_path / "c.csv", dollars).samples.labels, plain)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(price=t["price"].astype(object).mask(t.index == 7, "ask")), {}, "row 9.*'ask' is not a n"),
        (lambda t: t.assign(price=t["price"].mask(t.index < 9, -999)), {}, "row 2.*missing value"),
        (lambda t: t.assign(price=3), {"task": "regress"}, "only one value"),
        (lambda t: t, {"label": "town", "task": "regress"}, "not a number"),
        (lambda t: t, {"label": ["town", "price"]}, "2 labels"),
        (lambda t: t, {"task": "regression"}, "Did you mean regress"),
        (lambda t: pd.concat([t, t[["area", "price"]].sum().to_frame().T]), {}, "footer"),
    ],
)
def test_bad_labels_are_named(change, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", change(houses()), **options)


def test_blank_wild_and_given_away_labels_get_a_note(tmp_path):
    table = houses().assign(tax=lambda t: t["price"] / 100)
    table.loc[3, "price"], table.loc[5, ["price", "tax"]] = np.nan, 9e9
    with collected() as said:
        dataset = read(tmp_path / "a.csv", table)
    assert sum(map(len, dataset.splits.values())) == 599 and "row 7" in said[0]
    assert "'tax' alone gives the label away" in " ".join(dataset.notes)


@pytest.mark.parametrize("seed", range(4))
def test_no_value_has_a_say_in_the_split_and_no_test_value_in_the_scale(seed):
    random = np.random.default_rng(seed)
    x, y = random.random((300, 4)), random.normal(size=300)
    first = from_arrays(x, y)
    y[first.splits["test"]] = 50 * random.normal(size=len(first.splits["test"]))
    second = from_arrays(x, y)
    assert second.decoder == first.decoder
    assert all(np.array_equal(second.splits[part], first.splits[part]) for part in first.splits)


@pytest.mark.parametrize("count", [30, 500, 3000])
def test_intervals_hold_nine_tenths_of_new_samples_and_widen_with_the_errors(count):
    random, shares = np.random.default_rng(count), []

    def draw(count):
        outputs = random.uniform(-2, 2, (count, 1))
        return outputs, 100 + 10 * outputs + (2.2 + outputs) * random.standard_t(4, (count, 1))

    for _ in range(60):
        decoder = ValueDecoder(["y"], [100], [10]).calibrated(*draw(count))
        shares.append(decoder.scores(*draw(1000))["coverage"])
    assert 0.89 < np.mean(shares) < 0.92
    assert count < 1000 or decoder.margins[0][-1] > 3 * decoder.margins[0][0]


def test_tied_predictions_leave_no_bin_empty():
    outputs = np.repeat([0.0, 1.0], [2900, 100])[:, None]
    assert ValueDecoder(["y"], [0], [1]).calibrated(outputs, outputs + 1).margins == [[1.0]]


def test_a_file_whose_steps_are_wider_than_the_errors_is_rejected():
    truth = np.linspace(-2, 2, 400)[:, None]
    objective, good = fitted(ValueDecoder(["volts"], [0], [1])), truth + 0.002 * np.cos(500 * truth)
    assert "'volts'" in objective.excess_loss(np.round(good * 64) / 64, good, truth, 0.01)
    assert objective.excess_loss(np.round(good * 2**14) / 2**14, good, truth, 0.01) is None


def test_a_window_has_the_value_of_its_last_row(tmp_path):
    rows = np.arange(4000)
    table = pd.DataFrame({"t": rows, "a": np.random.default_rng(0).normal(size=4000).round(3)})
    dataset = read(tmp_path / "a.csv", table.assign(y=table["a"] * 7), "y", time="t", window=10)
    last = dataset.encoder.scaling.undo(dataset.samples.values)[:, -1]
    np.testing.assert_allclose(7 * last, dataset.samples.labels, atol=1e-4)


@pytest.fixture(scope="module")
def two_targets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    return train("mlp", read(folder / "a.csv", houses(1500), ["price", "leak"]), out=folder / "run")


def test_targets_of_unlike_size_are_each_learned_and_predicted_in_their_own_units(two_targets, tmp_path):
    errors = two_targets.result["test_rmse_by_target"]
    assert errors["price"] < 12_000 and errors["leak"] < 2.4e-5 and two_targets.result["metric"] == "relative_rmse"
    (new := houses(800, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    call = [
        sys.executable,
        Path(export(two_targets, precision="float32")["bundle"], "predict.py"),
        tmp_path / "new.csv",
    ]
    answers = json.loads(subprocess.check_output([*call, "--json"]))["predictions"]
    low, high = (pd.DataFrame([one[key] for one in answers]) for key in ("low", "high"))
    assert ((low <= new[low.columns]) & (new[low.columns] <= high)).mean().between(0.84, 0.96).all()
    printed = subprocess.check_output(call, text=True).splitlines()[0].split("\t")
    assert float(printed[4]) == pytest.approx(answers[0]["value"]["leak"], rel=1e-3)
    swapped = DataOptions(str(tmp_path / "new.csv"), label=["leak", "price"])
    for options in (swapped, replace(swapped, label=())):
        assert benchmark(two_targets.folder, data=options, part="all")["results"][0]["r2"] > 0.98


def test_firmware_returns_pythons_values_and_intervals(two_targets, tmp_path):
    pytest.importorskip("tflite_micro")
    made, rows = export(two_targets, target="micro", precision="float32"), houses(20, seed=1)
    rows.to_csv(tmp_path / "new.csv", index=False)
    bundle, firmware = Bundle(made["bundle"]), Firmware(Path(made["artifacts"][0]["firmware"]))
    raw = np.column_stack([rows["area"], rows["town"].str.lower().map(bundle.encoder.columns[1].values.index)])
    for row, answer in zip(raw, bundle.predict(tmp_path / "new.csv"), strict=True):
        result = firmware.call("model_predict", value_result(2), row.copy())
        expected = [list(answer[part].values()) for part in ("value", "low", "high")]
        np.testing.assert_allclose([result.values, result.low, result.high], expected, rtol=1e-4)


def test_a_comparison_prefers_the_lower_error_and_shows_its_yardsticks(tmp_path):
    x = np.random.default_rng(0).uniform(-2, 2, (900, 2))
    data = from_arrays(x, 1000 * x[:, 0] * x[:, 1])
    result = compare("logistic", "mlp", data=data, out=tmp_path, seeds=1, precision=["float32"], jobs=1)
    assert (result["recommended"]["model"], result["metric"]) == ("mlp", "rmse")
    mean, boosting = result["yardsticks"]
    assert result["recommended"]["test_score"] < 200 < 1000 < mean["test_rmse"] > boosting["test_rmse"]
    verdict = next(one for one in result["comparisons"] if one["name"] == "mean")
    assert verdict["verdict"] == "worse"
    assert verdict["difference"] == pytest.approx(mean["val_score"] - result["results"][1]["val_score"])
    low, high = mean["test_interval"]
    assert low < mean["test_score"] < high < 1.5 * low
    assert pd.read_csv(tmp_path / "targets.csv")["test_r2"].iloc[0] > 0.97


def test_one_huge_miss_is_never_taken_for_noise():
    objective = fitted(ValueDecoder(["y"], [0], [1]))
    for seed in range(20):
        random = np.random.default_rng(seed)
        truth = random.normal(size=(1000, 1))
        good = truth + random.normal(0, 0.05, truth.shape)
        bad = good + random.normal(0, 0.005, truth.shape) + 20 * (np.arange(1000) == 0)[:, None]
        assert objective.excess_loss(bad, good, truth, 0.01)


def test_rounded_training_rows_and_other_targets_are_not_scored_unawares(two_targets, tmp_path):
    export(two_targets, precision="float32")
    table = houses(1500).rename(columns={"leak": "rent"})
    houses(1500).assign(area=lambda t: t["area"].round(-1)).to_csv(tmp_path / "rounded.csv", index=False)
    with pytest.raises(InputError, match="looks like the training set"):
        benchmark(two_targets.folder, data=tmp_path / "rounded.csv")
    table.to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match="predicts price, leak"):
        benchmark(two_targets.folder, data=DataOptions(str(tmp_path / "other.csv"), label=["rent", "price"]))


def test_values_in_file_names_never_lose_their_decimals(tmp_path):
    for number in range(30):
        readings = pd.DataFrame({"t": range(32), "a": np.random.default_rng(number).random(32)})
        readings.to_csv(tmp_path / f"{number % 3}.{number + 10}.take.csv", index=False)
    with pytest.raises(InputError, match="2 or 2.37"):
        load(DataOptions(str(tmp_path), window=16, task="regress"))


def test_intervals_set_on_few_groups_hold_for_new_groups():
    random, shares = np.random.default_rng(0), []

    def draw(groups):
        errors = random.normal(size=groups).repeat(10) + random.normal(0, 0.5, 10 * groups)
        return np.zeros((10 * groups, 1)), errors[:, None]

    for _ in range(200):
        decoder = ValueDecoder(["y"], [0], [1]).calibrated(*draw(6), np.arange(60) // 10)
        shares.append(decoder.scores(*draw(50))["coverage"])
    assert np.mean(shares) > 0.9


def test_windows_end_where_a_slower_sensor_gives_a_label(tmp_path):
    rows = np.arange(20_000)
    table = pd.DataFrame({"t": rows, "a": np.random.default_rng(0).normal(size=len(rows)).round(3)})
    dataset = read(
        tmp_path / "a.csv", table.assign(y=(table["a"] * 7).where(rows % 50 == 0)), "y", time="t", window=100
    )
    assert len(dataset.raw.labels) == 199 < len(dataset.samples)
    last = dataset.encoder.scaling.undo(dataset.samples.values)[:, -1]
    np.testing.assert_allclose(7 * last, dataset.samples.labels, atol=1e-4)


def test_labels_in_another_unit_are_not_scored_unawares(tmp_path):
    def labels(spelling, factor=1):
        table = houses().assign(price=lambda t: (t["price"] * factor).map(spelling.format))
        return read(tmp_path / "a.csv", table).raw.labels

    euros = labels("{:.0f} €").fit()
    with pytest.raises(InputError, match=r"in \$, but the model in €"):
        labels("${:.0f}").matched(euros, "new")
    with collected() as said:
        labels("{:.1f}", 0.001).matched(euros, "new")
    assert "Check its unit" in said[-1]


def test_a_table_never_takes_the_photos_of_another_data_set(tmp_path):
    support.write_photos(tmp_path / "day1", classes=["images"])
    for day in ("day1", "day2"):
        (tmp_path / day).mkdir(exist_ok=True)
        table = pd.DataFrame({"file": [f"{n}.png" for n in range(30)], "label": np.arange(30) / 7})
        table.to_csv(tmp_path / day / "labels.csv", index=False)
    assert load(tmp_path / "day1/labels.csv").kind.name == "images"
    with pytest.raises(InputError, match="can't find 0.png"):
        load(tmp_path / "day2/labels.csv")

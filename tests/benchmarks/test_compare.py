import json
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks.compare import compare
from benchmarks.compare.budget import Budget
from benchmarks.compare.candidates import expand
from benchmarks.compare.choice import Entry, choose, verdicts
from benchmarks.compare.experiment import folds_of
from benchmarks.compare.statistics import TrialScores, holm, mcnemar
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import from_arrays
from catalogue.runtime.errors import InputError
from tests.support import command, json_command, make_table, need, start, wait_for

NAMES = {"gold": "<script>alert(1)</script>", "basic": "=1+1", "trial": "$x_$ & co"}
OPTIONS = ["logistic", "mlp", "--label", "plan", "--seeds", "2", "--epochs", "4", "--precision", "int8"]


def write_table(path, relabel_test=False):
    table = make_table(700).assign(split=["train"] * 400 + ["val"] * 150 + ["test"] * 150)
    table.loc[::9, "plan"] = "trial"  # so that there are mistakes to show
    if relabel_test:
        table.loc[550:, "plan"] = "gold"
    table.assign(plan=table["plan"].map(NAMES)).to_csv(path, index=False)
    return path


def accuracies(result):
    return {(row["name"], row["precision"]): (row["val_accuracy"], row["test_accuracies"]) for row in result["results"]}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("compare") / "members.csv")


@pytest.fixture(scope="module")
def compared(table):
    return json_command("benchmarks.compare", *OPTIONS, "--data", table, "--out", table.parent / "out")


def test_the_first_seeds_file_is_shipped_and_predicts(compared, table, bare_python):
    chosen = compared["recommended"]
    (row,) = (row for row in compared["results"] if row["name"] == chosen["name"])
    assert Path(chosen["path"]).read_bytes() == Path(row["path"]).read_bytes() and "seed42" in row["path"]
    assert row["test_interval"][0] < row["test_accuracy"] < row["test_interval"][1]
    assert [one["name"] for one in compared["yardsticks"]] == ["majority class", "random forest"]
    assert chosen["why"] in Path(chosen["bundle"], "README.md").read_text()
    output = subprocess.check_output([bare_python, "-E", Path(chosen["bundle"], "predict.py"), table, "--json"])
    labels = np.array([one["label"] for one in json.loads(output)["predictions"]])
    assert np.mean((labels == pd.read_csv(table)["plan"])[550:]) == chosen["test_accuracy"]


def test_a_finished_comparison_is_reprinted_and_never_mixed_with_another(compared, table):
    call = ["benchmarks.compare", *OPTIONS, "--data", table, "--out", table.parent / "out"]
    assert json_command(*call) == compared
    assert "other settings" in command(*call, "--max-size", "1MB", status=2).stderr


@pytest.mark.parametrize(
    "pattern",
    [
        "results.json",
        "report.html",
        *(
            pytest.param(pattern, marks=pytest.mark.slow)
            for pattern in ("bundle/*.tflite", "trials/*seed43*/*.predictions.npz", "trials/*seed42*/model.keras")
        ),
    ],
)
def test_a_damaged_comparison_is_made_whole_again(pattern, compared, table, tmp_path):
    out = shutil.copytree(table.parent / "out", tmp_path / "out")
    next(out.glob(pattern)).write_text("{}")
    if pattern.startswith("trials"):
        (out / "report.html").unlink()
    (out / "bundle/notes.txt").write_text("mine")
    again = json_command("benchmarks.compare", *OPTIONS, "--data", table, "--out", out)
    assert len(list(out.glob("*bundle/notes.txt"))) == 1
    assert accuracies(again) == accuracies(compared) and Path(again["report"]).exists()
    assert Path(again["recommended"]["path"]).read_bytes() == Path(compared["recommended"]["path"]).read_bytes()


def test_class_names_stay_text_in_the_csv(compared):
    names = set(pd.read_csv(Path(compared["report"]).with_name("classes.csv"))["class"])
    assert names == {"'=1+1", NAMES["gold"], NAMES["trial"]}


@pytest.mark.parametrize("width", [1366, 375])
def test_the_report_in_a_browser(compared, width):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=quiet)
        page, events, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: events.append(found))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path(compared["report"]).as_uri())
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.width > 300)")
        assert len(drawn) == 12 and all(drawn)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert NAMES["gold"] in page.inner_text("body") and page.locator("script").count() == 1
        for first in ("logistic", "mlp"):
            page.get_by_role("button", name="Size").click()
            assert page.locator("#files tbody td").first.inner_text() == first
        assert not events and [url for url in requests if not url.startswith("data:")] == [page.url]


def test_a_single_run_gets_its_own_page(digits_run, digits_export):
    page = Path(json_command("benchmarks.report", digits_run.folder)["report"]).read_text()
    assert page.count("<img") == 5 and "mlp on digits" in page


def test_test_labels_change_no_recommendation(compared, tmp_path):
    other = json_command(
        "benchmarks.compare", *OPTIONS, "--data", write_table(tmp_path / "a.csv", True), "--out", tmp_path / "out"
    )
    assert Path(other["recommended"]["path"]).read_bytes() == Path(compared["recommended"]["path"]).read_bytes()
    assert other["recommended"]["test_accuracy"] < compared["recommended"]["test_accuracy"]


@pytest.mark.slow
def test_a_killed_comparison_repeats_no_finished_trial(compared, table, tmp_path):
    call = ["benchmarks.compare", *OPTIONS, "--data", table, "--out", tmp_path]
    with start(*call) as process:
        wait_for(lambda: list(tmp_path.glob("trials/*/bundle*/bundle.json")))
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("trials/*/bundle*/bundle.json")}
    assert accuracies(json_command(*call)) == accuracies(compared)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_accuracies(compared, table, tmp_path):
    pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared = ["--scheduler-file", tmp_path / "scheduler.json"]
    cluster = [start("dask", "scheduler", *local, *shared, "--port", 0, start_new_session=True)]
    try:
        wait_for(
            lambda: (tmp_path / "scheduler.json").exists() and (tmp_path / "scheduler.json").read_text().endswith("}")
        )
        worker = ["dask", "worker", *local, *shared, "--nthreads", 1, "--no-nanny"]
        cluster += [start(*worker, start_new_session=True) for _ in range(2)]
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        call = [
            "benchmarks.compare",
            *OPTIONS,
            "--data",
            table,
            "--out",
            tmp_path / "out",
            "--scheduler",
            address,
            "--json",
        ]
        with start(*call, stdout=subprocess.PIPE) as process:
            wait_for(lambda: list(tmp_path.glob("out/trials/*/run.json")) or process.poll() is not None)
            cluster[1].kill()
            assert accuracies(json.loads(process.communicate(timeout=300)[0])) == accuracies(compared)
    finally:
        for member in cluster:
            member.send_signal(signal.SIGKILL)
            member.wait()


@pytest.mark.slow
def test_a_crash_fails_only_its_row_and_widths_follow_the_budget(digits, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, catalogue\n@catalogue.register()\ndef crashing(task):\n    os.abort()\n"
    )
    options = [
        "--data",
        "digits",
        "--seeds",
        1,
        "--epochs",
        3,
        "--precision",
        "int8",
        "--builders",
        tmp_path / "mine.py",
    ]
    result = json_command("benchmarks.compare", "crashing", "cnn_tiny", *options, "--max-size", "7KB", cwd=tmp_path)
    statuses = {row["name"]: row["status"] for row in result["results"]}
    assert (statuses["crashing"], statuses["cnn_tiny"]) == ("failed", "skipped")
    assert result["recommended"]["name"].startswith("cnn_tiny width=0.") and result["recommended"]["bytes"] <= 7 * 1024


def test_when_nothing_fits_the_nearest_miss_is_named(tmp_path):
    options = ["--data", "digits", "--precision", "int8", "--max-size", "1KB", "--json"]
    done = command("benchmarks.compare", "logistic", *options, cwd=tmp_path, status=1)
    assert json.loads(done.stdout)["recommended"] is None
    assert "nearest miss is logistic in int8" in done.stderr and "--max-size of 1.0 KB" in done.stderr
    assert not list(tmp_path.glob("runs/*/trials/*seed*"))


def test_small_data_is_cross_validated_on_one_test_part(tmp_path, digits):
    make_table().to_csv(tmp_path / "a.csv", index=False)
    folds = folds_of(load(DataOptions(str(tmp_path / "a.csv"), label="plan")))
    assert len(folds) == 6 and len({fold.splits["test"].tobytes() for fold in folds}) == 1
    assert len(set(np.concatenate([fold.splits["val"] for fold in folds]))) == 192
    assert len(folds_of(digits)) == 1


def test_arrays_from_python_are_cross_validated_like_a_file(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(150, 4)), np.arange(150) % 3
    np.savez(tmp_path / "a.npz", x=x, y=y)
    in_memory, on_disk = (
        [fold.fingerprint for fold in folds_of(one)] for one in (from_arrays(x, y), load(tmp_path / "a.npz"))
    )
    assert in_memory == on_disk and len(set(in_memory)) == 6
    assert len(folds_of(from_arrays(x[:120], y[:120], x_val=x[120:], y_val=y[120:]))) == 1


def entry(digits, name, size, wrong, status="fits"):
    hits = np.ones(240)
    hits[wrong] = 0
    scores = TrialScores([digits], [hits] * 3, [np.ones(360)] * 3)
    row = SimpleNamespace(
        name=name, precision="int8", cycles=None, stored_bytes=size, status=status, val_score=hits.mean()
    )
    row.measure, row.flash_bytes = digits.decoder.metric, None
    return Entry(SimpleNamespace(), scores, row)


def test_the_smaller_file_wins_only_within_a_standard_error(digits):
    best, perfect = entry(digits, "best", 900, slice(10)), entry(digits, "huge", 9000, slice(0), "over budget")
    close, behind = entry(digits, "close", 500, slice(10, 22)), entry(digits, "behind", 100, slice(14))
    assert best.scores.minus(close.scores).error == pytest.approx(22**0.5 / 240, rel=0.01)
    assert choose([perfect, best, close, behind])[0] is close
    assert choose([perfect, best, behind])[0] is best
    assert choose([perfect]) is None


def test_intervals_widen_with_fewer_samples_and_scattered_seeds(digits):
    def width(count, *shares):
        return np.ptp(TrialScores([digits], [], [np.arange(count) < share * count for share in shares]).test_interval())

    assert width(1000, 0.9, 0.9, 0.9) == pytest.approx(2 * 1.96 * (0.09 / 1000) ** 0.5, rel=0.01)
    assert width(100, 0.9, 0.9, 0.9) > width(1000, 0.9, 0.9, 0.9) < width(1000, 0.88, 0.9, 0.92)
    assert width(20, 1, 1, 1) > 0.1


def test_vary_applies_where_it_can():
    names = [one.name for one in expand(["logistic", "mlp"], {"lr": ["0.1", "0.2"], "widths": ["8x4"]})]
    assert names == ["logistic lr=0.1", "logistic lr=0.2", "mlp lr=0.1 widths=8x4", "mlp lr=0.2 widths=8x4"]
    for vary in ({"rl": ["1"]}, {"lr": ["fast"]}, {"batch_size": ["0"]}):
        with pytest.raises(InputError):
            compare("mlp", vary=vary)


def test_budgets_take_units():
    assert Budget.parse("32KB", "1.5 mb", "2ms") == Budget(32 * 1024, 1.5 * 2**20, 2000)
    with pytest.raises(InputError, match="unit"):
        Budget.parse(None, None, "2")


def test_samples_of_one_group_count_as_one(digits):
    hits = [(np.arange(359) % 90 < np.repeat([88, 86, 62, 64], 90)[:359]).astype(float)]
    groups = np.zeros(len(digits.samples), int)
    groups[digits.splits["test"]] = np.arange(359) // 90
    plain, grouped = (
        TrialScores([fold], [], hits).test_interval() for fold in (digits, replace(digits, groups=groups))
    )
    assert plain[0] > 0.78 and grouped[0] < 0.6


def test_equal_models_are_rarely_told_apart(digits):
    random = np.random.default_rng(0)

    def model():
        return TrialScores([digits], [(random.random(240) < random.normal(0.8, 0.05)) * 1.0 for _ in range(3)], [])

    assert np.mean([model().minus(model()).p_value < 0.05 for _ in range(1000)]) < 0.07


def test_the_paired_test_is_exact_for_few_disagreements(digits):
    better, worse = entry(digits, "a", 1, slice(0)), entry(digits, "b", 1, slice(5))
    assert better.scores.minus(worse.scores).p_value == pytest.approx(2 / 2**5)  # a t-test gives 0.025
    assert mcnemar(np.array([1.0] * 9 + [-1] + [0] * 50)) == pytest.approx(22 / 1024)
    assert mcnemar(np.array([3.0, 2, 1])) == 2 / 8 and mcnemar(np.zeros(4)) == 1


def test_two_groups_can_not_tell_models_apart(digits):
    groups = np.arange(len(digits.samples)) % 2
    good, bad = (TrialScores([replace(digits, groups=groups)], [np.full(240, share)], []) for share in (1.0, 0.5))
    assert good.minus(bad).p_value == 0.5


def test_verdicts_allow_for_the_number_of_pairs(digits):
    winner, rival = entry(digits, "a", 1, slice(0)), entry(digits, "b", 1, slice(7)).scores
    assert verdicts(winner, {"b": rival})[0].verdict == "worse"
    assert {one.verdict for one in verdicts(winner, dict.fromkeys("bcde", rival))} == {"can't be told apart"}
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03], 3), [0.06, 0.03, 0.06])

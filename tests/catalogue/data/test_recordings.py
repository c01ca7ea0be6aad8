import numpy as np
import pandas as pd
import pytest

from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime.bundle import load_raw
from catalogue.runtime.errors import InputError
from tests.support import make_recordings, write_ts


def read(path, table, **options):
    table.to_csv(path, index=False)
    return load(DataOptions(str(path), **{"label": "activity", "time": "time", "window": 32, **options}))


def traced(table):
    """With a channel from which each window's rows can be read back."""
    return table.assign(trace=(np.arange(len(table)) + 0.5) * (-1) ** np.arange(len(table)))


def rows_of(dataset, part):
    x, encoder = dataset.samples.arrays["x"][dataset.splits[part]], dataset.encoder
    return np.rint(abs(x[..., -1] * encoder["scale"][-1] + encoder["mean"][-1]) - 0.5).astype(int)


@pytest.mark.parametrize("options", [{"group": "subject"}, {"recording": "take"}, {}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_windows_neither_leak_nor_cross_a_boundary(options, seed, tmp_path):
    table = make_recordings(steps=200 + 17 * seed, seed=seed)
    table["time"] += 5 * (table["time"] > 1.5)  # a gap
    table = traced(table)
    dataset = read(tmp_path / "a.csv", table, **options)
    rows = {part: rows_of(dataset, part) for part in dataset.splits}
    every = np.concatenate(list(rows.values()))
    np.testing.assert_allclose(np.diff(table["time"].to_numpy()[every]), 0.02)
    labels = dataset.samples.labels[np.concatenate(list(dataset.splits.values()))]
    assert (np.array(dataset.classes)[labels] == table["activity"].to_numpy()[every].T).all()
    unit = table[next(iter(options.values()), "trace")].to_numpy()
    assert sum(len(set(unit[part].ravel())) for part in rows.values()) == len(set(unit[every].ravel()))
    assert dataset.encoder["channels"] == ["ax", "ay", "trace"]
    assert dataset.encoder["scale"][-1] == pytest.approx(table["trace"].to_numpy()[np.unique(rows["train"])].std())


def test_one_long_recording_is_split_by_time(tmp_path):
    table = make_recordings(subjects=1, steps=2000).drop(columns=["subject", "take"])
    dataset = read(tmp_path / "a.csv", traced(table.assign(time=np.arange(4000) / 50)))
    assert not set(rows_of(dataset, "train").ravel()) & set(rows_of(dataset, "test").ravel())
    assert set(dataset.samples.labels[dataset.splits["test"]]) == {0, 1}


def test_shuffled_rows_and_clock_times_give_the_same_windows(tmp_path):
    table, options = make_recordings(), {"group": "subject", "recording": "take"}
    clean = read(tmp_path / "a.csv", table, **options)
    other = table.assign(time=pd.Timestamp("2024-05-01") + pd.to_timedelta(table["time"], "s")).sample(
        frac=1, random_state=0
    )
    shuffled = read(tmp_path / "b.csv", other, **options)
    np.testing.assert_array_equal(shuffled.samples.arrays["x"], clean.samples.arrays["x"])


def test_a_long_window_and_another_rate_are_refused(tmp_path):
    table = make_recordings()
    with pytest.raises(InputError, match="256 rows.*Lower --window"):
        read(tmp_path / "a.csv", table, window=300)
    encoder = read(tmp_path / "a.csv", table).encoder
    table[::2].to_csv(tmp_path / "slow.csv")
    with pytest.raises(InputError, match="same rate"):
        load_raw(encoder, tmp_path / "slow.csv")


def test_a_ts_pair_keeps_its_split_and_evens_the_lengths(tmp_path):
    write_ts(tmp_path / "Waves_TRAIN.ts")
    write_ts(tmp_path / "Waves_TEST.ts", count=10, seed=1)
    for path in (tmp_path, tmp_path / "Waves_TRAIN.ts"):
        dataset = load(path)
        assert (dataset.kind.name, dataset.samples.shape[1], dataset.classes) == ("recordings", 2, ["down", "up"])
        assert dataset.splits["test"].tolist() == list(range(40, 50))


def test_a_cut_off_ts_file_names_the_row(tmp_path):
    path = write_ts(tmp_path / "waves.ts")
    path.write_text(path.read_text()[:-30])
    with pytest.raises(InputError, match="waves.ts, row 44"):
        load(path)


def test_clocks_and_subject_numbers_are_no_channels(tmp_path):
    table = make_recordings()
    table = table.assign(elapsed=np.arange(len(table)) * 0.02, subject=table["subject"].str[1].astype(int))
    assert read(tmp_path / "a.csv", table, recording="take").encoder["channels"] == ["ax", "ay"]


def test_one_scarce_class_does_not_split_the_others_recordings(tmp_path):
    table = traced(make_recordings())
    table.loc[table["take"] == "s0-run", "activity"] = "hop"
    dataset = read(tmp_path / "a.csv", table, recording="take")
    train, test = (set(table["take"].to_numpy()[rows_of(dataset, part)].ravel()) for part in ("train", "test"))
    assert train & test <= {"s0-run"}


def test_test_labels_do_not_move_the_validation_part(tmp_path):
    table = make_recordings(subjects=5)
    table["split"] = np.where(table["subject"] == "s4", "test", "train")
    first = read(tmp_path / "a.csv", table)
    second = read(tmp_path / "b.csv", table.assign(activity=table["activity"].mask(table["split"] == "test", "run")))
    np.testing.assert_array_equal(*(one.samples.arrays["x"][one.splits["val"]] for one in (first, second)))


def test_readings_in_bursts_need_a_wider_gap_and_predictions_follow_the_file(tmp_path):
    table = make_recordings()
    table["time"] = (table.index % 256 // 8) * 0.16 + table.index % 8 * 0.001
    with pytest.raises(InputError, match="--max-gap"):
        read(tmp_path / "a.csv", table, recording="take")
    encoder = read(tmp_path / "a.csv", table, recording="take", max_gap=0.5).encoder
    names = load_raw(encoder, tmp_path / "a.csv")[1]
    assert [int(name.split()[-1].split("-")[0]) for name in names] == list(range(2, 2 + len(table), 32))

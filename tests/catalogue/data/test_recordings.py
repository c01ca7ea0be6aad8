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
    return table.assign(trace=np.arange(len(table)) + 0.5)


def rows_of(dataset, part):
    x, encoder = dataset.samples.arrays["x"][dataset.splits[part]], dataset.encoder
    return np.rint(x[..., -1] * encoder["scale"][-1] + encoder["mean"][-1] - 0.5).astype(int)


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
    assert (np.array(dataset.classes)[dataset.samples.labels] == table["activity"].to_numpy()[every].T).all()
    unit = table[next(iter(options.values()), "trace")].to_numpy()
    assert sum(len(set(unit[part].ravel())) for part in rows.values()) == len(set(unit[every].ravel()))
    assert dataset.encoder["channels"] == ["ax", "ay", "trace"]
    assert dataset.encoder["mean"][-1] == pytest.approx(np.unique(rows["train"]).mean() + 0.5)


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

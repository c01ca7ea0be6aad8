import numpy as np
import pandas as pd
import pytest

from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime.encoders.series import read_ts, stack
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import collected
from tests.support import make_recordings, write_ts


def read(path, table, **options):
    table.to_csv(path, index=False)
    return load(DataOptions(str(path), **{"label": "activity", "time": "time", "window": 32, **options}))


def traced(table):
    """With a channel from which each window's rows can be read back."""
    return table.assign(trace=(np.arange(len(table)) + 0.5) * (-1) ** np.arange(len(table)))


def rows_of(dataset, part):
    x, encoder = dataset.samples.arrays["x"][dataset.splits[part]], dataset.encoder
    return np.rint(abs(x[..., -1] * encoder.scaling.scale[-1] + encoder.scaling.mean[-1]) - 0.5).astype(int)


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
    assert (np.array(dataset.decoder.names)[labels] == table["activity"].to_numpy()[every].T).all()
    unit = table[next(iter(options.values()), "trace")].to_numpy()
    assert sum(len(set(unit[part].ravel())) for part in rows.values()) == len(set(unit[every].ravel()))
    assert dataset.encoder.channels == ["ax", "ay", "trace"]
    assert dataset.encoder.scaling.scale[-1] == pytest.approx(table["trace"].to_numpy()[np.unique(rows["train"])].std())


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
        encoder.load(tmp_path / "slow.csv")


def test_a_ts_pair_keeps_its_split_and_evens_the_lengths(tmp_path):
    write_ts(tmp_path / "Waves_TRAIN.ts")
    write_ts(tmp_path / "Waves_TEST.ts", count=10, seed=1)
    for path in (tmp_path, tmp_path / "Waves_TRAIN.ts"):
        dataset = load(path)
        assert (dataset.kind.name, dataset.samples.shape[1], dataset.decoder.names) == ("recordings", 2, ["down", "up"])
        assert dataset.splits["test"].tolist() == list(range(40, 50))


def test_a_cut_off_ts_file_names_the_row(tmp_path):
    path = write_ts(tmp_path / "waves.ts")
    path.write_text(path.read_text()[:-30])
    with pytest.raises(InputError, match="waves.ts, row 44"):
        load(path)


def test_clocks_and_subject_numbers_are_no_channels(tmp_path):
    table = make_recordings()
    table = table.assign(elapsed=np.arange(len(table)) * 0.02, subject=table["subject"].str[1].astype(int))
    assert read(tmp_path / "a.csv", table, recording="take").encoder.channels == ["ax", "ay"]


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
    names = encoder.load(tmp_path / "a.csv")[1]
    assert [int(name.split()[-1].split("-")[0]) for name in names] == list(range(2, 2 + len(table), 32))


@pytest.mark.parametrize("factor", [0.5, 0.8, 1.25, 5])
@pytest.mark.parametrize("options", [{"recording": "take"}, {}], ids=str)
def test_a_recording_at_another_rate_is_named(factor, options, tmp_path):
    table = make_recordings()
    table.loc[table["take"] == "s2-run", "time"] *= factor
    with pytest.raises(InputError, match="take s2-run" if options else "rows from 1282"):
        read(tmp_path / "a.csv", table, **options)


@pytest.mark.parametrize("clock", ["jitter", "lost readings", "whole milliseconds"])
def test_an_uneven_clock_is_still_one_rate(clock, tmp_path):
    table, random = make_recordings(), np.random.default_rng(0)
    if clock == "jitter":
        table["time"] += random.uniform(0, 0.018, len(table))
    elif clock == "lost readings":
        table = table[(table["subject"] != "s1") | (table.index % 5 > 0)]
    else:
        table["time"] = (table["time"] * 175 + table.index // 256 * 0.3).round()
    assert len(read(tmp_path / "a.csv", table, recording="take").splits["test"])


def test_recordings_without_a_window_are_named_in_training_and_prediction(tmp_path, capsys):
    table = make_recordings()
    dataset = read(tmp_path / "a.csv", table[(table["take"] != "s3-run") | (table["time"] < 0.3)], recording="take")
    assert "take s3-run" in dataset.details[0]
    names = dataset.encoder.load(tmp_path / "a.csv")[1]
    assert len({name.split()[2] for name in names}) == 11 and "no answer for take s3-run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda ax: ax, None),
        (lambda ax: ax * 9.81, "'ax' is unlike"),
        (lambda ax: ax / 57.3, "'ax' is unlike"),
        (lambda ax: ax + 273, "'ax' is unlike"),
        (lambda ax: ax * 0, "'ax' never changes"),
        (lambda ax: ax.mask(ax.index % 256 > 127), "'ax' never changes"),
        (lambda ax: ax.mask(ax.index < 256), "'ax' is blank, so there is no answer"),
    ],
)
def test_a_dead_sensor_and_other_units_are_noticed(change, note, tmp_path):
    encoder, new = read(tmp_path / "a.csv", make_recordings(), recording="take").encoder, make_recordings(2, seed=1)
    new.assign(ax=change(new["ax"])).to_csv(tmp_path / "new.csv", index=False)
    with collected() as notes:
        answered = len(encoder.load(tmp_path / "new.csv")[1])
    assert [note in one for one in notes] == [True] * bool(note) and answered == (24 if "blank" in str(note) else 32)
    new.assign(ay="").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="'ay' is all blank"):
        encoder.load(tmp_path / "new.csv")


def test_a_few_flat_training_windows_are_named_and_do_not_hide_a_dead_sensor(tmp_path):
    table = make_recordings()
    dataset = read(tmp_path / "a.csv", table.assign(ax=table["ax"].mask(table.index % 256 < 32, 0)), recording="take")
    assert "'ax' is blank or never changes in 12 of 96" in " ".join(dataset.notes) and "s0-run" in dataset.details[0]
    for factor, note in ((0, "never changes"), (1e-3, "is unlike")):
        table.assign(ax=table["ax"] * factor).to_csv(tmp_path / "new.csv", index=False)
        with collected() as notes:
            dataset.encoder.load(tmp_path / "new.csv")
        assert note in notes[0]


def test_another_rate_shows_on_a_clock_of_whole_seconds(tmp_path):
    table = make_recordings()
    assert read(tmp_path / "a.csv", table.assign(time=table["time"] // 1), recording="take")
    table.loc[table["take"] == "s2-run", "time"] *= 2
    with pytest.raises(InputError, match="take s2-run"):
        read(tmp_path / "a.csv", table.assign(time=table["time"] // 1), recording="take")


def test_trailing_blanks_in_a_series_do_not_stretch_it(tmp_path):
    (tmp_path / "a.ts").write_text("@data\n0,1,2,3,?,?\n?,1,?,3,4,5\n")
    np.testing.assert_array_equal(
        stack(read_ts(tmp_path / "a.ts")[0], 6)[..., 0], [[0, 1, 2, 3, 3, 3], [1, 1, 2, 3, 4, 5]]
    )

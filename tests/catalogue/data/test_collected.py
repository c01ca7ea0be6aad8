"""Data as people collect it: a file for each recording, tables of file names, and Edge Impulse's exports."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.rescoring import _read_as_in_training
from catalogue.data.loading import load, read
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError
from catalogue.runtime.notes import collected
from tests.support import make_recordings

TABLE = make_recordings(steps=96)
TAKES = list(TABLE.groupby("take"))
BY_SUBJECT = {"group_by_name": r"(s\d+)-"}


def opened(path, **options):
    return load(DataOptions(str(path), **options))


def windows(path, **options):
    return opened(path, **{"window": 32, **options})


def write(root, pattern, columns=("time", "ax", "ay"), table=TABLE):
    """A file for each take, at a path made from its first row."""
    paths = []
    for _, rows in table.groupby("take"):
        paths.append(root / pattern.format(**rows.iloc[0]))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        rows[list(columns)].to_csv(paths[-1], index=False)
    return paths


def long_table(tmp_path, table=TABLE, **options):
    table.to_csv(tmp_path / "long.csv", index=False)
    return windows(tmp_path / "long.csv", label="activity", recording="take", **options)


def assert_same(ours, theirs):
    assert ours.decoder == theirs.decoder and ours.encoder.channels == theirs.encoder.channels
    for part in theirs.splits:
        np.testing.assert_array_equal(ours.splits[part], theirs.splits[part])
    np.testing.assert_array_equal(ours.samples.labels, theirs.samples.labels)
    np.testing.assert_array_equal(ours.samples.values, theirs.samples.values)


def sample(rows, interval=20):
    sensors = [{"name": name, "units": "m/s2"} for name in ("ax", "ay")]
    payload = {"interval_ms": interval, "sensors": sensors, "values": rows[["ax", "ay"]].to_numpy().tolist()}
    return json.dumps({"protected": {"ver": "v1", "alg": "none"}, "signature": "0" * 64, "payload": payload})


def export(root, files, info=True):
    """`files` has (category, name, label, content)."""
    entries = []
    for category, name, label, content in files:
        (root / category).mkdir(parents=True, exist_ok=True)
        content.save(root / category / name) if name.endswith("jpg") else (root / category / name).write_text(content)
        label = {"type": "label", "label": label} if isinstance(label, str) else label
        entries.append({"path": f"{category}/{name}", "category": category, "label": label, "boundingBoxes": []})
    if info:
        (root / "info.labels").write_text(json.dumps({"version": 1, "files": entries}))


def picture(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8))


def photos(folder, count=40):
    folder.mkdir(parents=True)
    numbers = np.arange(count)
    table = pd.DataFrame({"file": [f"p{n // 4}_{n}.png" for n in numbers], "label": np.where(numbers % 2, "a", "b")})
    for number, name in enumerate(table["file"]):
        picture(number).save(folder / name)
    return table


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("layout", ["folders", "names", "column", "table", "rate"])
def test_a_folder_gives_what_the_long_table_gives(layout, grouped, tmp_path):
    root, options = tmp_path / "data", dict(BY_SUBJECT) if grouped else {}
    if layout == "column":
        write(root, "{take}.csv", ("time", "activity", "ax", "ay"))
        options["label"] = "activity"
    elif layout == "table":
        write(root / "files", "{take}.csv")
        index = TABLE.drop_duplicates("take").assign(file="files\\" + TABLE["take"].unique() + ".csv")
        index[["file", "activity", "subject"]].to_csv(root := root / "index.csv", index=False)
        options = {"label": "activity", "group": "subject" if grouped else None}
    elif layout == "rate":
        write(root, "{activity}/{take}.csv", ("ax", "ay"))
        options["rate"] = 50
    else:
        write(root, "{activity}/{take}.csv" if layout == "folders" else "{activity}.{take}.csv")
    dataset = windows(root, **options)
    assert_same(
        dataset, long_table(tmp_path, time="time", **{"group": "subject"} if grouped else {"ignore": "subject"})
    )
    assert not any(text in note for note in dataset.notes for text in (str(tmp_path), "s0", "s1", "s2", "("))


@pytest.mark.parametrize("seed", range(6))
def test_how_each_file_was_saved_changes_nothing(seed, tmp_path):
    random = np.random.default_rng(seed)
    for take, rows in TAKES:
        (folder := tmp_path / "data" / rows["activity"].iloc[0]).mkdir(parents=True, exist_ok=True)
        rows, ending = rows[["time", "ax", "ay"]], random.choice([".csv"] * 6 + [".csv.gz", ".parquet", ".xlsx"])
        if random.random() < 0.2:
            rows = rows[random.permutation(rows.columns)].rename(columns=str.upper)
        rows, path = rows[:: random.choice([1, -1], p=[0.9, 0.1])], folder / f"{take}{ending}"
        if ending in (".parquet", ".xlsx"):
            (rows.to_parquet if ending == ".parquet" else rows.to_excel)(path, index=False)
            continue
        separator, mark = [",.", ";,", ";.", "\t."][random.integers(4)]
        ends, encoding = random.choice(["\n", "\r\n"]), random.choice(["utf-8", "utf-8-sig"])
        rows.to_csv(path, index=False, sep=separator, decimal=mark, lineterminator=ends, encoding=encoding)
        if ending == ".csv":
            title = b"Logger 2\n" * (encoding == "utf-8" and seed % 2)
            path.write_bytes(title + path.read_bytes().rstrip() + b"\n" * random.integers(3))
    assert_same(windows(tmp_path / "data", **BY_SUBJECT), long_table(tmp_path, group="subject"))


@pytest.mark.parametrize(
    "pattern", ["{part}/{activity}/{take}.csv", "{part}/{activity}.{take}.csv", "{part}/{take}.csv"]
)
def test_the_folders_of_parts_are_kept(pattern, tmp_path):
    table = TABLE.assign(part=np.where(TABLE["subject"] == "s2", "testing", "training"), label=TABLE["activity"])
    write(tmp_path, pattern, ("time", "ax", "ay", *["label"] * ("activity" not in pattern)), table)
    dataset = windows(tmp_path, **BY_SUBJECT)
    assert "The test part has group s2." in dataset.details and len(dataset.decoder.names) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="ay"), "{} lacks the column 'ay'"),
        (lambda rows: rows.assign(az=1), "{} has the column 'az'"),
        (lambda rows: rows.assign(time=2 * rows["time"]), "by 0.04 in {}"),
        (lambda rows: rows.assign(ax=rows["ax"].astype(str).mask(rows.index == 5, "oops")), "{}, row 7, column 'ax'"),
        (lambda rows: rows.assign(time=rows["time"].mask(rows.index == 9)), "{}, row 11, column 'time'"),
    ],
)
def test_an_odd_file_is_named(change, message, tmp_path):
    odd = write(tmp_path, "{activity}/{take}.csv")[4]
    change(pd.read_csv(odd)).to_csv(odd, index=False)
    with pytest.raises(InputError, match=message.format(odd)):
        windows(tmp_path)


def test_cut_off_short_and_empty_files_are_named(tmp_path):
    paths = write(tmp_path, "{activity}/{take}.csv")
    for path, text in zip(paths[4:], ["", "time,ax,ay\n", "time,ax,ay\n0,1,2\n"], strict=False):
        path.write_text(text)
    dataset = windows(tmp_path)
    assert all(str(path) in str(dataset.details) for path in paths[4:7]) and ".csv" not in str(dataset.notes)
    paths[3].write_text(paths[3].read_text() + "1.92,0.")
    with pytest.raises(InputError, match=f"{paths[3]}, row 98: 2 cells"):
        windows(tmp_path)


def test_columns_that_only_some_files_have(tmp_path):
    odd = write(tmp_path / "set", "{activity}/{take}.csv")[4]
    pd.read_csv(odd).assign(remark="windy", battery=3.7).to_csv(odd, index=False)
    assert_same(windows(tmp_path / "set", ignore="battery", **BY_SUBJECT), long_table(tmp_path, group="subject"))
    with pytest.raises(InputError, match="Did you mean battery"):
        windows(tmp_path / "set", ignore=("battery", "batery"))


def test_missing_options_are_explained(tmp_path):
    write(tmp_path / "a", "{activity}/{take}.csv")
    with pytest.raises(InputError, match="--window N.*usually run for 96 rows"):
        opened(tmp_path / "a")
    with pytest.raises(InputError, match="--group-by-name finds nothing in .*s1-"):
        windows(tmp_path / "a", group_by_name="s0")
    write(tmp_path / "b", "{activity}/{take}.csv", ("t", "ay"), TABLE.assign(t=TABLE["ay"] + 20))  # a temperature
    with pytest.raises(InputError, match="--time COLUMN.*--rate HZ"):
        windows(tmp_path / "b")
    assert windows(tmp_path / "b", rate=50).encoder.channels == ["t", "ay"]
    assert "not 100 a second" in str(windows(tmp_path / "a", rate=100).details)


def test_a_rate_stands_in_for_the_time_column(tmp_path):
    dataset = long_table(tmp_path, TABLE.drop(columns="time"), rate=50, group="subject")
    assert_same(dataset, long_table(tmp_path, time="time", group="subject"))
    paths = write(tmp_path / "new", "{take}.csv", ("ay", "ax"))
    (tmp_path / "new" / "people.csv").write_text("name,age\nAda,36\n")
    with collected() as notes:
        samples, names = dataset.encoder.load(tmp_path / "new")
    assert names[3:5] == [f"{paths[1]} rows 2-33", f"{paths[1]} rows 34-65"] and "people.csv" in str(notes)
    alone, own_names = dataset.encoder.load(paths[1])
    assert own_names == names[3:6]
    np.testing.assert_array_equal(alone.values, samples.values[3:6])


@pytest.mark.parametrize("info", [True, False])
@pytest.mark.parametrize("ending", ["json", "csv"])
def test_edge_impulse_samples(ending, info, tmp_path):
    files = []
    for take, rows in TAKES:
        label, category = rows["activity"].iloc[0], "testing" if take.startswith("s2") else "training"
        as_csv = rows[["ax", "ay"]].set_index(pd.Index(20 * np.arange(len(rows)), name="timestamp")).to_csv()
        name = f"{'unknown' if info else label}.{take}.ingestion-77f-x2.{ending}"
        files.append((category, name, label, sample(rows) if ending == "json" else as_csv))
    export(tmp_path / "export", files, info)
    dataset = windows(tmp_path / "export", **BY_SUBJECT)
    table = TABLE.assign(split=np.where(TABLE["subject"] == "s2", "test", "train"))
    assert_same(dataset, long_table(tmp_path, table, group="subject"))
    (path := tmp_path / "new.json").write_text(sample(rows))
    assert dataset.encoder.load(path)[1][0] == f"{path} rows 1-32"
    path.write_text(sample(rows, 10))
    with pytest.raises(InputError, match="new.json.*advances by 10"):
        dataset.encoder.load(path)


def test_edge_impulse_labels_that_change_within_a_sample(tmp_path):
    files = []
    for subject, rows in TABLE.groupby("subject"):
        spans = [{"startIndex": at, "endIndex": at + 95, "label": rows["activity"].iloc[at]} for at in (0, 96)]
        files.append(("training", f"x.{subject}-.json", {"type": "multi-label", "labels": spans}, sample(rows)))
    export(tmp_path / "export", files)
    dataset = windows(tmp_path / "export", **BY_SUBJECT)
    assert_same(dataset, long_table(tmp_path, TABLE.assign(take=TABLE["subject"]), group="subject"))
    export(tmp_path / "binary", [("training", "a.1.cbor", "a", "x")])
    with pytest.raises(InputError, match="a.1.cbor is CBOR"):
        windows(tmp_path / "binary")


def test_edge_impulse_numbers_to_predict(tmp_path):
    export(tmp_path, [("training", f"{n}.5.x{n}.jpg", f"{n}.5", picture(n)) for n in range(10, 50)])
    (tmp_path / "training").rename(tmp_path / "moved")
    assert opened(tmp_path).samples.labels[:, 0].tolist() == [n + 0.5 for n in range(10, 50)]


@pytest.mark.parametrize("info", [True, False])
def test_edge_impulse_images(info, tmp_path):
    parts, labels = ["testing"] * 6 + ["training"] * 24, ["lamp", "plant"] * 15
    export(tmp_path, [(parts[n], f"{labels[n]}.{n}.ingestion-7.jpg", labels[n], picture(n)) for n in range(30)], info)
    dataset = opened(tmp_path)
    assert dataset.decoder.names == ["lamp", "plant"] and dataset.splits["test"].tolist() == list(range(6))


@pytest.mark.parametrize(
    ("place", "spelt"),
    [
        ("labels.csv", "images/{}.png"),
        ("labels.csv", ".\\images\\{}.png"),
        ("labels.xlsx", "{}.PNG"),
        ("labels.parquet", "{}"),
        ("meta/labels.csv", "{}.png"),
        ("meta/labels.csv", "../images/{}.png"),
        ("images/labels.csv", "C:\\Users\\ada\\images\\{}.png"),
    ],
)
def test_a_table_of_image_names(place, spelt, tmp_path):
    table, path = photos(tmp_path / "set" / "images"), tmp_path / "set" / place
    for name, label in table.to_numpy():
        (tmp_path / "classes" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / "set" / "images" / name, tmp_path / "classes" / label)
    table.loc[len(table)] = "gone.png", "a"
    table["file"] = [spelt.format(name[:-4]) for name in table["file"]]
    path.parent.mkdir(exist_ok=True)
    {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}[path.suffix](path, index=False)
    ours, theirs = (opened(one, group_by_name=r"p(\d+)") for one in (path, tmp_path / "classes"))
    assert "gone" in str(ours.details) and "gone" not in str(ours.notes)
    assert ours.cutoffs.ranges == theirs.cutoffs.ranges and ours.details[-2:] == theirs.details[-2:]
    assert not {n // 4 for n in ours.splits["train"]} & {n // 4 for n in ours.splits["test"]}


def test_a_table_gives_files_numbers_to_predict(tmp_path):
    targets = np.sqrt(np.arange(80).reshape(40, 2) + 0.5)
    table = photos(tmp_path / "images").assign(age=targets[:, 0], mass=targets[:, 1])
    (tmp_path / "images" / table["file"][3]).write_text("broken")
    table.to_csv(tmp_path / "photos.csv", index=False)
    dataset = opened(tmp_path / "photos.csv", label=("age", "mass"))
    used = np.concatenate(list(dataset.splits.values()))
    assert dataset.decoder.task == "regress" and len(used) == 39
    np.testing.assert_allclose(dataset.samples.labels[used], targets[used], 1e-6)

    paths = write(tmp_path / "takes", "{take}.csv")
    pd.DataFrame({"file": [one.name for one in paths], "load": targets[:12, 0]}).to_csv(tmp_path / "loads.csv")
    dataset = windows(tmp_path / "loads.csv", label="load", task="regress")
    np.testing.assert_allclose(dataset.samples.labels[:36, 0], targets[:12, 0].repeat(3), 1e-6)


def test_doubts_about_a_table_of_names(tmp_path):
    table, path = photos(tmp_path / "set" / "left"), tmp_path / "set" / "labels.csv"
    table.assign(size=np.arange(40) % 7).to_csv(path, index=False)
    assert opened(path.parent).kind.name == "images"
    as_table = opened(path, ignore="file")
    assert as_table.kind.name == read(DataOptions(str(path)), as_table.encoder).kind.name == "tables"
    pd.concat([table, table.head(1).assign(label="c")]).to_csv(path, index=False)
    with pytest.raises(InputError, match="row 42.*another row"):
        opened(path)
    shutil.copytree(path.parent / "left", path.parent / "right")
    with pytest.raises(InputError, match="row 2.*both in .*left and in .*right"):
        opened(path)
    table.to_csv(path.parent / "right.csv", index=False)
    assert opened(path.parent / "right.csv").kind.name == "images"
    table.assign(file="x" + table["file"]).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"can't find xp0_0.png \(row 2\)"):
        opened(path)
    table.assign(file="x" + table["file"], size=np.arange(40) % 7).to_csv(path, index=False)
    assert "If column 'file' names the files" in str(opened(path).notes)


@pytest.mark.parametrize("names", [range(4), range(1, 5), [f"fold{n}" for n in (1, 2, 9, 10)]], ids=str)
@pytest.mark.parametrize("kind", ["table", "images"])
def test_a_fold_column_gives_the_folds(kind, names, tmp_path):
    table, places = photos(tmp_path / "images"), np.arange(40) // 10
    table = table.assign(fold=np.array(names)[places], size=np.sqrt(np.arange(40)))
    table.drop(columns="file" if kind == "table" else "size").to_csv(tmp_path / "a.csv", index=False)
    for number in (1, 4):
        dataset = opened(tmp_path / "a.csv", fold=f"{number}/4")
        assert dataset.splits["test"].tolist() == np.flatnonzero(places == number - 1).tolist()
        assert kind == "images" or [column.name for column in dataset.encoder.columns] == ["size"]


def test_a_fold_column_that_gives_no_folds_stays_a_feature(tmp_path):
    rows = np.arange(120)
    table = pd.DataFrame({"fold": rows // 20, "size": np.sqrt(rows), "label": rows % 2})
    table.to_csv(path := tmp_path / "a.csv", index=False)
    assert set(opened(path, fold="2/3").splits["test"] // 20) == {1, 4}
    for dataset in (opened(path), opened(path, fold="2/10")):
        assert len(dataset.encoder.columns) == 2 and "--fold K/6" in str(dataset.notes)
    table.assign(fold=rows % 3 / 2).to_csv(path, index=False)
    assert len(opened(path, fold="2/3").encoder.columns) == 2


def test_folds_of_recordings(tmp_path):
    table = TABLE.assign(fold=TABLE["subject"].str[1].astype(int) % 3)
    write(tmp_path / "set", "{take}.csv")
    index = table.drop_duplicates("take").assign(file=lambda rows: rows["take"] + ".csv")
    index[["file", "activity", "subject", "fold"]].to_csv(tmp_path / "set" / "labels.csv", index=False)
    dataset = windows(tmp_path / "set", label="activity", group="subject", fold="2/3")
    assert "The test part has group s1, s4." in dataset.details
    assert_same(dataset, long_table(tmp_path, table, group="subject", fold="2/3"))


def test_a_model_is_scored_on_another_layout_than_it_was_trained_on(tmp_path):
    write(tmp_path / "set", "{activity}/{take}.csv", ("ax", "ay"))
    folder = windows(tmp_path / "set", rate=50, **BY_SUBJECT)
    table = long_table(tmp_path, time="time", group="subject")
    for trained, other, options in (
        (folder, table, {"label": "activity", "group": "subject", "recording": "take"}),
        (table, folder, {"rate": 50, **BY_SUBJECT}),
        (folder, folder, {}),
    ):
        raw = _read_as_in_training(DataOptions(other.source.data, **options), trained.source, trained.encoder)
        np.testing.assert_array_equal(raw.identity.groups, trained.raw.identity.groups)
        np.testing.assert_array_equal(raw.identity.contents, trained.raw.identity.contents)

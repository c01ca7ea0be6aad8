"""However the data changes, no sample that a model trained on is scored for it; and near-copies stay together."""

import io
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from catalogue.data.cutoffs import Cutoffs
from catalogue.data.loading import load, read
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import from_arrays
from catalogue.data.unseen import Provenance, Seen, scorable
from catalogue.runtime.errors import InputError

POOL = 360  # things, from which each version of a data set is drawn
RANDOM = np.random.default_rng(0)
VALUES, LABELS = RANDOM.normal(size=(POOL, 64)).round(3), RANDOM.choice(list("abc"), POOL, p=[0.6, 0.3, 0.1])


# Each writes these things in this order. It gives the options, and the thing behind each sample that they read.
def rows(folder, things, labels):
    pd.DataFrame(VALUES[things, :5]).add_prefix("x").assign(label=labels).to_csv(folder / "a.csv", index=False)
    return DataOptions(str(folder / "a.csv")), things


def grouped_rows(folder, things, labels):
    table = pd.DataFrame(VALUES[things, :5]).add_prefix("x").assign(label=labels, person=things % 40)
    table.to_csv(folder / "a.csv", index=False)
    return DataOptions(str(folder / "a.csv"), group="person"), things % 40


def folded_rows(folder, things, labels):
    return replace(rows(folder, things, labels)[0], fold="2/3"), things


def arrays(folder, things, labels):
    np.savez(folder / "a.npz", x=VALUES[things].reshape(-1, 16, 4), y=labels)
    return DataOptions(str(folder / "a.npz")), things


def picture(thing):
    return Image.fromarray((128 + 40 * VALUES[thing]).clip(0, 255).astype("uint8").reshape(8, 8))


def photos(folder, things, labels):
    for place, (thing, label) in enumerate(zip(things, labels, strict=True)):
        (folder / "a" / label).mkdir(parents=True, exist_ok=True)
        picture(thing).save(folder / "a" / label / f"{place:04}.png")
    return DataOptions(str(folder / "a")), things[np.argsort(labels, kind="stable")]


def takes(folder, things, labels):
    columns = {"take": things.repeat(64), "label": labels.repeat(64), "x": VALUES[things].ravel()}
    pd.DataFrame(columns).assign(time=np.tile(np.arange(64), len(things))).to_csv(folder / "a.csv", index=False)
    options = DataOptions(str(folder / "a.csv"), time="time", window=32, recording="take")
    raw = read(options)
    return options, raw.sheet.table["take"].to_numpy(int)[raw.ordered.rows[raw.starts]]


def nodes(folder, things, labels):
    pd.DataFrame(VALUES[things, :3]).add_prefix("x").assign(id=things, label=labels).to_csv(
        folder / "nodes.csv", index=False
    )
    pd.DataFrame({"source": things[1:], "target": things[:-1]}).to_csv(folder / "edges.csv", index=False)
    return DataOptions(str(folder)), things


def written(write, folder, things, labels=LABELS):
    folder.mkdir()
    return write(folder, things, labels[things])


def scored(dataset, options, with_run, part="test"):
    cutoffs = Cutoffs(**json.loads(json.dumps(asdict(dataset.cutoffs))))
    raw = read(options, dataset.encoder)
    training = Provenance("the model", dataset.name, cutoffs, Seen.of(dataset) if with_run else None)
    return scorable(raw, raw.encode(dataset.encoder), training, part)


def seen_by(dataset, things):
    indices = np.concatenate([dataset.splits["train"], dataset.splits["val"]])
    return set(things[indices[indices < len(things)]])


@pytest.mark.parametrize("write", [rows, grouped_rows, folded_rows, arrays, photos, takes, nodes])
@pytest.mark.parametrize("seed", range(4))
def test_after_adding_removing_shuffling_and_relabelling_no_seen_sample_is_scored(write, seed, tmp_path):
    random = np.random.default_rng(seed)
    first = random.permutation(POOL)[: random.integers(150, 300)]
    options, things = written(write, tmp_path / "before", first)
    dataset = load(options)
    seen, tested = seen_by(dataset, things), set(things[dataset.splits["test"]])

    later = random.permutation(POOL)[: random.integers(220, POOL)]
    labels = np.where(random.random(POOL) < 0.1, random.choice(list("abc"), POOL), LABELS)
    changed, changed_things = written(write, tmp_path / "after", later, labels)
    shuffled, shuffled_things = written(write, tmp_path / "shuffled", random.permutation(first))
    for with_run in (True, False):
        found = changed_things[scored(dataset, changed, with_run)]
        assert not seen & set(found) and len(found) > 0.08 * len(changed_things)
        assert set(shuffled_things[scored(dataset, shuffled, with_run)]) == tested


@pytest.mark.parametrize("seed", range(4))
def test_a_log_that_grows_and_is_trimmed_needs_its_run_and_shares_no_reading(seed, tmp_path):
    random = np.random.default_rng(seed)
    log = pd.DataFrame(
        {"time": range(6000), "x": random.normal(size=6000).round(4), "label": np.arange(6000) // 1500 % 2}
    )
    log[:4500].to_csv(tmp_path / "before.csv", index=False)
    log[random.integers(1, 200) :].to_csv(tmp_path / "after.csv", index=False)
    dataset = load(DataOptions(str(tmp_path / "before.csv"), time="time", window=32))
    after = replace(dataset.source, data=str(tmp_path / "after.csv"))

    def times(raw, indices):
        return set(
            raw.sheet.table["time"].to_numpy()[raw.ordered.rows[raw.starts[indices, None] + np.arange(32)]].ravel()
        )

    seen = times(dataset.raw, np.setdiff1d(np.arange(len(dataset.raw.starts)), dataset.splits["test"]))
    found = times(read(after, dataset.encoder), scored(dataset, after, with_run=True))
    assert found and not found & seen
    with pytest.raises(InputError, match="Can't tell"):
        scored(dataset, after, with_run=False)


@pytest.mark.parametrize("with_run", [True, False])
def test_part_all_takes_new_data_whole_and_never_a_training_sample(with_run, tmp_path):
    options, things = written(rows, tmp_path / "old", np.arange(200))
    dataset = load(options)
    assert len(scored(dataset, written(rows, tmp_path / "new", np.arange(200, 360))[0], with_run, "all")) == 160
    with pytest.raises(InputError, match="was trained on"):
        scored(dataset, options, with_run, "all")
    grown = written(rows, tmp_path / "grown", np.arange(360))[0]
    if with_run:
        assert set(scored(dataset, grown, True, "all")) == set(range(360)) - seen_by(dataset, things)
    else:
        with pytest.raises(InputError, match="include some that trained"):
            scored(dataset, grown, False, "all")


@pytest.mark.parametrize("with_run", [True, False])
def test_data_that_was_altered_or_regrouped_stops_the_scoring(with_run, tmp_path):
    options = written(grouped_rows, tmp_path / "a", np.arange(300))[0]
    dataset, table = load(options), pd.read_csv(options.data)
    table.round(2).to_csv(tmp_path / "rounded.csv", index=False)
    with pytest.raises(InputError, match="altered copies|recognises none"):
        scored(dataset, replace(options, data=str(tmp_path / "rounded.csv")), with_run)
    table.assign(person=(table["person"] + 1) % 40).to_csv(tmp_path / "renumbered.csv", index=False)
    renumbered = replace(options, data=str(tmp_path / "renumbered.csv"))
    if with_run:
        assert set(scored(dataset, renumbered, True)) <= set(dataset.splits["test"])
    else:
        with pytest.raises(InputError, match="groups or parts are not as they were"):
            scored(dataset, renumbered, False)


@pytest.mark.parametrize("with_run", [True, False])
def test_another_fold_is_refused_and_the_trained_one_remembered(with_run, tmp_path):
    options = written(folded_rows, tmp_path / "a", np.arange(300))[0]
    dataset = load(options)
    assert scored(dataset, replace(options, fold=None), with_run).tolist() == dataset.splits["test"].tolist()
    with pytest.raises(InputError, match="Leave out --fold"):
        scored(dataset, replace(options, fold="1/3"), with_run)


EDITS = {
    "a column corrected in some rows": lambda table: table.assign(x1=table["x1"] + (table.index % 3 == 0) * 7),
    "blanks filled in": lambda table: table.fillna(0.5),
    "categories spelt anew": lambda table: table.replace({"yes": "Y", "no": "N"}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_run_knows_edited_rows_and_a_bundle_stops(edit, tmp_path):
    flags = {f"flag{number}": np.where(VALUES[:, 9 + number] > 0, "yes", "no") for number in range(3)}
    table = pd.DataFrame(VALUES[:, :8]).add_prefix("x").assign(**flags, label=LABELS)
    table.loc[::3, "x0"] = np.nan
    table[:300].to_csv(tmp_path / "before.csv", index=False)
    EDITS[edit](table).to_csv(tmp_path / "after.csv", index=False)
    dataset, after = load(tmp_path / "before.csv"), DataOptions(str(tmp_path / "after.csv"))
    for part in ("test", "all"):
        found = scored(dataset, after, True, part)
        assert len(found) > 15 and not seen_by(dataset, np.arange(POOL)) & set(found)
    with pytest.raises(InputError, match="Can't tell"):
        scored(dataset, after, False)


def coarse_table(rows, seed):
    """Few enough values that some rows are equal by chance."""
    random = np.random.default_rng(seed)
    columns = {name: random.integers(size, size=rows) for name, size in {"age": 60, "kids": 4, "score": 90}.items()}
    return pd.DataFrame(columns).assign(label=random.choice(["p", "q"], rows))


@pytest.mark.parametrize("with_run", [True, False])
def test_chance_matches_neither_cost_new_rows_nor_hide_old_ones(with_run, tmp_path):
    old, new = coarse_table(1000, 0), coarse_table(400, 1)
    for name, table in {"old": old, "new": new, "both": pd.concat([old, new])}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    dataset, both = load(tmp_path / "old.csv"), DataOptions(str(tmp_path / "both.csv"))
    assert len(scored(dataset, DataOptions(str(tmp_path / "new.csv")), with_run, "all")) == 400
    if with_run:
        assert not seen_by(dataset, np.arange(1000)) & set(scored(dataset, both, True, "all"))
    else:
        with pytest.raises(InputError, match="include some that trained"):
            scored(dataset, both, False, "all")


def test_coarse_rows_exported_twice_stay_together(tmp_path):
    pd.concat(coarse_table(500, 0).assign(day=day) for day in ("2024-01-01", "2024-02-01")).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert_one_side(load(tmp_path / "a.csv"), np.arange(1000) % 500)


def test_stretches_that_start_alike_are_still_split_by_class(tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 160)) * (np.arange(160) > 40)
    table = pd.DataFrame({"time": np.tile(range(160), 30), "x": x.ravel(), "label": (np.arange(30) % 3).repeat(160)})
    table.to_csv(tmp_path / "a.csv", index=False)
    dataset = load(DataOptions(str(tmp_path / "a.csv"), time="time", window=32))
    assert all(np.bincount(dataset.samples.labels[part], minlength=3).min() >= 5 for part in dataset.splits.values())


def test_the_cutoffs_do_not_grow_with_the_data_nor_hold_a_samples_hash():
    dataset = from_arrays(np.random.default_rng(0).normal(size=(20_000, 3)), np.arange(20_000) % 10)
    text = json.dumps(asdict(dataset.cutoffs))
    assert len(text) < 3500
    assert not set(np.ravel(dataset.cutoffs.ranges)) & set((dataset.seen >> np.uint64(11)) / 2**53)


def assert_one_side(dataset, things):
    sides = [set(things[indices[indices < len(things)]]) for indices in dataset.splits.values()]
    assert sum(map(len, sides)) == len(set.union(*sides)) == len(set(things))


@pytest.mark.parametrize("version", [pd.date_range("2024-01-01", periods=400).astype(str), np.arange(400) % 7 * 1.5])
def test_a_row_exported_again_with_another_date_or_batch_stays_with_the_first(version, tmp_path):
    things = np.arange(400) % 250
    table = pd.DataFrame(VALUES[things, :4]).add_prefix("x").assign(label=LABELS[things], exported=version)
    table.to_csv(tmp_path / "a.csv", index=False)
    assert_one_side(load(tmp_path / "a.csv"), things)


def test_rows_that_only_a_date_tells_apart_are_no_copies(tmp_path):
    shops = np.arange(600) % 30
    table = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "label": shops % 2})
    table.assign(day=pd.date_range("2024-01-01", periods=600)).to_csv(tmp_path / "a.csv", index=False)
    assert len(set(shops[load(tmp_path / "a.csv").splits["train"]])) == 30


def test_a_photo_saved_again_smaller_and_compressed_stays_with_the_first(tmp_path):
    for thing in range(120):
        (tmp_path / LABELS[thing]).mkdir(exist_ok=True)
        photo = picture(thing).resize((64, 64), Image.Resampling.BICUBIC)
        photo.save(tmp_path / LABELS[thing] / f"{thing}-first.png")
        if thing % 3:
            photo.resize((48, 48)).save(content := io.BytesIO(), "JPEG", quality=60)
            (tmp_path / LABELS[thing] / f"{thing}-again.jpg").write_bytes(content.getvalue())
    things = np.array([path.name.split("-")[0] for path in sorted(tmp_path.glob("*/*"))])
    assert_one_side(load(tmp_path), things)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("trim", [1, 5, 23])
def test_a_recording_saved_twice_and_trimmed_stays_on_one_side(named, trim, tmp_path):
    signals = np.random.default_rng(trim).normal(size=(30, 128)).round(3)
    pd.concat(
        pd.DataFrame(
            {"time": range(128 - cut), "x": signals[thing, cut:], "label": thing % 2, "take": f"{thing}-{cut}"}
        )
        for thing in range(30)
        for cut in (0, trim)
    ).to_csv(tmp_path / "a.csv", index=False)
    dataset = load(DataOptions(str(tmp_path / "a.csv"), time="time", window=32, recording="take" if named else None))
    assert_one_side(
        dataset,
        dataset.raw.sheet.table["take"].str.split("-").str[0].to_numpy()[dataset.raw.ordered.rows[dataset.raw.starts]],
    )


def test_windows_that_the_user_cut_with_overlap_stay_with_their_recording():
    signals = np.random.default_rng(0).normal(size=(24, 256, 2))
    x = np.concatenate([signals[:, start : start + 64] for start in range(0, 193, 32)])
    things = np.arange(len(x)) % 24
    assert_one_side(from_arrays(x, things % 2), things)


def test_groups_are_the_same_however_their_number_is_spelt(tmp_path):
    people = np.arange(POOL) % 12
    spelt = [("{:02}", "{}", "{}.0")[row // 12 % 3].format(person) for row, person in enumerate(people)]
    pd.DataFrame(VALUES[:, :3]).add_prefix("x").assign(label=LABELS, who=spelt).to_csv(tmp_path / "a.csv", index=False)
    assert_one_side(load(DataOptions(str(tmp_path / "a.csv"), group="who")), people)


def test_windows_of_a_sensor_at_rest_are_no_copies():
    labels = np.arange(600) % 3
    x = np.random.default_rng(0).normal(size=(600, 32, 2)) * np.where(labels, 1, 0.01)[:, None, None]
    assert not len(from_arrays(x, labels).raw.identity.marks.shared().hashes)

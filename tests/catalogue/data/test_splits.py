import numpy as np
import pytest

from catalogue.data import hashing
from catalogue.data.identity import Identity
from catalogue.data.labels import LabelColumns
from catalogue.data.options import DataOptions
from catalogue.data.raw import RawData
from catalogue.data.splits import split
from catalogue.kinds.tables import KIND
from catalogue.objectives.classify.labels import ClassLabels, read_classes
from catalogue.runtime.errors import InputError


def parts_of(labels, copies=None, groups=None, given=None, notes=None, **options):
    """Samples are told apart by their numbers in `copies`, by default their places."""
    contents = hashing.mix(np.arange(len(labels)) if copies is None else copies)
    identity = Identity(contents, groups=None if groups is None else hashing.mix(groups + 10**9))
    classes = list(map(str, range(labels.max() + 1)))
    raw = RawData(kind=KIND, labels=ClassLabels(labels, classes), identity=identity, given=given)
    return split(raw, DataOptions("made up", **options), [] if notes is None else notes)[0]


@pytest.mark.parametrize("seed", range(12))
def test_parts_are_disjoint_whole_and_keep_groups_and_copies_together(seed):
    random = np.random.default_rng(seed)
    count = random.integers(200, 2000)
    labels, groups = random.integers(-1, 4, count), random.integers(count // 8, size=count) if seed % 2 else None
    copies = np.arange(count)
    copies[:10] = copies[-10:]
    parts = parts_of(labels, copies, groups)
    used = np.concatenate(list(parts.values()))
    dropped = np.setdiff1d(np.flatnonzero(labels >= 0), used)
    assert (labels[used] >= 0).all() and len(set(used)) == len(used)
    assert np.isin(copies[dropped], copies[used]).all() and (groups is not None or not len(dropped))
    for numbers in (copies, copies if groups is None else groups):
        assert sum(len(set(numbers[part])) for part in parts.values()) == len(set(numbers[used]))
    assert all(set(labels[part]) == {0, 1, 2, 3} for part in parts.values())
    shares = np.bincount(labels[parts["test"]]) / np.bincount(labels[labels >= 0])
    np.testing.assert_allclose(shares, 0.2, atol=0.06 if seed % 2 else 0.025)


@pytest.mark.parametrize("seed", range(8))
def test_row_order_changes_no_part_and_new_samples_move_few(seed):
    random = np.random.default_rng(seed)
    labels, groups = random.integers(4, size=2200), random.integers(400, size=2200) if seed % 2 else None

    def by_part(rows):
        parts = parts_of(labels[rows], rows, None if groups is None else groups[rows])
        return {part: set(rows[indices]) for part, indices in parts.items()}

    before, after = by_part(np.arange(2000)), by_part(random.permutation(2200))
    assert by_part(random.permutation(2000)) == before
    assert len(before["test"] & after["test"]) > 0.9 * len(before["test"])
    assert len(before["train"] & after["test"]) < 0.03 * len(after["test"])


def test_a_set_like_mnist_gets_5000_stratified_validation_samples():
    labels = np.random.default_rng(0).choice(4, 70_000, p=[0.4, 0.3, 0.2, 0.1])
    parts = parts_of(labels, given=np.repeat(["train", "test"], [60_000, 10_000]))
    assert [len(part) for part in parts.values()] == [55_000, 5_000, 10_000]
    np.testing.assert_allclose(np.bincount(labels[parts["val"]]), np.bincount(labels[:60_000]) / 12, atol=1)


@pytest.mark.parametrize("groups", [None, np.arange(120) // 7, np.arange(120) % 16], ids=["rows", "mixed", "pure"])
def test_folds_test_every_sample_once_and_validation_folds_leave_the_test_part_alone(groups):
    labels = np.arange(120) % 4
    tests = [parts_of(labels, groups=groups, fold=f"{k}/3")["test"] for k in (1, 2, 3)]
    assert sorted(np.concatenate(tests)) == list(range(120)) and min(map(len, tests)) > 28
    folds = [parts_of(labels, groups=groups, val_fold=k) for k in range(1, 7)]
    assert len({fold["test"].tobytes() for fold in folds}) == 1
    assert sorted(np.concatenate([folds[0]["test"], *(fold["val"] for fold in folds)])) == list(range(120))


def test_each_of_few_groups_can_be_a_fold():
    groups = np.repeat(np.arange(5), [200, 20, 30, 20, 10])
    tests = [parts_of(np.arange(280) % 2, groups=groups, fold=f"{k}/5")["test"] for k in range(1, 6)]
    assert sorted(tuple(set(groups[test])) for test in tests) == [(0,), (1,), (2,), (3,), (4,)]


@pytest.mark.parametrize("seed", range(6))
def test_a_huge_group_and_the_only_group_of_a_class_train(seed):
    groups = np.repeat(np.arange(8), [600] + [60] * 7)
    labels = np.where((groups == 1) & (np.arange(1020) % 3 == 0), 2, np.arange(1020) % 2)
    assert {0, 1} <= set(groups[parts_of(labels, groups=groups + 8 * seed)["train"]])


def test_a_users_split_is_kept_and_its_copies_reported():
    notes, given = [], np.repeat(["train", "val", "test"], [40, 20, 20])
    parts = parts_of(np.arange(80) % 4, np.arange(80) % 76, given=given, notes=notes)
    assert parts["test"].tolist() == list(range(60, 80))
    assert "4 held-out samples are exact copies" in notes[0]


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="too few"):
        parts_of(np.arange(40) % 4, groups=np.arange(40) // 20)


def classes_of(values):
    return read_classes(LabelColumns.of(values, ""))


def test_classes_sort_by_number_and_merge_spellings():
    assert classes_of(["10", "2", "-1", "2.0"]).names == ["-1", "2", "10"]
    labels = classes_of(["Cat", "cat ", "Cat", None, "dog"])
    assert (labels.values.tolist(), labels.names) == ([0, 0, 0, -1, 1], ["Cat", "dog"])


def test_an_alphabet_keeps_its_cases_but_an_answer_does_not():
    assert classes_of(list("AaBb") * 5).names == ["A", "a", "B", "b"]
    assert classes_of(list("YYyNNn") * 5).names == ["N", "Y"]
    assert classes_of(list("ABC") * 20 + ["b"]).names == ["A", "B", "C"]


def test_a_chance_copy_does_not_chain_groups():
    copies = np.where(np.arange(600) % 60 == 0, 0, np.arange(600))
    parts = parts_of(np.arange(600) % 4, copies, np.arange(600) // 30)
    assert len(parts["test"]) == 120 and len(parts["train"]) > 350


def test_a_pattern_that_is_most_of_its_class_is_in_every_part():
    labels = np.repeat([0, 1], [800, 200])
    assert np.bincount(labels[parts_of(labels, np.where(labels, np.arange(1000), 0))["test"]]).tolist() == [160, 40]


def test_a_rare_class_of_large_data_is_in_every_part():
    labels = np.repeat([0, 1, 2], [100_013, 99_977, 10])
    assert all((labels[indices] == 2).any() for indices in parts_of(labels).values())


def test_hashes_never_change():
    """Stored runs and bundles rely on them. The first is SplitMix64's own first value."""
    assert hashing.mix(np.zeros(1, int))[0] == 0xE220A8397B1DCDAF
    assert hashing.of_texts(["abc"])[0] == int.from_bytes(bytes.fromhex("a9993e364706816a"), "little")
    assert len(set(hashing.of_numbers(np.array([0.0, -0.0, np.nan, -np.nan, 0.1, np.float32(0.1)])))) == 3

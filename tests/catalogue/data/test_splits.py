import numpy as np
import pytest

from catalogue.data.labels import index_labels
from catalogue.data.options import DataOptions
from catalogue.data.splits import split
from catalogue.runtime.errors import InputError

CLASSES = list("abcd")


@pytest.mark.parametrize("seed", range(12))
def test_parts_are_disjoint_whole_and_keep_groups_and_copies_together(seed):
    random = np.random.default_rng(seed)
    count = random.integers(200, 2000)
    labels, groups = random.integers(-1, 4, count), random.integers(count // 8, size=count) if seed % 2 else None
    copies = np.arange(count)
    copies[:10] = copies[-10:]
    parts = split(labels, CLASSES, DataOptions(), [], groups=groups, copies=copies)
    used = np.concatenate(list(parts.values()))
    dropped = np.setdiff1d(np.flatnonzero(labels >= 0), used)
    assert (labels[used] >= 0).all() and len(set(used)) == len(used)
    assert np.isin(copies[dropped], copies[used]).all() and (groups is not None or not len(dropped))
    for numbers in (copies, copies if groups is None else groups):
        assert sum(len(set(numbers[part])) for part in parts.values()) == len(set(numbers[used]))
    assert all(set(labels[part]) == {0, 1, 2, 3} for part in parts.values())


def test_a_set_like_mnist_gets_5000_stratified_validation_samples():
    labels = np.random.default_rng(0).choice(4, 70_000, p=[0.4, 0.3, 0.2, 0.1])
    parts = split(labels, CLASSES, DataOptions(), [], given=np.repeat(["train", "test"], [60_000, 10_000]))
    assert [len(part) for part in parts.values()] == [55_000, 5_000, 10_000]
    np.testing.assert_allclose(np.bincount(labels[parts["val"]]), np.bincount(labels[:60_000]) / 12, atol=1)


def test_folds_test_every_sample_once_and_validation_folds_leave_the_test_part_alone():
    labels = np.arange(120) % 4
    tests = [split(labels, CLASSES, DataOptions(fold=f"{k}/3"), [])["test"] for k in (1, 2, 3)]
    assert sorted(np.concatenate(tests)) == list(range(120))
    folds = [split(labels, CLASSES, DataOptions(val_fold=k), []) for k in range(1, 7)]
    assert len({fold["test"].tobytes() for fold in folds}) == 1
    assert sorted(np.concatenate([folds[0]["test"], *(fold["val"] for fold in folds)])) == list(range(120))


def test_a_users_split_is_kept_and_its_copies_reported():
    notes, given = [], np.repeat(["train", "val", "test"], [40, 20, 20])
    parts = split(np.arange(80) % 4, CLASSES, DataOptions(), notes, copies=np.arange(80) % 76, given=given)
    assert parts["test"].tolist() == list(range(60, 80))
    assert "4 held-out samples are exact copies" in notes[0]


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="too few"):
        split(np.arange(40) % 4, CLASSES, DataOptions(), [], groups=np.arange(40) // 20)


def test_classes_sort_by_number_and_merge_spellings():
    assert index_labels(["10", "2", "-1", "2.0"], "")[1] == ["-1", "2", "10"]
    labels, classes = index_labels(["Cat", "cat ", "Cat", None, "dog"], "")
    assert (labels.tolist(), classes) == ([0, 0, 0, -1, 1], ["Cat", "dog"])


def test_a_chance_copy_does_not_chain_groups():
    copies = np.where(np.arange(600) % 60 == 0, 0, np.arange(600))
    parts = split(np.arange(600) % 4, CLASSES, DataOptions(), [], groups=np.arange(600) // 30, copies=copies)
    assert len(parts["test"]) == 120 and len(parts["train"]) > 350


def test_a_pattern_that_is_most_of_its_class_is_in_every_part():
    labels = np.repeat([0, 1], [800, 200])
    parts = split(labels, CLASSES[:2], DataOptions(), [], copies=np.where(labels, np.arange(1000), 0))
    assert np.bincount(labels[parts["test"]]).tolist() == [160, 40]


def test_a_rare_class_of_large_data_is_in_every_part():
    labels = np.repeat([0, 1, 2], [100_013, 99_977, 10])
    parts = split(labels, list("abc"), DataOptions("large"), [])
    assert all((labels[indices] == 2).any() for indices in parts.values())

import gzip
import pathlib

import numpy as np
import pytest

from catalogue.data.downloads import FILES
from catalogue.data.loading import load
from catalogue.data.readers.arrays import from_arrays
from catalogue.files import locked
from catalogue.runtime.errors import InputError

Y = np.arange(60) % 3


def idx_files():
    random = np.random.default_rng(0)
    arrays = [random.integers(256, size=(60, 9, 9)), Y, random.integers(256, size=(12, 9, 9)), Y[:12]]
    return {
        name: bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()
        for name, array in zip(FILES, arrays, strict=True)
    }


@pytest.mark.parametrize(
    ("shape", "kind"), [((5,), "tables"), ((40, 3), "recordings"), ((9, 9), "images"), ((6, 5, 3), "images")]
)
def test_the_shape_tells_the_kind(shape, kind, tmp_path):
    x = np.random.default_rng(0).random((60, *shape))
    np.savez(tmp_path / "a.npz", x=x, y=np.eye(3)[Y])
    dataset = load(tmp_path / "a.npz")
    assert dataset.kind.name == kind and dataset.fingerprint == from_arrays(x, Y).fingerprint
    if kind == "images":
        np.testing.assert_allclose(dataset.samples.arrays["x"].ravel(), x.ravel() * 255, atol=1e-3)


def test_a_pickled_array_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "a.npz", x=np.array([Trap()]), y=Y)
    with pytest.raises(InputError, match="'x' holds pickled"):
        load(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": np.ones((60, 2)), "y": Y}, "needs x and y"),
        ({"x": np.ones((59, 2)), "y": Y}, "59 samples"),
        ({"x": np.full((60, 2), np.inf), "y": Y}, "infinite"),
        ({"x": np.ones((60, 2)), "y": np.full(60, np.nan)}, "no labels"),
    ],
)
def test_bad_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npz")


def test_idx_files_may_be_gzipped_or_not_but_not_cut_off(tmp_path):
    for index, (name, content) in enumerate(idx_files().items()):
        (tmp_path / (name + ".gz" * (index % 2))).write_bytes(gzip.compress(content) if index % 2 else content)
    assert [len(part) for part in load(tmp_path).splits.values()] == [50, 10, 12]
    (tmp_path / FILES[0]).write_bytes(idx_files()[FILES[0]][:-5])
    with pytest.raises(InputError, match="train-images.*cut off"):
        load(tmp_path)


def test_an_output_folder_does_not_hide_a_built_in_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with locked(tmp_path / "digits"):
        assert len(load("digits").samples) == 1797

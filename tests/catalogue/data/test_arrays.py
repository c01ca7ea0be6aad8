import functools
import gzip
import hashlib
import http.server
import pathlib
import socket
import threading

import numpy as np
import pytest

from catalogue.data.loading import load
from catalogue.data.readers import named
from catalogue.data.readers.arrays import from_arrays
from catalogue.files import locked
from catalogue.runtime.errors import InputError, WorkError

Y = np.arange(60) % 3


def idx_files():
    random = np.random.default_rng(0)
    arrays = [random.integers(256, size=(60, 9, 9)), Y, random.integers(256, size=(12, 9, 9)), Y[:12]]
    return {
        name: bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()
        for name, array in zip(named.FILES, arrays, strict=True)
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
        ({"x": np.ones((60, 2)), "y": np.linspace(0, 1, 60)}, "continuous"),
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
    (tmp_path / named.FILES[0]).write_bytes(idx_files()[named.FILES[0]][:-5])
    with pytest.raises(InputError, match="train-images.*cut off"):
        load(tmp_path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name, content in idx_files().items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    monkeypatch.setitem(named.MD5, "mnist", [hashlib.md5(content).hexdigest() for content in idx_files().values()])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CATALOGUE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("CATALOGUE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("CATALOGUE_OFFLINE", "0")
        yield folder
        server.shutdown()


def test_a_set_is_downloaded_once(mirror, monkeypatch):
    first = load()
    monkeypatch.setenv("CATALOGUE_OFFLINE", "1")
    assert first.name == "mnist" and load("mnist").fingerprint == first.fingerprint


@pytest.mark.parametrize("damage", [lambda content: content[:-20], lambda _: gzip.compress(b"other")])
def test_a_bad_download_is_not_kept(damage, mirror, tmp_path):
    path = mirror / f"{named.FILES[0]}.gz"
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    with pytest.raises(WorkError, match="Can't download mnist"):
        load()  # a server did answer, so digits is no stand-in
    assert not list(tmp_path.glob("cache/mnist/*ubyte"))
    path.write_bytes(whole)
    assert load("mnist").name == "mnist"


def test_a_connection_that_drops_midway_keeps_the_earlier_files(mirror, tmp_path, monkeypatch):
    def send_half(self, source, output):
        content = source.read()
        output.write(content[: len(content) // 2] if "t10k" in self.path else content)

    with monkeypatch.context() as patch, pytest.raises(WorkError, match="Can't download.*repeat the command"):
        patch.setattr(http.server.SimpleHTTPRequestHandler, "copyfile", send_half)
        load("mnist")
    assert {path.name for path in tmp_path.glob("cache/mnist/*ubyte")} == set(named.FILES[:2])
    (tmp_path / "cache/mnist/.draft-1-of-a-killed-command").touch()
    assert load("mnist").name == "mnist" and not list(tmp_path.glob("cache/mnist/.draft*"))


def test_an_output_folder_does_not_hide_a_built_in_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with locked(tmp_path / "digits"):
        assert len(load("digits").samples) == 1797


def test_a_silent_server_means_digits_unless_a_set_was_named(mirror, monkeypatch):
    monkeypatch.setattr(named, "ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CATALOGUE_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert load().name == "digits"
        with pytest.raises(WorkError, match="Can't download"):
            load("mnist")

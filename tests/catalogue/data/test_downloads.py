import functools
import gzip
import hashlib
import http.server
import os
import socket
import threading
import time

import pytest

from catalogue.data import downloads
from catalogue.data.downloads import FILES, Unreachable, download
from catalogue.runtime.errors import WorkError

CONTENTS = {name: name.encode() * 50 for name in FILES}
Handler = http.server.SimpleHTTPRequestHandler


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The folder that a server on this machine offers as MNIST."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name, content in CONTENTS.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    monkeypatch.setitem(downloads.MD5, "mnist", [hashlib.md5(content).hexdigest() for content in CONTENTS.values()])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("CATALOGUE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("CATALOGUE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("CATALOGUE_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def cached(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*ubyte")}


def assert_fails_though_online(reason):
    with pytest.raises(WorkError, match=f"Can't download mnist.*{reason}.*repeat the command") as failure:
        download("mnist")
    assert not isinstance(failure.value, Unreachable)


def test_a_set_is_downloaded_once(mirror, monkeypatch):
    folder = download("mnist")
    monkeypatch.setenv("CATALOGUE_OFFLINE", "1")
    assert download("mnist") == folder and cached(folder) == CONTENTS
    with pytest.raises(Unreachable, match="CATALOGUE_OFFLINE"):
        download("fashion-mnist")


@pytest.mark.parametrize("damage", [lambda content: content[:-20], lambda _: gzip.compress(b"other")])
def test_a_bad_download_is_not_kept(damage, mirror, tmp_path):
    path = mirror / f"{FILES[0]}.gz"
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert_fails_though_online("")
    assert not cached(tmp_path / "cache/mnist")
    path.write_bytes(whole)
    assert cached(download("mnist")) == CONTENTS


def test_a_connection_that_drops_midway_keeps_the_earlier_files(mirror, tmp_path, monkeypatch):
    def send_half(self, source, output):
        content = source.read()
        output.write(content[: len(content) // 2] if "t10k" in self.path else content)

    with monkeypatch.context() as patch:
        patch.setattr(Handler, "copyfile", send_half)
        assert_fails_though_online("")
    assert cached(tmp_path / "cache/mnist").keys() == set(FILES[:2])
    (tmp_path / "cache/mnist/.draft-1-of-a-killed-command").touch()
    assert cached(download("mnist")) == CONTENTS and not list(tmp_path.glob("cache/mnist/.draft*"))


@pytest.mark.parametrize("status", [403, 404, 429, 500, 503])
def test_an_error_status_is_not_being_offline(status, mirror, monkeypatch):
    monkeypatch.setattr(Handler, "do_GET", lambda self: self.send_error(status))
    assert_fails_though_online(status)


def test_a_tls_error_is_not_being_offline(mirror, monkeypatch):
    monkeypatch.setenv("CATALOGUE_MIRROR", os.environ["CATALOGUE_MIRROR"].replace("http", "https"))
    monkeypatch.setattr(Handler, "handle", lambda self: self.wfile.write(b"no TLS here\n" + self.rfile.read1()))
    assert_fails_though_online("SSL")


def test_a_slow_server_is_waited_for_and_a_stalled_one_is_not_being_offline(mirror, monkeypatch):
    answer = Handler.do_GET
    monkeypatch.setattr(Handler, "do_GET", lambda self: (time.sleep(0.3 * (FILES[0] in self.path)), answer(self)))
    monkeypatch.setattr(downloads, "CONNECT_SECONDS", 0.1)
    with monkeypatch.context() as patch:
        patch.setattr(downloads, "READ_SECONDS", 0.1)
        assert_fails_though_online("timed out")
    assert cached(download("mnist")) == CONTENTS


def test_no_connection_at_all_is_being_offline(mirror, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CATALOGUE_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(Unreachable, match="no connection"):
            download("mnist")

    def no_name_server(*_):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", no_name_server)
    with pytest.raises(Unreachable, match="no connection"):
        download("mnist")

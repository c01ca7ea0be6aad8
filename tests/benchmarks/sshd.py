"""A real sshd on 127.0.0.1 with throw-away keys, and a cable to it that can be cut."""

import getpass
import os
import select
import shlex
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from tests.support import need

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(folder, python):
    """Yields the board. With its `bin` first in PATH, `ssh` reads the test's configuration, not the user's."""
    for name in ("host", "user", "stranger"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    for name in ("bin", "home", "tmp dir"):
        (folder / name).mkdir()
    (folder / "known_hosts").write_text("board " + (folder / "host.pub").read_text())
    (folder / "ssh_config").write_text(
        f"Host Stranger\n IdentityFile {folder}/stranger\n"
        "Host Impostor\n HostKeyAlias unknown\n"
        f"Host * !Stranger\n IdentityFile {folder}/user\n"
        f"Host *\n HostName {HOST}\n HostKeyAlias board\n UserKnownHostsFile {folder}/known_hosts\n"
        " StrictHostKeyChecking yes\n IdentitiesOnly yes\n IdentityAgent none\n BatchMode yes\n"
        " KexAlgorithms curve25519-sha256\n"
    )
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shlex.join([need("ssh"), "-F", f"{folder}/ssh_config"])} "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    port, log = free_port(), folder / "log"
    (folder / "sshd_config").write_text(
        f"ListenAddress {HOST}:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nAuthenticationMethods publickey\nPermitUserRC no\n"
        f'SetEnv PATH={python.parent}:/usr/bin:/bin HOME={folder}/home "TMPDIR={folder}/tmp dir"\n'
        'ForceCommand printf "a greeting without a newline"; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # only the system's own service makes it
    log.touch()
    with subprocess.Popen([need("sshd"), "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            wait_until(lambda: "listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield SimpleNamespace(
                address=f"ssh://{getpass.getuser()}@{HOST}:{port}",
                port=port,
                bin=folder / "bin",
                home=folder / "home",
                tmp=folder / "tmp dir",
            )
        finally:
            server.terminate()


class Cable:
    """Relays connections to `port`, until it is cut. While `silent`, it loses what it is sent."""

    silent = False

    def __init__(self, port):
        self.listener, self.was_cut = socket.create_server((HOST, 0)), threading.Event()
        self.address = f"ssh://{HOST}:{self.listener.getsockname()[1]}"
        self.thread = threading.Thread(target=self.relay, args=[port], daemon=True)
        self.thread.start()

    def relay(self, port):
        with self.listener, suppress(OSError):
            while not self.was_cut.is_set():
                with self.listener.accept()[0] as near, socket.create_connection((HOST, port)) as far:
                    self.pump({near: far, far: near})

    def pump(self, other_end):
        while not self.was_cut.is_set():
            for end in select.select(list(other_end), [], [], 0.01)[0]:
                if not (data := end.recv(2**16)):
                    return
                if not self.silent:
                    other_end[end].sendall(data)

    def cut(self):
        self.was_cut.set()
        self.thread.join()

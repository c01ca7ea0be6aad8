"""A Linux board: ssh://[USER@]HOST[:PORT][?python=PATH&timeout=SECONDS]"""

from __future__ import annotations

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

from benchmarks.devices import agent, link
from benchmarks.devices.device import Device, Job, device
from catalogue import runtime
from catalogue.runtime.errors import InputError, WorkError
from catalogue.runtime.records import Json

ENVIRONMENT = "~/.venvs/edge-catalogue"  # used where it exists; recent systems let pip install nowhere else
PATIENCE = 120.0  # seconds without any progress
SSH_OPTIONS = (
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
)
NAME = re.compile(r"\w[\w.@:%+-]*")  # never an option, nor anything that a ProxyCommand's shell would act on


@device("ssh")
class Ssh(Device):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        try:
            url = urlsplit(address)
            options = dict(parse_qsl(url.query.replace("+", "%2B"), strict_parsing=True))
            self.python, self.patience = options.pop("python", None), float(options.pop("timeout", PATIENCE))
            # url.hostname is in lower case, but the aliases in an SSH configuration need not be.
            host = url.netloc.rpartition("@")[2].removesuffix(f":{url.port}").strip("[]")
            self.login = ["-l", unquote(url.username)] if url.username else []
            self.login += ["-p", str(url.port)] if url.port else []
            plain = all(map(NAME.fullmatch, [host.lstrip(":"), *self.login[1::2]])) and url.path in ("", "/")
            if options or not plain or url.password is not None or url.port == 0 or not 0 < self.patience < 1e6:
                raise ValueError
        except ValueError:
            form = "ssh://USER@HOST[:PORT][?python=PATH&timeout=SECONDS]"
            raise InputError(f"Write a board's address as {form}, without a password.") from None
        self.login += ["--", host]

    def check(self) -> None:
        list(self.measure([], 1))

    def measure(self, jobs: Sequence[Job], threads: int) -> Iterator[tuple[int, Json]]:
        if not shutil.which("ssh"):
            raise WorkError("--device ssh:// needs the OpenSSH client. Install it, so that `ssh` runs.")
        source, archive = Path(agent.__file__).read_bytes(), _pack(jobs, threads)
        options = [f"-o{option}" for option in SSH_OPTIONS]
        command = ["ssh", "-T", *options, *self.login, self._remote_command(len(source))]
        heard = False
        try:
            with closing(link.converse(command, b"%b%d\n%b" % (source, len(archive), archive), self.patience)) as talk:
                for message in talk:
                    heard = True
                    if "figures" in message:
                        yield message["index"], message["figures"]
                    elif "done" in message:
                        return
                    elif message:
                        raise WorkError(self._explain(message, jobs))
        except link.Silence:
            raise WorkError(
                f"{self.address} made no progress for {self.patience:g} s. "
                "If it is only slow, allow more with ?timeout=SECONDS after the address."
            ) from None
        except link.Ended as ending:
            raise WorkError(self._explain_ending(heard, *ending.args)) from None

    def _remote_command(self, source_bytes: int) -> str:
        if self.python:
            home = "~/" * self.python.startswith("~/")
            choose = f"p={home}{shlex.quote(self.python.removeprefix(home))}"
        else:
            choose = f'p={ENVIRONMENT}/bin/python; test -x "$p" || p=python3'
        start = shlex.quote(f"import sys; del sys.path[0]; exec(sys.stdin.buffer.read({source_bytes}))")
        return shlex.join(["sh", "-c", f'{choose}; exec "$p" -B -c {start}'])  # whatever the login shell is

    def _explain(self, message: Json, jobs: Sequence[Job]) -> str:
        if "missing" in message:
            # By Python's width, not the architecture's name: 32-bit Raspberry Pi OS reports aarch64.
            narrow = message["bits"] == 32
            packages = "'numpy<2' tflite-runtime  # for Python 3.9 to 3.11" if narrow else "numpy ai-edge-litert"
            python = f"python3 -m venv {ENVIRONMENT} && {ENVIRONMENT}/bin/python"
            return (
                f"{self.address} lacks NumPy or LiteRT ({message['missing']}). Run this on the board:\n"
                f"  {shlex.quote(self.python) if self.python else python} -m pip install {packages}"
            )
        text = message["error"]
        for index, job in enumerate(jobs):
            text = text.replace(f"{message.get('folder')}/{index}.tflite", str(job.path))
        return f"Measuring on {self.address} failed: {text.rstrip('.')}."

    def _explain_ending(self, heard: bool, status: int, log: str) -> str:
        reason = log.rstrip(".") or f"ssh exited with status {status}"
        if heard:
            return f"The link to {self.address} was lost: {reason}."
        if status in (126, 127):
            remedy = "Install it there (sudo apt install python3 python3-venv), or name it with ?python=PATH."
            return f"{self.address} has no Python: {reason}. {remedy}"
        return f"Can't use {self.address}: {reason}. Check that this logs in: {shlex.join(['ssh', *self.login])}"


def _pack(jobs: Sequence[Job], threads: int) -> bytes:
    """A zip of the measuring code, files and samples. They are numbered, so no name of the user's travels."""
    sample_sets = {id(job.samples): job.samples for job in jobs}  # a bundle's files share theirs
    with tempfile.TemporaryDirectory() as scratch:
        with ZipFile(Path(scratch, "work.zip"), "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            for module in Path(runtime.__file__).parent.rglob("*.py"):
                archive.write(module, module.relative_to(Path(runtime.__file__).parents[1]))
            for key, samples in sample_sets.items():
                samples.compact().save(Path(scratch, "samples.npz"))
                archive.write(Path(scratch, "samples.npz"), f"{key}.npz")
            listing = []
            for index, job in enumerate(jobs):
                archive.write(job.path, name := f"{index}.tflite")
                about = {
                    "decoder": job.decoder.record(),
                    "encoder": job.encoder,
                    "adapter": job.adapter and job.adapter.record(),
                }
                listing.append({"file": name, "samples": f"{id(job.samples)}.npz", **about})
            archive.writestr("order.json", json.dumps({"threads": threads, "jobs": listing}))
        return Path(scratch, "work.zip").read_bytes()

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from catalogue import isolation
from catalogue.isolation import Crashed, Stopped, isolated
from catalogue.runtime.errors import InputError

HERE = "tests.catalogue.test_isolation"


def end(report, how):
    report(pid=os.getpid(), seen=os.environ.get("SEEN"), litter=tempfile.mkstemp()[1])
    if how == "refuse":
        raise InputError("Not this.")
    if how == "wait":
        time.sleep(120)
    os.kill(os.getpid(), signal.Signals[how])


def nest(report, depth):
    """Each level forks the next, and the last one waits."""
    isolation._warm = True
    report(pid=os.getpid())
    for event in isolated(f"{HERE}:nest", {"depth": depth - 1}) if depth else isolated(f"{HERE}:end", {"how": "wait"}):
        report(**event)


def running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


@pytest.mark.parametrize(("how", "error"), [("refuse", InputError), ("SIGSEGV", Crashed), ("SIGKILL", Stopped)])
def test_each_way_to_end_has_its_error(how, error):
    events = isolated(f"{HERE}:end", {"how": how}, SEEN="yes")
    first = next(events)
    with pytest.raises(error):
        next(events)
    assert first["seen"] == "yes" and not Path(first["litter"]).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_killed_fork_takes_its_own_child_along():
    events = isolated(f"{HERE}:nest", {"depth": 1})
    _, middle, last = (next(events)["pid"] for _ in range(3))
    began = time.monotonic()
    os.kill(middle, signal.SIGKILL)
    with pytest.raises(Exception, match="stopped from outside"):
        next(events)
    assert not running(last) and time.monotonic() - began < 100  # it did not sleep to the end

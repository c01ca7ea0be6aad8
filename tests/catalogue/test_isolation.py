import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from catalogue import reuse
from catalogue.isolation import Crashed, Pool, Stopped, isolated
from catalogue.runtime.errors import InputError
from tests.support import wait_for

HERE = "tests.catalogue.test_isolation"
MB = 2**20
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc; and elsewhere, workers are not reused")
kept = []


def end(report, how):
    report(pid=os.getpid(), seen=os.environ.get("SEEN"), litter=tempfile.mkstemp()[1])
    if how == "refuse":
        raise InputError("Not this.")
    if how == "wait":
        time.sleep(120)
    if how != "well":
        os.kill(os.getpid(), signal.Signals[how])


def nest(report, depth):
    """Each level starts the next, and the last one waits."""
    report(pid=os.getpid())
    for event in isolated(f"{HERE}:nest", {"depth": depth - 1}) if depth else isolated(f"{HERE}:end", {"how": "wait"}):
        report(**event)


def look_around(report):
    print("Libraries print.")
    time.sleep(0.1)
    waits = [path.read_text() for path in Path("/proc/self/task").glob("*/wchan")]
    report(input=sys.stdin.read(), waits=waits)


def hold(report, megabytes, leak=False):
    reuse._State.now = classmethod(lambda cls: cls(reuse._status("RssAnon"), ()))  # without TensorFlow
    reuse.warm_up()
    block = b"x" * megabytes * MB
    kept.append(block if leak else None)
    report(pid=os.getpid(), peak=reuse.peak_memory())


def running(pid):
    with contextlib.suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


@pytest.fixture
def pool():
    with contextlib.closing(Pool()) as workers:
        yield workers


def pid_in(pool, **variables):
    (event,) = pool.call(f"{HERE}:end", {"how": "well"}, **variables)
    return event["pid"]


@pytest.mark.parametrize(("how", "error"), [("refuse", InputError), ("SIGSEGV", Crashed), ("SIGKILL", Stopped)])
def test_each_way_to_end_has_its_error(how, error):
    events = isolated(f"{HERE}:end", {"how": how}, SEEN="yes")
    first = next(events)
    with pytest.raises(error):
        next(events)
    assert first["seen"] == "yes" and not Path(first["litter"]).exists()


@linux
def test_a_killed_worker_takes_its_own_along():
    events = isolated(f"{HERE}:nest", {"depth": 1})
    _, middle, last = (next(events)["pid"] for _ in range(3))
    os.kill(middle, signal.SIGKILL)
    wait_for(lambda: not running(last), 20)
    with pytest.raises(Exception, match="stopped from outside"):
        next(events)


@linux
def test_nothing_waits_on_standard_input_during_a_job():
    """On Windows, a pending read there hangs the import of a library."""
    (event,) = isolated(f"{HERE}:look_around", {})
    assert event["input"] == "" and not any("pipe" in wait for wait in event["waits"])


@linux
def test_a_worker_is_reused_until_it_dies(pool):
    first = pid_in(pool)
    assert pid_in(pool) == first != pid_in(pool, SEEN="other")
    with pytest.raises(Crashed):
        list(pool.call(f"{HERE}:end", {"how": "SIGABRT"}))
    second = pid_in(pool)
    os.kill(second, signal.SIGKILL)  # while it waits, which costs no job
    assert len({first, second, third := pid_in(pool)}) == 3
    pool.close()
    assert not running(third)


def test_closing_a_pool_stops_its_jobs(pool):
    events = pool.call(f"{HERE}:end", {"how": "wait"})
    next(events)
    pool.close()
    with pytest.raises((Stopped, Crashed)):
        next(events)


@linux
def test_each_jobs_peak_memory_is_its_own(pool):
    jobs = [{"megabytes": 200}, {"megabytes": 0}, {"megabytes": 200, "leak": True}, {"megabytes": 0}]
    large, small, leaking, after = (event for job in jobs for event in pool.call(f"{HERE}:hold", job))
    assert large["pid"] == small["pid"] == leaking["pid"] != after["pid"]
    assert max(small["peak"], after["peak"]) < large["peak"] - 150 * MB

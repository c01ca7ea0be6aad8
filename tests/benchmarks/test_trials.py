"""Trials share worker processes, and must not notice."""

import contextlib
import subprocess

import pytest

from benchmarks.compare import executors
from benchmarks.compare.executors import Executor
from benchmarks.compare.trial import Trial
from catalogue import cuda
from catalogue.data import storage
from export.manifest import Manifest
from tests.support import need

BUILDERS = """
import os, pathlib, keras, numpy, catalogue

random = numpy.random.default_rng(0)  # state that outlives a trial

@catalogue.register()
def mine(task, trouble=""):
    with pathlib.Path(os.environ["WORKER_LOG"]).open("a") as log:
        print(os.getpid(), file=log)
    if trouble == "training":
        os.abort()
    if trouble == "policy":
        keras.config.set_dtype_policy("float64")
    inputs, x = task.inputs()
    x = keras.layers.Dense(8)(keras.layers.Flatten()(x * float(random.uniform(0.5, 1))))
    return keras.Model(inputs, task.classify(keras.layers.Dropout(0.1)(x)))
"""
CRASHING_CONVERTER = """
from export.tflite import worker
real = worker.convert
worker.convert = lambda *given: __import__("os").abort() if given[1] == "int8" else real(*given)
"""


def trial(model="mine", builders=BUILDERS, tolerance=100, **options):
    request = {"precision": ("float32", "int8"), "tolerance": tolerance}
    return Trial(model, options, {"seed": 1, "epochs": 1}, request, "fold", {"mine.py": builders})


@pytest.fixture
def run(digits, tmp_path, monkeypatch):
    """Runs trials in order, and gives each one's failure or else its files by precision."""
    monkeypatch.setenv("WORKER_LOG", str(tmp_path / "pids"))
    storage.save(digits, tmp_path / "fold")

    def files(one):
        folder = tmp_path / one.name / one.bundle_name
        return {
            artifact.precision: (folder / artifact.file).read_bytes() for artifact in Manifest.open(folder).artifacts
        }

    with contextlib.closing(Executor(jobs=1)) as executor:
        yield lambda *trials: [failure or files(one) for one, failure in executor.run(trials, tmp_path, tmp_path)]


def test_a_trial_gives_the_same_files_whatever_ran_before(run, tmp_path):
    first, _, again, crashed = run(trial(), trial("logistic"), trial(tolerance=99), trial(trouble="training"))
    assert first == again and first.keys() == {"float32", "int8"} and "crashed" in crashed
    assert len(set((tmp_path / "pids").read_text().split())) == 1


@pytest.mark.slow
def test_a_crash_costs_its_trial_or_its_file_alone(run):
    trials = trial(), trial(trouble="training"), trial(trouble="policy"), trial(tolerance=99)
    first, crashed, _, again, partly = run(*trials, trial(builders=BUILDERS + CRASHING_CONVERTER))
    assert "crashed" in crashed and first == again and partly == {"float32": first["float32"]}


DRIVER = """
#include <stdlib.h>
int cuInit(unsigned flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
"""


def test_trials_take_turns_on_a_gpu_that_only_the_driver_knows(tmp_path, monkeypatch):
    """As in WSL, there is no /dev/nvidia0."""
    monkeypatch.setattr(executors.limits, "cores", lambda: 8)
    monkeypatch.setattr(executors.limits, "memory", lambda: 4 * executors.TRIAL_MEMORY)
    monkeypatch.setattr(cuda, "DRIVER", str(tmp_path / "driver.so"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert Executor().jobs == 4
    subprocess.run([need("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", cuda.DRIVER], input=DRIVER.encode(), check=True)
    assert Executor().jobs == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert Executor().jobs == 4

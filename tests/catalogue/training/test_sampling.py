import numpy as np
import pytest

from catalogue.data.readers.arrays import from_arrays
from catalogue.train import train
from catalogue.training import checkpoint, fit
from catalogue.training.diagnosis import diagnose

SETTINGS = {"epochs": 4, "batch_size": 32}


def rings(noise):
    """Whether a point lies within a circle; a share of the labels is drawn by lot."""
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 2))
    return from_arrays(x, np.where(random.random(len(x)) < noise, random.integers(2, size=len(x)), (x**2).sum(1) < 1.4))


def history(run, key):
    return [getattr(row, key) for row in run.training.history]


@pytest.fixture(scope="module")
def clean_run(tmp_path_factory):
    return train("mlp_deep", rings(0), out=tmp_path_factory.mktemp("rings"), **SETTINGS)


def test_learned_samples_sit_out_but_still_count_in_the_curves(clean_run):
    steps, accuracies = history(clean_run, "steps"), history(clean_run, "score")
    assert steps[0] == 125 and steps[-1] < 125 / 2
    assert clean_run.result["test_accuracy"] > 0.98 and accuracies == sorted(accuracies) and accuracies[-1] > 0.98
    assert not diagnose(clean_run)


def test_noisy_data_keeps_its_samples(tmp_path):
    run = train("mlp_deep", rings(0.4), out=tmp_path, **SETTINGS)
    assert min(history(run, "steps")) > 0.8 * 125 and run.result["test_accuracy"] > 0.75


@pytest.mark.parametrize("damage", [False, True])
def test_a_run_that_skips_resumes_exactly(damage, clean_run, tmp_path, monkeypatch, capsys):
    def save_then_stop(path, plan, state, arrays, save=checkpoint.save):
        save(path, plan, state, arrays)
        if state.epoch == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "CHECKPOINT_GAP", 0)
        patch.setattr(checkpoint, "save", save_then_stop)
        train("mlp_deep", rings(0), out=tmp_path, **SETTINGS)
    if damage:
        (tmp_path / "checkpoint.npz").write_bytes((tmp_path / "checkpoint.npz").read_bytes()[:-99])
    run = train("mlp_deep", rings(0), out=tmp_path, **SETTINGS)
    assert ("starts again" if damage else "after epoch 2") in capsys.readouterr().err
    np.testing.assert_array_equal(run.outputs("test"), clean_run.outputs("test"))

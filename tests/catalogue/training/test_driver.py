import functools
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import catalogue
from catalogue import Tuning, files
from catalogue.backend import keras
from catalogue.data.readers.arrays import from_arrays
from catalogue.run import Run
from catalogue.runtime.errors import InputError, WorkError
from catalogue.train import train
from catalogue.training.diagnosis import diagnose
from catalogue.training.kernels import fused_kernels
from catalogue.training.optimizer import DECAY_EVERY, LARGE_KERNEL, AdamW, orthogonalised
from catalogue.training.recipes import Plan, Settings
from tests.support import PROJECT, command, json_command, start, wait_for


def same_weights(first, second):
    return all(map(np.array_equal, Run.open(first).model().get_weights(), Run.open(second).model().get_weights()))


def test_the_bare_command_falls_back_to_digits_and_repeats_its_result(tmp_path):
    done = command("catalogue.train", "cnn", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (result["dataset"], result["run"], result["classes"]) == ("digits", "runs/cnn-digits", list("0123456789"))
    assert result["test_accuracy"] >= 0.97
    assert "instead of MNIST" in done.stderr and "in float32" in done.stderr
    assert not any(noise in done.stderr for noise in ("absl", "cuda", "oneDNN", "WARNING"))
    assert json_command("catalogue.train", "cnn", cwd=tmp_path) == result
    assert "seed was 42, now 1" in command("catalogue.train", "cnn", "--seed", 1, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(stop, tmp_path):
    call = ["catalogue.train", "cnn_nano", "--data", "digits", "--epochs", "80", "--set", "dropout=0.1", "--out"]
    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with start(*call, tmp_path / "stopped", preexec_fn=interruptible, stderr=subprocess.PIPE) as process:
        wait_for(lambda: (tmp_path / "stopped/checkpoint.npz").exists() or process.poll() is not None)
        time.sleep(0.1)
        process.send_signal(stop)
        assert stop == signal.SIGKILL or b"The same command goes on" in process.communicate()[1]
    with pytest.raises(InputError, match="not finished"):
        Run.open(tmp_path / "stopped")
    assert "Going on after epoch" in command(*call, tmp_path / "stopped").stderr
    command(*call, tmp_path / "unbroken")
    assert same_weights(tmp_path / "stopped", tmp_path / "unbroken")


def test_the_seed_decides_the_weights(digits, digits_run, tmp_path):
    assert same_weights(train("mlp", digits, out=tmp_path / "same", epochs=8).folder, digits_run.folder)
    assert not same_weights(train("mlp", digits, out=tmp_path / "other", epochs=8, seed=1).folder, digits_run.folder)


def test_other_files_and_busy_folders_are_left_alone(digits, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        train("mlp", digits, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
    with files.locked(tmp_path / "busy"):
        done = command("catalogue.train", "mlp", "--data", "digits", "--out", tmp_path / "busy", status=1)
    assert "Another command" in done.stderr


def test_a_nan_loss_stops_with_its_cause_and_frees_the_folder(digits, tmp_path):
    with pytest.raises(WorkError, match="NaN.*learning rate"):
        train("mlp_deep", digits, out=tmp_path, lr=1e25, epochs=2)
    assert train("mlp_deep", digits, out=tmp_path, epochs=1).result["val_accuracy"] > 0.5


def test_two_devices_train_like_one(digits_run, tmp_path):
    script = (
        "import sys, tensorflow as tf; from catalogue.train import train\n"
        "cpu = tf.config.list_physical_devices('CPU')[0]\n"
        "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)\n"
        "train('mlp', 'digits', out=sys.argv[1] + '/mlp', epochs=8, devices=2)\n"
        "train('cnn_quick', 'digits', out=sys.argv[1] + '/cnn', epochs=4, devices=2, options={'dropout': 0.1})"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=PROJECT)
    run = Run.open(tmp_path / "mlp")
    assert run.result["device"].startswith("2 x")
    np.testing.assert_allclose(run.outputs("val"), digits_run.outputs("val"), atol=0.02)
    assert Run.open(tmp_path / "cnn").result["val_accuracy"] > 0.9


def test_plateau_halves_stops_early_and_keeps_the_best_epoch(tmp_path):
    random = np.random.default_rng(0)
    noise = from_arrays(random.normal(size=(400, 20)), random.integers(2, size=400))
    run = train("mlp", noise, out=tmp_path, recipe="plateau", lr=0.02)
    history = run.training.history
    assert len(history) < 20 and history[-1].lr <= 0.01
    assert run.result["val_accuracy"] == max(epoch.val_score for epoch in history)


def test_tuned_serves_few_samples_and_many():
    few, many = (Settings().plan(Tuning(), count) for count in (200, 60_000))
    assert few.batch_size == 16 and few.epochs * few.steps_an_epoch >= 800
    assert (many.batch_size, many.epochs) == (128, 6)
    assert not Settings(batch_size=1).plan(Tuning(), 200).skip_below
    assert not Settings(skip_below=0).plan(Tuning(), 60_000).skip_below
    first, *_, last = rates = many.rates(range(6 * many.steps_an_epoch), many.steps_an_epoch)
    assert max(first, last) < many.lr / 100 and max(rates) == pytest.approx(many.lr, rel=0.01)
    assert many.skip_below and not few.skip_below and not Settings(recipe="constant").plan(Tuning(), 60_000).skip_below


def test_rare_classes_are_learned(tmp_path):
    y = (np.arange(2000) % 25 == 0).astype(int)
    x = np.random.default_rng(0).normal(size=(2000, 2)) + 1.5 * y[:, None]
    result = train("logistic", from_arrays(x, y), out=tmp_path).result
    assert result["majority_accuracy"] == 0.96 and result["test_balanced_accuracy"] > 0.78


def test_the_optimizer_agrees_with_keras():
    plan, ones = Plan(clipnorm=1.0), np.ones((3, 2), "float32")
    ours, theirs = keras.Variable(ones), keras.Variable(ones)
    fused = AdamW([ours], plan, scaled=False)
    stock = keras.optimizers.AdamW(0.1, plan.weight_decay, *plan.betas, global_clipnorm=1.0)
    for gradient in np.random.default_rng(0).normal(size=(5, 3, 2)).astype("float32"):
        fused.apply([keras.ops.array(gradient)], keras.ops.array(0.1))
        stock.apply([keras.ops.array(gradient)], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


def test_large_kernels_decay_as_much_as_small_ones():
    weights = [keras.Variable(np.ones((rows, 2), "float32")) for rows in (2, LARGE_KERNEL)]
    optimizer = AdamW(weights, Plan(), scaled=False)
    for _ in range(2 * DECAY_EVERY):
        optimizer.apply([keras.ops.zeros_like(weight) for weight in weights], keras.ops.array(0.1))
    for weight in weights:
        np.testing.assert_allclose(weight.numpy(), (1 - 0.1 * Plan.weight_decay) ** (2 * DECAY_EVERY), rtol=1e-5)


def test_muon_evens_out_singular_values():
    kernel = (np.random.default_rng(0).normal(size=(3, 3, 4, 8)) * np.geomspace(1, 30, 8)).astype("float32")
    update = orthogonalised(kernel).numpy()
    values = np.linalg.svd(update.reshape(36, 8), compute_uv=False) / (0.2 * 6)
    assert 0.6 < values.min() < values.max() < 1.25 and (update * kernel).sum() > 0


def test_an_overflow_skips_the_step_and_lowers_the_loss_scale():
    weight = keras.Variable(np.ones((2, 2), "float32"))
    optimizer = AdamW([weight], Plan(), scaled=True)
    scale = optimizer.loss_scale.numpy()
    optimizer.apply([keras.ops.full((2, 2), np.inf)], keras.ops.array(0.1))
    assert (weight.numpy() == 1).all() and optimizer.loss_scale.numpy() == scale / 2
    optimizer.apply([keras.ops.full((2, 2), scale)], keras.ops.array(0.1))
    np.testing.assert_allclose(weight.numpy(), 0.9 - 0.1 * Plan.weight_decay, atol=1e-4)


def test_fused_kernels_agree_with_keras():
    model = catalogue.get("resnet8").build(catalogue.Task("images", (8, 8, 1), 3))
    x, before = np.random.default_rng(0).uniform(0, 255, (4, 8, 8, 1)), model.get_weights()
    expected, moved = model(x, training=True), model.get_weights()
    model.set_weights(before)
    with fused_kernels(model):
        np.testing.assert_allclose(model(x, training=True), expected, atol=1e-4)
    for ours, theirs in zip(model.get_weights(), moved, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_diagnosis_names_what_went_wrong(digits, digits_run, tmp_path):
    def titles(name, data, **settings):
        return {finding.title for finding in diagnose(train("mlp", data, out=tmp_path / name, **settings))}

    random = np.random.default_rng(0)
    x, y = random.normal(size=(400, 30)), random.integers(2, size=400)
    assert not diagnose(digits_run)
    assert titles("noise", from_arrays(x, y)) == {"Overfitting"}
    assert titles("short", digits, epochs=1, lr=1e-5) == {"Underfitting"}
    assert "The learning rate is too high" in titles("hot", digits, epochs=4, lr=5, recipe="constant")
    assert "An odd first loss" in titles(
        "odd", digits, epochs=1, options={"widths": (2048,), "dropout": 0.9995, "initializer": "he_normal"}
    )
    shifted = from_arrays(x[:300], y[:300], x_val=x[300:] + 3, y_val=y[300:])
    assert "The validation set is unlike the training set" in titles("shifted", shifted, epochs=1)

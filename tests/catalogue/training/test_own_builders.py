"""A user's builder, from the check before training to the exported file."""

import os
import random

import numpy as np
import pytest

from catalogue import Tuning, backend, lowering
from catalogue.backend import keras, tf
from catalogue.data.loading import load
from catalogue.data.readers.arrays import from_arrays
from catalogue.registry import Builder
from catalogue.runtime.errors import InputError
from catalogue.runtime.model import Model
from catalogue.train import train
from catalogue.training import batch_norm, checkpoint, fit, preflight
from catalogue.training.driver import train_run
from catalogue.training.recipes import Settings
from export.compression import stages
from export.request import Request
from export.tflite import worker

layers, ops = keras.layers, keras.ops
pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking", "ignore:.*includes a `lambda`")
serializable = keras.saving.register_keras_serializable("tests")


def slow(*values, **options):
    return pytest.param(*values, marks=pytest.mark.slow, **options)


@pytest.fixture(scope="module")
def padded(tmp_path_factory):
    """Images of 4 x 4, of which some rows are black. The label is the bright column."""
    generator, y = np.random.default_rng(0), np.arange(200) % 2
    x = generator.integers(1, 120, (200, 4, 4), np.uint8)
    x[np.arange(200), :, y] += 120
    x[:, 1:] *= generator.random((200, 3, 1)) < 0.5
    np.savez(path := tmp_path_factory.mktemp("padded") / "padded.npz", x=x[..., None], y=y)
    return load(path)


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(preflight, "check", lambda *_: None)


def trained(body, dataset, out, **settings):
    def mine(task):
        inputs, x = task.inputs()
        return keras.Model(inputs, task.classify(layers.Flatten()(body(layers.Reshape((4, 4))(x)))))

    builder = Builder("mine", mine, ("images",), ("classify",), Tuning())
    return train_run(builder, {}, dataset, Settings(**{"epochs": 2, **settings}), out)


def file_answers(model, run, folder):
    lowering.save(lowering.lower(model), folder / "saved", "probabilities")
    (folder / "a.tflite").write_bytes(worker.convert(folder / "saved", "float32", run, Request()))
    return Model(folder / "a.tflite").predict(run.samples("val"))


class Unregistered(keras.Layer):
    def call(self, x):
        return x + 1


@serializable
class Forgetful(keras.Layer):
    def __init__(self, gain=1, **options):
        super().__init__(**options)
        self.gain = gain

    def call(self, x):
        return self.gain * x

    def get_config(self):
        return {"name": self.name}


@serializable
class Bessel(keras.Layer):
    def call(self, x):
        return tf.math.bessel_i0e(x)


@serializable
class Noisy(keras.Layer):
    def call(self, x, training=False):
        return x + keras.random.normal(ops.shape(x), stddev=0.1) if training else x


@serializable
def doubled(x):
    return 2 * x


def registered_late(x):
    @serializable
    class Late(keras.Layer):
        def call(self, x):
            return x

    return Late()(x)


REFUSED = {
    r"shift \(Lambda\) holds a Python lambda": lambda x: keras.Sequential(
        [layers.Lambda(lambda t: t - 1, name="shift")]
    )(x),
    "needs Unregistered, which is not registered": lambda x: keras.Sequential([Unregistered()])(x),
    "Late exists only while the builder runs": registered_late,
    r"\(Dense\) holds a Python lambda": lambda x: layers.Dense(2, lambda t: t * t)(x),
    r"\(GRU\) is stateful": lambda x: layers.GRU(2, stateful=True)(keras.ops.reshape(x, (8, -1, 4))),
    r"\(Dropout\) draws random numbers": lambda x: layers.Dropout(0.5)(x, training=True),
    r"\(BatchNormalization\) .* updates its state": lambda x: layers.BatchNormalization()(x, training=True),
    "answers differently once saved": lambda x: Forgetful(3)(x),
    "answers differently.*random numbers": lambda x: layers.GRU(4, dropout=0.5)(x, training=True),
    "not built into LiteRT.*: BesselI0e": lambda x: Bessel()(x),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_exported_is_refused_before_training(cause, padded, tmp_path, monkeypatch):
    monkeypatch.delattr(fit.Trainer, "fit")
    with pytest.raises(InputError, match=cause):
        trained(REFUSED[cause], padded, tmp_path)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_global_switch_does_not_turn_safe_mode_off(padded, tmp_path):
    from keras.src.saving.serialization_lib import SafeModeScope

    with SafeModeScope(False), pytest.raises(InputError, match="safe mode"):
        trained(lambda x: layers.Lambda(lambda t: -t)(x), padded, tmp_path)


def embedded(x):
    return layers.Embedding(16, 3, mask_zero=True)(ops.cast(ops.max(x, axis=2) * 15.9, "int32"))


def shared_lstm(x):
    lstm = layers.LSTM(3)
    return lstm(x) + lstm(layers.Masking()(x)) + lstm(layers.Lambda(doubled)(x))


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(lambda x: layers.LSTM(3, dropout=0.1)(layers.Masking()(x)), id="lstm"),
        slow(lambda x: layers.Bidirectional(layers.GRU(3, return_sequences=True))(embedded(x)), id="bidirectional"),
        slow(lambda x: layers.GlobalAveragePooling1D()(embedded(x)), id="pooling"),
        slow(lambda x: keras.Sequential([layers.Masking(), layers.LSTM(3)])(x), id="nested"),
        slow(lambda x: layers.LSTM(3)(x, mask=ops.max(x, axis=2) > 0), id="explicit"),
        slow(shared_lstm),
    ],
)
def test_masks_reach_the_file(body, padded, tmp_path, capsys):
    run = trained(body, padded, tmp_path / "run")
    gives_sequences = any(layer.type == "Bidirectional" for layer in run.record.layers)
    assert ("Keras does not pass that on" in capsys.readouterr().err) == gives_sequences
    np.testing.assert_allclose(file_answers(run.model(), run, tmp_path), run.outputs("val"), atol=1e-5)
    assert body is shared_lstm or not Request().runtime.refusal(run.record.layers, "float16")


@pytest.mark.parametrize(
    "options", [{"qat": True}, slow({"prune": 0.5}), slow({"prune": 0.3, "weight_clusters": 4, "qat": True})]
)
def test_constraints_and_masks_survive_compression(options, padded, tmp_path, unchecked):
    def body(x):
        x = layers.Dense(8, "relu")(layers.Masking()(x))
        x = layers.Dense(8, kernel_constraint="non_neg", name="kept")(x)
        x = layers.BatchNormalization()(x)
        return layers.LSTM(8)(x) if "prune" in options else layers.GlobalAveragePooling1D()(x)

    run, events = trained(body, padded, tmp_path / "run"), []
    model = stages.compress(run, Request(epochs=1, **options), lambda **event: events.append(event))
    assert model.get_layer("kept").kernel.numpy().min() == 0
    assert "kept (Dense with a constraint)" in str(events)
    x = run.samples("val").arrays["x"].astype("float32")
    gaps_last = np.take_along_axis(x, np.argsort(~x.any((2, 3)), 1, kind="stable")[..., None, None], 1)
    assert not np.array_equal(x, gaps_last)
    np.testing.assert_allclose(model(x), model(gaps_last), atol=1e-5)


@pytest.mark.parametrize(("momentum", "recipe"), [(0.999, "constant"), slow(0.9, "tuned"), slow(0.0, "plateau")])
def test_batch_norm_has_the_statistics_of_the_training_samples(momentum, recipe, padded, tmp_path, capsys):
    def body(x):
        inner = [layers.Dense(4), layers.BatchNormalization(momentum=momentum), layers.Dense(4, "relu")]
        x = keras.Sequential([*inner, layers.BatchNormalization(momentum=momentum)], name="inner")(x)
        x = layers.BatchNormalization(trainable=False, name="frozen")(x)
        return layers.Dropout(0.1, name="late")(layers.BatchNormalization(name="held")(x, training=False))

    run = trained(body, padded, tmp_path, recipe=recipe, lr=0.03, batch_size=16)
    assert "from held to the layers after it, so late will" in capsys.readouterr().err
    model, x = run.model(), padded.samples.arrays["x"][padded.splits["train"]].reshape(-1, 4, 4) / 255
    for layer in model.get_layer("inner").layers:
        if isinstance(layer, layers.BatchNormalization):
            np.testing.assert_allclose(layer.moving_mean, np.mean(x, (0, 1)), atol=1e-4)
            np.testing.assert_allclose(layer.moving_variance, np.var(x, (0, 1)), atol=1e-4)
        x = np.array(layer(x))
    for name in ("frozen", "held"):
        assert np.all(model.get_layer(name).moving_variance == 1) and not np.any(model.get_layer(name).moving_mean)
    kept = run.training.history[run.training.kept_epoch - 1]
    assert kept.val_score == run.result["val_accuracy"] > 0.9


def test_a_run_with_measured_statistics_and_unseeded_noise_resumes_exactly(padded, tmp_path, monkeypatch, unchecked):
    def body(x):
        return layers.BatchNormalization()(layers.Dropout(0.2)(Noisy()(x)))

    def save_then_stop(*arguments, save=checkpoint.save):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "CHECKPOINT_GAP", 0)
        patch.setattr(checkpoint, "save", save_then_stop)
        trained(body, padded, tmp_path / "stopped")
    stopped, unbroken = (trained(body, padded, tmp_path / name) for name in ("stopped", "unbroken"))
    np.testing.assert_array_equal(stopped.outputs("val"), unbroken.outputs("val"))


def test_a_built_in_tuned_run_pays_for_no_check_and_leaves_its_host_alone(tmp_path, monkeypatch):
    from tensorflow.python.framework import config

    def draws():
        return random.random(), np.random.random(), float(tf.random.uniform(())), float(keras.random.uniform(()))

    def flags():
        return config.is_op_determinism_enabled(), config.tensor_float_32_execution_enabled(), dict(os.environ)

    monkeypatch.delattr(preflight, "check")
    monkeypatch.delattr(batch_norm.Statistics, "_moments")
    monkeypatch.setattr(backend, "_own_process", False)
    monkeypatch.delattr(backend, "ctypes")
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    config.disable_op_determinism()
    config.enable_tensor_float_32_execution(True)
    keras.utils.set_random_seed(7)
    expected, before = [draws(), draws()], flags()
    keras.utils.set_random_seed(7)
    first = draws()
    train(
        "mlp",
        from_arrays(np.arange(200.0).reshape(100, 2), np.arange(100) // 50),
        out=tmp_path,
        options={"batch_norm": True},
    )
    assert [first, draws()] == expected and flags() == before

"""Our step leaves a model with the weights that `model.fit` gives it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from catalogue.backend import keras, tf
from catalogue.data.readers.arrays import from_arrays
from catalogue.training import hardware, host
from catalogue.training.recipes import FIXED, Settings
from catalogue.training.sampling import SHORTFALL
from catalogue.training.steps import Stepper
from tests.support import PROJECT

layers, ops = keras.layers, keras.ops
STEPS, BATCH, RATE = 3, 8, 0.01
PLAN = replace(FIXED["constant"], batch_size=BATCH)


class Stateful(keras.Layer):
    """Has a loss that is no scalar, a counter, and a weight that no loss depends on."""

    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "ones", constraint=lambda w: ops.clip(w, 0.99, 1.005))
        self.unused = self.add_weight((2, 2), keras.initializers.Constant(-1), constraint="non_neg")
        self.calls = self.add_weight((), "zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.calls.assign_add(1)
        self.add_loss(0.02 * ops.mean(ops.square(x), axis=0))
        return x * self.gain


def chain(x, *steps):
    for step in steps:
        x = step(x)
    return x


def sequence(x):
    return layers.Reshape((4, 4))(x)


def constraints(x):
    inner = keras.Sequential([layers.Dense(3, kernel_constraint=keras.constraints.MaxNorm(0.3))])
    conv = layers.Conv2D(2, 3, activation="tanh", kernel_constraint="unit_norm", bias_constraint="non_neg")
    norm = layers.BatchNormalization(gamma_constraint=keras.constraints.MaxNorm(0.5))
    return chain(x, conv, norm, layers.Flatten(), inner)


def regularisers(x):
    conv = layers.Conv2D(2, 3, activation="tanh", kernel_regularizer="l1", activity_regularizer="l2")
    norm = layers.BatchNormalization(gamma_regularizer="l2", activity_regularizer=keras.regularizers.L1(0.05))
    return chain(x, conv, norm, layers.Flatten(), Stateful())


def fixed_flags(x):
    base = keras.Sequential([layers.Conv2D(2, 1), layers.BatchNormalization(), layers.Dropout(0.5)])
    x = layers.BatchNormalization()(layers.Dropout(0.3)(x), training=False)
    x = layers.BatchNormalization()(layers.Dropout(0.3)(base(x, training=False), training=True), training=True)
    return layers.Dropout(0.3)(x)


def frozen_and_shared(x):
    base = keras.Sequential([layers.Conv2D(2, 1, kernel_regularizer="l2"), layers.BatchNormalization()])
    conv, norm = layers.Conv2D(2, 1, activation="tanh"), layers.BatchNormalization()
    x = base(x)
    base.trainable = False
    return chain(x, conv, norm, conv, norm)


def masked_pooling(x):
    x = layers.BatchNormalization()(layers.Masking()(layers.Reshape((4, 1, 4))(x)))
    return chain(x, sequence, layers.Masking(), layers.Dense(3, "tanh"), layers.GlobalAveragePooling1D())


def masked_lstm(x):
    return chain(x, sequence, layers.Masking(), layers.LSTM(2, recurrent_constraint="non_neg"))


def masked_embedding(x):
    tokens = ops.cast(ops.max(sequence(x), axis=2) * 4, "int32")
    return layers.Bidirectional(layers.GRU(2, dropout=0.2))(layers.Embedding(5, 3, mask_zero=True)(tokens))


def renormalised(x):
    spectral = layers.SpectralNormalization(layers.Conv2D(2, 3, activation="tanh"))
    return chain(x, spectral, layers.BatchNormalization(renorm=True))


def build(body):
    keras.utils.set_random_seed(0)
    inputs = keras.Input((4, 4, 1))
    x = layers.Dense(3)(layers.Flatten()(body(inputs)))
    return keras.Model(inputs, layers.Softmax(dtype="float32")(x))


def data():
    random = np.random.default_rng(0)
    x = random.random((STEPS * BATCH, 4, 4, 1), np.float32) * (random.random((STEPS * BATCH, 4, 1, 1)) < 0.7)
    return x, random.permutation(np.arange(len(x), dtype=np.int32) % 3)


def our_steps(body, plan=PLAN, class_weights=(1, 1, 1), **settings):
    """The model after the steps, and their figures."""
    x, y = data()
    dataset = from_arrays(np.random.default_rng(0).random((60, 2)), np.arange(60) % 3)
    dataset.objective.class_weights = np.float32(class_weights)
    with host.preserved():
        devices = hardware.set_up(Settings(**{"mixed_precision": False, **settings}))
        with devices.strategy.scope(), hardware.precision(devices.precision):
            model = build(body)
        batches = tf.data.Dataset.from_tensor_slices(({"x": x}, y)).batch(BATCH)
        if devices.strategy.num_replicas_in_sync > 1:
            batches = devices.strategy.experimental_distribute_dataset(batches)
        return model, Stepper(model, dataset, plan, devices).run(iter(batches), [RATE] * STEPS)


class DenseAdam(keras.optimizers.Adam):
    """On TensorFlow, Keras squares an embedding's gradient before it has summed over a token's occurrences."""

    def update_step(self, gradient, *others):
        super().update_step(tf.convert_to_tensor(gradient), *others)


def assert_trains_like_keras(body, class_weights=(1, 1, 1), **settings):
    ours, theirs = our_steps(body, class_weights=class_weights, **settings)[0], build(body)
    theirs.compile(DenseAdam(RATE), "sparse_categorical_crossentropy", run_eagerly=True)
    theirs.fit(*data(), BATCH, shuffle=False, verbose=0, class_weight=dict(enumerate(class_weights)))
    for one, other in zip(ours.weights, theirs.weights, strict=True):
        np.testing.assert_allclose(one.numpy(), other.numpy(), atol=1e-4, err_msg=one.path)


@pytest.mark.filterwarnings("ignore:Gradients do not exist", "ignore:.*does not support masking")
@pytest.mark.parametrize(
    "body",
    [constraints, regularisers, fixed_flags, frozen_and_shared, masked_pooling]
    + [pytest.param(one, marks=pytest.mark.slow) for one in (masked_lstm, masked_embedding, renormalised)],
)
def test_steps_agree_with_fit(body):
    assert_trains_like_keras(body, class_weights=(0.5, 1, 3))


@pytest.mark.parametrize("mixed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_muon_and_decay_keep_constraints_and_leave_frozen_weights(mixed):
    def body(x):
        frozen = layers.Conv2D(2, 1, name="frozen", trainable=False)
        return chain(x, frozen, layers.Conv2D(4, 3, kernel_constraint="non_neg", name="kept"))

    model, first = our_steps(body, replace(PLAN, muon=True, weight_decay=1), mixed_precision=mixed)[0], build(body)
    kernel = model.get_layer("kept").kernel.numpy()
    assert kernel.min() == 0 and not np.allclose(kernel, first.get_layer("kept").kernel.numpy().clip(0))
    np.testing.assert_array_equal(model.get_layer("frozen").kernel, first.get_layer("frozen").kernel)


def test_a_rare_class_is_boosted_in_the_loss_but_not_in_its_chance_to_be_taken():
    plain, weighted = (our_steps(sequence, class_weights=weights)[1][0] for weights in ((1, 1, 1), (1, 5, 25)))
    np.testing.assert_array_equal(weighted[:, SHORTFALL], plain[:, SHORTFALL])
    assert weighted.sum() > 2 * plain.sum()


def for_two_devices(x):
    dense = layers.Dense(4, "tanh", kernel_constraint="non_neg", kernel_regularizer="l2", activity_regularizer="l1")
    return chain(x, layers.Flatten(), dense, Stateful())


@pytest.mark.slow
def test_two_devices_agree_with_fit():
    script = (
        "import tensorflow as tf, tests.catalogue.training.test_keras_parity as parity\n"
        "cpu = tf.config.list_physical_devices('CPU')[0]\n"
        "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)\n"
        "parity.assert_trains_like_keras(parity.for_two_devices, devices=2)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PROJECT)

"""Files as users convert them: with a free batch size, and with float or uint8 at the ends."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from catalogue.backend import keras, tf
from catalogue.runtime.model import Model
from catalogue.runtime.samples import Rows
from export.targets import TARGETS

layers = keras.layers


def temporal(x):
    x = layers.Conv1D(8, 3, padding="causal", activation="relu")(x)
    x = layers.Conv1D(8, 3, padding="causal", dilation_rate=3)(x)
    return layers.Dense(4)(layers.LayerNormalization()(layers.UpSampling1D()(x)))


def pictorial(x):
    x = layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="hard_swish")(x)
    gate = layers.Dense(8, "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    return layers.Conv2DTranspose(2, 3, 2, "same")(layers.UpSampling2D()(x * gate))


@pytest.mark.parametrize(
    ("network", "shape", "ends"),
    [
        (temporal, (11, 3), None),
        (pictorial, (7, 6, 3), tf.uint8),
        pytest.param(temporal, (11, 3), tf.float32, marks=pytest.mark.slow),
        pytest.param(pictorial, (7, 6, 3), None, marks=pytest.mark.slow),
    ],
)
def test_it_answers_as_litert_does(network, shape, ends, tmp_path):
    """`ends` is the type of an int8 file's input and output."""
    keras.utils.set_random_seed(0)
    inputs, x = keras.Input(shape), np.random.default_rng(0).normal(size=(20, *shape)).astype(np.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(inputs, layers.Flatten()(network(inputs))))
    if ends:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([one[None]] for one in x)
        converter.inference_input_type = converter.inference_output_type = ends
    (path := tmp_path / "own.tflite").write_bytes(converter.convert())
    expected = Model(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF).predict(Rows(x=x))
    (outputs,) = TARGETS["c"].run(path, Rows(x=x)).outputs
    assert np.abs(outputs - expected).max() < np.ptp(expected) * (0.03 if ends else 1e-5)

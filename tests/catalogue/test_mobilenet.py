import numpy as np
import pytest
from safetensors.numpy import save_file

import catalogue
from catalogue import Task
from catalogue.backend import keras
from catalogue.runtime.errors import InputError

TASK = Task("images", (32, 32, 3), 4)


def test_weights_load_from_a_file_in_pytorch_layout(tmp_path):
    builder = catalogue.get("mobilenet_v2")
    source, tensors = builder.build(TASK, weights="none"), {}
    for layer in source.layers:
        key, values = layer.name.replace("-", "."), layer.get_weights()
        if isinstance(layer, keras.layers.BatchNormalization):
            tensors |= {
                f"{key}.{n}": v for n, v in zip(("weight", "bias", "running_mean", "running_var"), values, strict=True)
            }
        elif "conv" in key and values:
            order = "hwod->odhw" if key.endswith("conv_dw") else "hwio->oihw"
            tensors[f"{key}.weight"] = np.ascontiguousarray(np.einsum(order, values[0]))
    assert tensors["blocks.1.0.conv_pwl.weight"].shape == (24, 96, 1, 1)
    save_file(tensors, tmp_path / "model.safetensors")

    model = builder.build(TASK, weights=str(tmp_path / "model.safetensors"))
    for ours, theirs in zip(model.get_weights(), source.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert not model.get_layer("conv_stem").trainable
    assert model.get_layer("conv_head").trainable


def test_a_wrong_weights_file_is_named(tmp_path):
    (tmp_path / "other.safetensors").write_bytes(b"not tensors")
    with pytest.raises(InputError, match="other.safetensors"):
        catalogue.get("mobilenet_v2").build(TASK, weights=str(tmp_path / "other.safetensors"))

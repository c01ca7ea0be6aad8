"""MobileNetV2 (Sandler et al., 2018), with the ImageNet weights that timm trained."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from catalogue.backend import keras
from catalogue.files import offline
from catalogue.models.blocks import MOMENTUM, drop, scaled
from catalogue.registry import register
from catalogue.runtime.errors import InputError, WorkError, reading
from catalogue.task import Task
from catalogue.training.recipes import Tuning

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# expansion, channels, blocks, first stride
STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))


@register(tuned=Tuning(epochs=2, min_steps=170, batch_size=32, lr=0.002, weight_decay=0.01, augment=1.5))
def mobilenet_v2(
    task: Task,
    width: float = 1.0,
    weights: str = "imagenet",
    frozen_stages: int = 6,
    min_side: int = 0,
    dropout: float = 0.2,
) -> keras.Model:
    """MobileNetV2 from ImageNet weights, for a few hundred photos.

    `weights` is imagenet, a safetensors file of the same layout, or none, which other widths need. Of the
    seven stages, the first `frozen_stages` keep their weights. The features work best on large images,
    so the graph enlarges them to `min_side`: by default to twice their side, from 64 to 160.
    """
    if task.shape[2] not in (1, 3) or (width != 1 and weights != "none"):
        raise InputError("mobilenet_v2 takes gray or RGB images, and at another width needs --set weights=none.")
    layers = keras.layers
    inputs = x = keras.Input(task.shape, name="x")
    side = min(task.shape[:2])
    min_side = min_side or max(64, min(2 * side, 160))
    if side < min_side:
        x = layers.Resizing(*(round(size * min_side / side) for size in task.shape[:2]), name="enlarge")(x)
    if task.shape[2] == 1:
        x = layers.Concatenate(name="rgb")([x, x, x])
    offsets = [-mean / deviation for mean, deviation in zip(MEAN, DEVIATION, strict=True)]
    x = layers.Rescaling([1 / (255 * deviation) for deviation in DEVIATION], offsets, name="scale")(x)
    x = layers.GlobalAveragePooling2D(name="average")(backbone(x, width))
    model = keras.Model(inputs, task.head(drop(x, dropout, "average"), kernel_initializer="zeros"))
    if weights != "none":
        load_weights(model, weights_file() if weights == "imagenet" else Path(weights))
        early = ("conv_stem", *(f"blocks-{stage}-" for stage in range(frozen_stages)))
        for layer in model.layers:  # small batches of a few photos would spoil batch norm's statistics
            layer.trainable = not (layer.name.startswith(early) or isinstance(layer, layers.BatchNormalization))
    return model


def backbone(x: Any, width: float) -> Any:
    """Layers are named after timm's, with dashes for dots."""
    x = _unit(x, scaled(32, width), 3, 2, "conv_stem", "bn1")
    for stage, (expansion, channels, blocks, stride) in enumerate(STAGES):
        for block in range(blocks):
            name, step, y = f"blocks-{stage}-{block}-", stride if block == 0 else 1, x
            norms = (f"{name}bn{number}" for number in (1, 2, 3))
            if expansion > 1:
                y = _unit(y, x.shape[-1] * expansion, 1, 1, f"{name}conv_pw", next(norms))
            y = _unit(y, None, 3, step, f"{name}conv_dw", next(norms))
            projection = f"{name}conv_pwl" if expansion > 1 else f"{name}conv_pw"
            y = _unit(y, scaled(channels, width), 1, 1, projection, next(norms), relu=False)
            x = keras.layers.Add(name=f"{name}skip")([x, y]) if block else y
    return _unit(x, scaled(1280, max(width, 1)), 1, 1, "conv_head", "bn2")


def _unit(x: Any, filters: int | None, kernel: int, stride: int, name: str, norm: str, relu: bool = True) -> Any:
    """A convolution (depthwise without `filters`), batch norm and ReLU6."""
    layers = keras.layers
    if stride > 1:  # PyTorch pads both sides, where "same" pads one
        x = layers.ZeroPadding2D(1, name=f"{name}_pad")(x)
    options = {"strides": stride, "padding": "valid" if stride > 1 else "same", "use_bias": False, "name": name}
    x = (layers.Conv2D(filters, kernel, **options) if filters else layers.DepthwiseConv2D(kernel, **options))(x)
    x = layers.BatchNormalization(momentum=MOMENTUM, epsilon=1e-5, name=norm)(x)
    return layers.ReLU(6.0, name=f"{name}_relu")(x) if relu else x


def weights_file() -> Path:
    """The cached download."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, "model.safetensors")
    try:
        return Path(
            cached
            if isinstance(cached, str)
            else hf_hub_download(REPOSITORY, "model.safetensors", local_files_only=offline())
        )
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = "CATALOGUE_OFFLINE forbids downloads" if offline() else type(error).__name__
        raise WorkError(
            f"Can't fetch the ImageNet weights ({cause}). Download model.safetensors of {REPOSITORY} "
            "from Hugging Face, and give its path with --set weights=FILE."
        ) from error


def load_weights(model: keras.Model, path: Path) -> None:
    from safetensors.numpy import load_file

    with reading(path, f"It must be the model.safetensors of {REPOSITORY}, or have its layout."):
        tensors = load_file(path)
        for layer in model.layers:
            key = layer.name.replace("-", ".")
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.set_weights([tensors[f"{key}.{n}"] for n in ("weight", "bias", "running_mean", "running_var")])
            elif isinstance(layer, keras.layers.DepthwiseConv2D):
                layer.set_weights([tensors[f"{key}.weight"].transpose(2, 3, 0, 1)])
            elif isinstance(layer, keras.layers.Conv2D):
                layer.set_weights([tensors[f"{key}.weight"].transpose(2, 3, 1, 0)])

"""What a user may tell of their own model. Light to import, for --help."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from catalogue.runtime.errors import InputError

KERAS, TFLITE = ".keras", ".tflite"
OTHER_FORMATS = (".h5", ".hdf5", ".pb", ".onnx", ".pt", ".pth", ".pkl", ".joblib", ".ckpt", ".safetensors")
CHOICES = {
    "layout": ("channels-last", "channels-first"),
    "channel_order": ("rgb", "bgr"),
    "resize": ("smooth", "bilinear", "nearest", "bicubic"),
}
Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@dataclass(frozen=True)
class ModelOptions:
    """How your own model is fed and read. What you leave out is found on the data.

    Args:
        input_range: LOW,HIGH: what pixels 0 and 255 become, or else each column's least and largest value.
        input_mean: What is then taken from the input: one number, or A,B,C for each channel or column.
        input_std: What it is then divided by. For values as they are stored, give 1.
        layout: Where the input has its channels.
        channel_order: The order of an image's colours.
        resize: How photos were resized: smooth (antialiased), bilinear (as by TensorFlow), nearest or bicubic.
        classes: A,B,C: the class of each output (default: from a labels file beside the model, or found).
        outputs: What the model gives: probabilities or logits; for regression, values or standardised.
        output_mean: For regression, what was taken from each target in training.
        output_std: What each was then divided by.
    """

    input_range: Numbers = None
    input_mean: Numbers = None
    input_std: Numbers = None
    layout: Literal["channels-last", "channels-first"] | None = None
    channel_order: Literal["rgb", "bgr"] | None = None
    resize: Literal["smooth", "bilinear", "nearest", "bicubic"] | None = None
    classes: str | None = None
    outputs: str | None = None
    output_mean: Numbers = None
    output_std: Numbers = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "classes" and isinstance(value, list | tuple):  # from Python, where a name may hold a comma
                object.__setattr__(self, name, "\n".join(map(str, value)))
            elif value is not None and not isinstance(value, str):
                object.__setattr__(self, name, ",".join(map(str, value if hasattr(value, "__len__") else [value])))
            elif value and value not in CHOICES.get(name, [value]):
                raise InputError(f"{_flag(name)} takes {' or '.join(CHOICES[name])}, not {value!r}.")
        ends = self.numbers("input_range")
        if ends and not (len(ends) == 2 and ends[0] < ends[1]):
            raise InputError(f"--input-range takes LOW,HIGH, such as 0,1, not {self.input_range!r}.")
        for side in ("input", "output"):
            self.numbers(f"{side}_mean")
            if min([1, *self.numbers(f"{side}_std")]) <= 0:
                raise InputError(f"--{side}-std must be above 0.")
        if len(set(self.names) - {""}) < len(self.names):
            raise InputError("Each of --classes needs a name of its own.")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> ModelOptions:
        """Removes its fields from these keyword arguments."""
        return cls(**{one.name: options.pop(one.name) for one in fields(cls) if one.name in options})

    def numbers(self, name: str) -> list[float]:
        text = getattr(self, name)
        try:
            values = [] if text is None else [float(word) for word in text.split(",")]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise InputError(f"{_flag(name)} takes numbers with commas between them, not {text!r}.")
        return values

    @property
    def names(self) -> list[str]:
        text = self.classes or ""
        return [name.strip() for name in text.split("\n" if "\n" in text else ",")] if text else []

    @property
    def scales(self) -> bool:
        return bool(self.input_range or self.input_mean or self.input_std)

    def refuse(self, why: str) -> None:
        """For a call that has no use for these options."""
        for name, value in vars(self).items():
            if value is not None:
                raise InputError(f"{_flag(name)} is for a .keras or .tflite file of your own, but {why}.")


NOTHING_STATED = ModelOptions()
ModelFlags = Annotated[ModelOptions, Parameter(name="*", group="Your own model")]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_model_file(path: Path | str) -> bool:
    """Whether this names a model, not a run or a builder. One that is missing or can't be read is refused."""
    path = Path(path)
    if path.suffix.lower() in OTHER_FORMATS or (path / "saved_model.pb").is_file():
        raise InputError(
            f"{path} is in a format that is not read: only .keras and .tflite files can be loaded without running "
            'what they hold. Load it where it was trained, and call model.save("NAME.keras") with Keras 3, or '
            "convert it to .tflite."
        )
    if path.suffix.lower() not in (KERAS, TFLITE) or (path / "run.json").exists():
        return False
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    return True


def is_keras(path: Path) -> bool:
    return path.suffix.lower() == KERAS

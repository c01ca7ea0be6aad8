"""What an export is asked for."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal, get_args

from catalogue.runtime.errors import InputError, suggest
from export.firmware.names import DEFAULT_NAME, check_name
from export.targets import DEFAULT, TARGETS, Target

Precision = Literal["float32", "float16", "dynamic", "int8", "int16x8"]
PRECISIONS: tuple[str, ...] = get_args(Precision)
INTEGER = ("int8", "int16x8")
MAX_CLUSTERS = 128


@dataclass(frozen=True)
class Request:
    """Options of an export.

    Args:
        precision: A precision to export; may be repeated (default: all that the model supports).
        target: The runtime that will run the files: litert, micro for TFLite Micro, or c for plain C without one.
        name: What the firmware's files and functions start with, so that several models link into one program.
        tolerance: Reject a file that loses more than this on validation data: points of accuracy, or percent of error.
        with_samples: Put the test samples in the bundle, so that it can measure accuracy on a board.
        qat: Fine-tune with int8 rounding in the loop, to win back what plain int8 loses.
        prune: Fine-tune while setting this fraction of the larger kernels' weights to zero.
        weight_clusters: Fine-tune while limiting each larger kernel to this many distinct values.
        epochs: Passes over the training data for each kind of fine-tuning (default: scaled to the run's).
    """

    precision: tuple[Precision, ...] = ()
    target: str = DEFAULT
    tolerance: float = 1.0
    with_samples: bool = False
    qat: bool = False
    prune: float | None = None
    weight_clusters: int | None = None
    epochs: int | None = None
    name: str = DEFAULT_NAME

    def __post_init__(self) -> None:
        for value, known in [(self.target, TARGETS.names), *((one, PRECISIONS) for one in self.precision)]:
            if value not in known:
                raise InputError(f"Unknown precision or target {value!r}. {suggest(value, known)}")
        if not 0 <= self.tolerance <= 100:
            raise InputError("--tolerance is in points of accuracy or percent of error, from 0 to 100.")
        check_name(self.name)
        if self.name != DEFAULT_NAME and not self.runtime.has_firmware:
            targets = " or ".join(one.name for one in TARGETS if one.has_firmware)
            raise InputError(f"--name is the model's name in firmware. Add --target {targets}, or leave it out.")
        self._check_compression()

    def _check_compression(self) -> None:
        if self.prune is not None and not 0 < self.prune < 1:
            raise InputError(f"--prune takes a fraction between 0 and 1, such as 0.8, not {self.prune:g}.")
        fewest = 3 if self.prune else 2  # zero takes one
        if self.weight_clusters is not None and not fewest <= self.weight_clusters <= MAX_CLUSTERS:
            raise InputError(f"--weight-clusters must be from {fewest} to {MAX_CLUSTERS}, not {self.weight_clusters}.")
        if self.epochs is not None and not (self.compresses and self.epochs >= 1):
            raise InputError("--epochs takes 1 or more, and goes with --qat, --prune or --weight-clusters.")
        if self.compresses and set(self.precision) - {"int8"}:
            raise InputError("--qat, --prune and --weight-clusters make int8 files only. Leave out --precision.")

    @property
    def runtime(self) -> Target:
        return TARGETS[self.target]

    @property
    def compresses(self) -> bool:
        return bool(self.qat or self.prune or self.weight_clusters)

    @property
    def block_sparse(self) -> bool:
        return bool(self.prune) and self.runtime.sparse_kernels

    @property
    def precisions(self) -> list[str]:
        if self.compresses:
            return ["int8"]
        return [one for one in PRECISIONS if one in self.precision or not self.precision]

    def advised(self, precision: str, reason: str, trained_here: bool = True) -> str:
        """The reason for a rejection, and what to try if it is a worse score in int8."""
        if precision != "int8" or not reason.startswith("it loses"):
            return reason
        if not trained_here:
            return f"{reason} Try int16x8, or a higher --tolerance."
        if self.prune or self.weight_clusters:
            return f"{reason} Try less compression, more --epochs or a higher --tolerance."
        remedy = "more --epochs" if self.qat else "--qat, which fine-tunes for int8"
        return f"{reason} Try {remedy}; or int16x8, or a higher --tolerance."

    @property
    def folder_name(self) -> str:
        """Each request has a bundle of its own, so that none replaces another."""
        parts = ["bundle", *(self.precisions if self.precision else [])]
        for option in fields(self)[1:]:
            value, name = getattr(self, option.name), option.name.replace("_", "-")
            if value == option.default:
                continue
            if isinstance(value, str):
                parts.append(value if name == "target" else f"{name}-{value}")
            else:
                parts.append(name if value is True else f"{name}{value:g}")
        return "-".join(parts)

    def differs_only_in_precisions(self, folder_name: str) -> bool:
        words = [word for word in folder_name.split("-") if word not in PRECISIONS]
        return "-".join(words) == replace(self, precision=()).folder_name

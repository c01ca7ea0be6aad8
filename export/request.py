"""What an export is asked for."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Literal, get_args

from catalogue.runtime.errors import InputError, suggest

Precision = Literal["float32", "float16", "dynamic", "int8", "int16x8"]
Target = Literal["litert", "micro"]
PRECISIONS: tuple[str, ...] = get_args(Precision)


@dataclass(frozen=True)
class Request:
    """Options of an export.

    Args:
        precision: A precision to export; may be repeated (default: all that the model supports).
        target: The runtime that will run the files: LiteRT, or TFLite Micro.
        tolerance: Reject a file that loses more validation accuracy than this, in points, and over two samples.
        with_samples: Put the test samples in the bundle, so that it can measure accuracy on a board.
    """

    precision: tuple[Precision, ...] = ()
    target: Target = "litert"
    tolerance: float = 1.0
    with_samples: bool = False

    def __post_init__(self) -> None:
        for value, known in [(self.target, get_args(Target)), *((one, PRECISIONS) for one in self.precision)]:
            if value not in known:
                raise InputError(f"Unknown precision or target {value!r}. {suggest(value, known)}")
        if not 0 <= self.tolerance <= 100:
            raise InputError("--tolerance is in points of accuracy, from 0 to 100.")

    @property
    def precisions(self) -> list[str]:
        return [one for one in PRECISIONS if one in self.precision or not self.precision]

    @property
    def folder_name(self) -> str:
        """Each request has a bundle of its own, so that none replaces another."""
        parts = ["bundle", *(self.precisions if self.precision else [])]
        for option in fields(self)[1:]:
            value, name = getattr(self, option.name), option.name.replace("_", "-")
            if value != option.default:
                parts.append(value if isinstance(value, str) else name if value is True else f"{name}{value:g}")
        return "-".join(parts)

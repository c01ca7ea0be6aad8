"""The builders and settings to compare."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from catalogue import registry
from catalogue.runtime.errors import InputError, suggest
from catalogue.runtime.records import Json
from catalogue.training.recipes import Settings

SETTINGS = {
    "lr": float,
    "batch_size": int,
    "epochs": int,
    "augment": float,
    "clipnorm": float,
    "skip_below": float,
    "recipe": str,
}
MAX_CANDIDATES = 200


@dataclass(frozen=True)
class Candidate:
    model: str
    varied: Mapping[str, Any] = field(default_factory=dict)  # builder options and training settings
    left_out: Mapping[str, str] = field(default_factory=dict)  # precisions that are not worth exporting, and why

    @property
    def name(self) -> str:
        def show(value: Any) -> str:
            return (
                "x".join(map(str, value))
                if isinstance(value, tuple)
                else f"{value:g}"
                if type(value) is float
                else value
            )

        return " ".join([self.model, *(f"{name}={show(value)}" for name, value in self.varied.items())])

    @property
    def identity(self) -> Json:
        """The fields that name its rows."""
        return json.loads(json.dumps({"name": self.name, "model": self.model, "varied": self.varied}))

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self.varied.items() if name not in SETTINGS}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.varied.items() if name in SETTINGS}

    @property
    def width(self) -> float | None:
        """The builder's width, where it has one and pretrained weights don't fix it."""
        return None if self.pretrained else registry.get(self.model).options(self.options).get("width")

    @property
    def pretrained(self) -> bool:
        return registry.get(self.model).options(self.options).get("weights", "none") != "none"

    def with_width(self, width: float) -> Candidate:
        return replace(self, varied={**self.varied, "width": width})


def expand(models: Sequence[str], vary: Mapping[str, Sequence[Any]]) -> list[Candidate]:
    """Each model with every combination of the varied values that apply to it."""
    builders = [registry.get(model) for model in dict.fromkeys(models)]
    known = [*SETTINGS, *dict.fromkeys(name for builder in builders for name in builder.defaults)]
    for name, values in vary.items():
        if name not in known or not values:
            raise InputError(f"--vary takes NAME=A,B,C, and none of these models has {name!r}. {suggest(name, known)}")
    candidates: dict[str, Candidate] = {}
    for builder in builders:
        names = [name for name in vary if name in SETTINGS or name in builder.defaults]
        for values in itertools.product(*(vary[name] for name in names)):
            varied = {name: _typed(builder, name, value) for name, value in zip(names, values, strict=True)}
            candidate = Candidate(builder.name, varied)
            Settings(**candidate.settings)  # checks their ranges
            candidates[candidate.name] = candidate
            if len(candidates) > MAX_CANDIDATES:
                raise InputError(f"That makes over {MAX_CANDIDATES} candidates. Vary fewer values at a time.")
    return list(candidates.values())


def _typed(builder: registry.Builder, name: str, value: Any) -> Any:
    if name not in SETTINGS:
        return builder.options({name: value})[name]
    try:
        return SETTINGS[name](value)
    except ValueError:
        raise InputError(f"--vary {name} can't be {value!r}. Give {SETTINGS[name].__name__} values.") from None

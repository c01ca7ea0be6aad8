"""Builders by name. A builder's keyword parameters are its options."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from catalogue.backend import keras
from catalogue.kinds import KINDS
from catalogue.objectives import OBJECTIVES
from catalogue.runtime.errors import InputError, WorkError, suggest
from catalogue.task import Task
from catalogue.training.recipes import OPTIONS, Tuning

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Builder:
    name: str
    function: Callable[..., Any]
    takes: tuple[str, ...]
    tasks: tuple[str, ...]
    tuned: Tuning | Mapping[str, Tuning]

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def built_in(self) -> bool:
        return self.function.__module__.startswith("catalogue.")

    @property
    def defaults(self) -> dict[str, Any]:
        return {
            option.name: option.default for option in list(inspect.signature(self.function).parameters.values())[1:]
        }

    def tuning(self, task: Task) -> Tuning:
        if not isinstance(self.tuned, Tuning) and task.objective in self.tuned:
            return self.tuned[task.objective]
        tuning = self.tuned if isinstance(self.tuned, Tuning) else self.tuned.get(task.kind, Tuning())
        return OBJECTIVES[task.objective].adapt(tuning)

    def options(self, given: Mapping[str, Any], recipe: str = "tuned") -> dict[str, Any]:
        """Every option's value. Text, as from --set, is converted to the type of the default."""
        options = {name: OPTIONS.get(recipe, {}).get(name, value) for name, value in self.defaults.items()}
        for name, value in given.items():
            if name not in options:
                raise InputError(f"{self.name} has no option {name!r}. {suggest(name, options)}")
            try:
                options[name] = _convert(value, options[name])
            except (ValueError, KeyError):
                raise InputError(f"Option {name} takes a value like {options[name]!r}, not {value!r}.") from None
        return options

    def build(self, task: Task, **options: Any) -> keras.Model:
        try:
            model = self.function(task, **options)
        except WorkError:
            raise
        except Exception as error:
            raise InputError(f"{self.name} can't be built for shape {task.shape} with {options}: {error}") from error
        if not isinstance(model, keras.Model) or getattr(model, "output_shape", ())[1:] != (task.classes,):
            raise InputError(f"{self.name} must return a functional keras.Model that ends in task.head(...).")
        return model


def _convert(value: Any, default: Any) -> Any:
    if isinstance(default, tuple):
        items = re.findall(r"[^\s,x()\[\]]+", value) if isinstance(value, str) else value
        items = items if isinstance(items, Iterable) else [items]
        return tuple(_convert(item, default[0] if default else 0) for item in items)
    if not isinstance(value, str):
        return value
    if isinstance(default, bool):
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[value.lower()]
    if isinstance(default, int | float):
        number = type(default)(value)
        if not math.isfinite(number):
            raise ValueError(value)
        return number
    return value


_builders: dict[str, Builder] = {}


def register(
    *, takes: Sequence[str] = ("images",), tasks: Sequence[str] = (), tuned: Tuning | Mapping[str, Tuning] | None = None
) -> Callable[[Function], Function]:
    """Register `function(task, **options) -> keras.Model` under its own name.

    Args:
        takes: The kinds of data that it fits, such as images or tables.
        tasks: The objectives that it fits (default: all).
        tuned: Its settings under the `tuned` recipe, for all data, or by the name of a kind or an objective.
    """

    def add(function: Function) -> Function:
        _load_own()
        builder = Builder(
            function.__name__, function, tuple(takes), tuple(tasks or OBJECTIVES.names), tuned or Tuning()
        )
        if builder.name in _builders:
            raise InputError(f"There is a builder named {builder.name!r} already. Rename yours.")
        for name, given, known in (("takes", takes, KINDS.names), ("tasks", tasks, OBJECTIVES.names)):
            if not set(given) <= set(known):
                raise InputError(f"{builder.name}: `{name}` is a list drawn from {', '.join(known)}.")
        if inspect.Parameter.empty in builder.defaults.values():
            raise InputError(f"{builder.name}: every parameter after `task` needs a default.")
        _builders[builder.name] = builder
        return function

    return add


def _load_own() -> None:
    importlib.import_module("catalogue.models")


def names(kind: str | None = None, task: str | None = None) -> list[str]:
    """All builders, or those that fit a kind of data and an objective."""
    _load_own()
    return [name for name, one in _builders.items() if kind in (None, *one.takes) and task in (None, *one.tasks)]


def get(name: str) -> Builder:
    if name not in names():
        raise InputError(f"There is no builder named {name!r}. {suggest(name, names())}")
    return _builders[name]


def load_files(paths: Iterable[Path | str]) -> None:
    """Import a user's own builder files, each once."""
    for path in (Path(path).resolve() for path in paths):
        name = "builders_" + re.sub(r"\W", "_", path.stem)
        if getattr(sys.modules.get(name), "__file__", None) == str(path):
            continue
        spec = importlib.util.spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise InputError(f"--builders takes a Python file, which {path} is not.")
        if "keras" in path.read_text(encoding="utf-8"):
            keras.version()  # imported here, it is quiet
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"Can't load builders from {path}: {type(error).__name__}: {error}") from error

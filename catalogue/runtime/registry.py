"""Registries in which adding a file or a folder is all there is to do."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cached_property
from typing import Generic, TypeVar

from .errors import InputError, suggest

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps the name of each module in `package` to that module's `attribute`. A module is imported on first use."""

    def __init__(self, package: str, attribute: str) -> None:
        self._package, self._attribute = package, attribute

    @cached_property
    def names(self) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)]

    def __getitem__(self, name: str) -> T:
        if name not in self.names:
            raise InputError(f"There is no {self._attribute.lower()} {name!r}. {suggest(str(name), self.names)}")
        return getattr(importlib.import_module(f"{self._package}.{name}"), self._attribute)

    def __iter__(self) -> Iterator[T]:
        return (self[name] for name in self.names)

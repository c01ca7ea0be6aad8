"""Typed records, and storing them as JSON with a format version."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from catalogue.files import write_json
from catalogue.runtime.decoders import DECODERS, Decoder, FigureValue, Metric
from catalogue.runtime.encoders import ENCODERS, Encoder
from catalogue.runtime.records import Json, Migration, current_format, stored


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)  # a command pays only for the records that it uses

    def as_json(self, *without: str) -> Json:
        """The fields that were given a value."""
        return self.model_dump(mode="json", exclude_unset=True, exclude=set(without))


class StoredRecord(Record):
    """A record that is a whole file. A new format adds a function to `migrations`."""

    migrations: ClassVar[Sequence[Migration]] = ()
    format: int = 0  # as it was stored; `as_json` gives the current one

    @classmethod
    def read(cls, path: Path, remedy: str) -> Self:
        with stored(path, cls.migrations, remedy) as record:
            try:
                return cls.model_validate_json(json.dumps(record), strict=True)
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"it has no valid {'.'.join(map(str, first['loc']))} ({first['msg']})") from None

    def as_json(self, *without: str) -> Json:
        return {"format": current_format(self.migrations), **super().as_json("format", *without)}

    def write(self, path: Path) -> None:
        write_json(path, self.as_json())


class Figures(Record, extra="allow"):
    """Beside its fields, it holds the figures that its objective names, such as `test_accuracy` or `test_mae`."""

    __pydantic_extra__: dict[str, FigureValue]
    task: str
    metric: str

    @property
    def measure(self) -> Metric:
        return DECODERS[self.task].metrics[self.metric]


class Scores(Figures):
    val_score: float
    test_score: float


class Machine(Record):
    cpu: str
    runtime: str
    instruction_sets: list[str] | None = None
    board: str | None = None
    cores: int | None = None
    architecture: str | None = None

    @property
    def cpu_name(self) -> str:
        """With its instruction sets, on which latency depends more than on the name."""
        return self.cpu + (f" with {' '.join(self.instruction_sets)}" if self.instruction_sets else "")


def _registered(base: type, registry: Any, key: str) -> tuple[PlainValidator, PlainSerializer]:
    """A field that holds one of a registry's dataclasses, stored with its name under `key`."""
    adapter = cache(TypeAdapter)

    def validate(value: Any) -> Any:
        return value if isinstance(value, base) else adapter(registry[value[key]]).validate_python(value)

    return PlainValidator(validate), PlainSerializer(lambda value: value.record())


StoredEncoder = Annotated[Encoder, *_registered(Encoder, ENCODERS, "format")]
StoredDecoder = Annotated[Decoder, *_registered(Decoder, DECODERS, "task")]

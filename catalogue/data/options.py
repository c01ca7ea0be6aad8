"""The DATA options of the commands. Light to import, for --help."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass

from catalogue.runtime.errors import InputError, Missing

MAX_IMAGE_SIZE = 1024
VAL_FOLDS = 6
COLUMN_TYPES = ("number", "number:point", "number:comma", "category", "date", "date:dmy", "date:mdy", "date:ymd")


@dataclass(frozen=True)
class DataOptions:
    """Where the data is, and how to read it.

    Args:
        data: A file or folder, or mnist, fashion-mnist, digits or social (default: mnist; offline, digits).
        label: The column to predict; may be repeated where those are numbers.
        ignore: A column to leave out; may be repeated.
        group: A column, such as the subject, whose rows must stay on one side of the split.
        time: The time column of recordings (default: one named timestamp, time, t or the like).
        window: Rows in one window of a recording. It makes a table a set of recordings.
        recording: The column that names each recording.
        max_gap: The longest step in time within a window (default: three usual steps).
        image_size: Stretch images to N x N pixels (default: their own size, up to 128).
        fold: K/N: test on the Kth of N folds, counting from 1; those of a `fold` column, if there is one.
        val_fold: Validate on this one of the six folds of the training part.
        sheet: The sheet of a workbook to read.
        column: NAME=TYPE, where TYPE is number, category or date; number:point and number:comma also give the
            decimal mark, and date:dmy, date:mdy and date:ymd the order. May be repeated.
        task: What to predict, such as classify or regress (default: what the labels suggest).
        rate: Readings a second, for recordings without a time column.
        group_by_name: A regular expression that finds the subject in each file's name, for use as with --group.
    """

    data: str | None = None
    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    window: int | None = None
    recording: str | None = None
    max_gap: float | None = None
    image_size: int | None = None
    fold: str | None = None
    val_fold: int = 1
    sheet: str | None = None
    column: tuple[str, ...] = ()
    task: str | None = None
    rate: float | None = None
    group_by_name: str | None = None

    def __post_init__(self) -> None:
        if self.time and self.rate:
            raise InputError("Give either --time COLUMN or --rate HZ, not both.")
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError("--rate must be above 0, in readings a second.")
        if self.group and self.group_by_name:
            raise InputError("Give either --group COLUMN or --group-by-name REGEX, not both.")
        try:
            re.compile(self.group_by_name or "")
        except re.error as error:
            raise InputError(
                f"--group-by-name takes a regular expression, not {self.group_by_name!r}: {error}."
            ) from None
        if self.window is not None and self.window < 2:
            raise InputError("--window must be 2 or more.")
        if self.max_gap is not None and not self.max_gap > 0:
            raise InputError("--max-gap must be above 0, in the unit of the time column (seconds for dates).")
        if self.image_size is not None and not 4 <= self.image_size <= MAX_IMAGE_SIZE:
            raise InputError(f"--image-size must be from 4 to {MAX_IMAGE_SIZE}.")
        if not 1 <= self.val_fold <= VAL_FOLDS:
            raise InputError(f"--val-fold must be from 1 to {VAL_FOLDS}.")
        for name in ("label", "ignore", "column"):  # Python callers may give one name, and JSON gives a list
            value = getattr(self, name) or ()
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        self.folds()
        self.column_types()

    @classmethod
    def of(cls, data: DataOptions | os.PathLike[str] | str | None) -> DataOptions:
        if isinstance(data, DataOptions):
            return data
        if not isinstance(data, os.PathLike | str | None):
            raise InputError(f"Give `data` as a name, a path or a DataOptions, not as a {type(data).__name__}.")
        return cls(None if data is None else os.fspath(data))

    @property
    def grouped(self) -> bool:
        return bool(self.group or self.group_by_name)

    def folds(self) -> tuple[int, int] | None:
        """(K, N) of --fold."""
        if self.fold is None:
            return None
        match = re.fullmatch(r"(\d+)/(\d+)", self.fold)
        if not match or not 1 <= int(match[1]) <= int(match[2]) or int(match[2]) < 2:
            raise InputError(f"--fold takes K/N with K from 1 to N, such as 2/5, not {self.fold!r}.")
        return int(match[1]), int(match[2])

    def column_types(self) -> dict[str, str]:
        """{NAME: TYPE} of --column."""
        types = {}
        for declaration in self.column:
            name, _, kind = (part.strip() for part in declaration.rpartition("="))
            if not name or kind.lower() not in COLUMN_TYPES:
                raise InputError(f"--column takes NAME=TYPE, not {declaration!r}. Types: {', '.join(COLUMN_TYPES)}.")
            types[name] = kind.lower()
        return types

    def allow(self, what: str, *names: str) -> None:
        """Refuse the options that mean nothing for this data, since ignoring --group would leak."""
        self.refuse(what, *(name for name in vars(self) if name not in ("data", "fold", "val_fold", "task", *names)))

    def refuse(self, what: str, *names: str) -> None:
        for name in filter(vars(self).get, names):
            raise Missing(f"--{name.replace('_', '-')} does not apply to {self.data} ({what}). Leave it out.", name)

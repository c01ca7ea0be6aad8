"""Rows as someone else's model may take them: numbers alone, or with categories as codes or one-hot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from catalogue.data.forms import Form, Shape, unscaled, widened
from catalogue.data.raw import RawData
from catalogue.kinds.tables.fitting import fit_column
from catalogue.kinds.tables.readers import Table
from catalogue.runtime.adapter import Feed
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.scaling import Scaling
from catalogue.runtime.tabular import cells, sheets
from catalogue.runtime.tabular.columns import LIMIT, Column

Channel = tuple[dict[int, float], float]  # one input of the model: a gain for some of ours, and an offset


def forms(raw: RawData, train: np.ndarray, wanted: Shape) -> list[Form]:
    ours = raw.fit(train)
    if not (isinstance(raw, Table) and isinstance(ours, TableEncoder)):
        return unscaled(raw, ours)
    found = []
    every = {column.name: column for column in _plain_columns(raw, ours, train)}
    for names in dict.fromkeys(
        tuple(name for name in one if name in every) for one in (raw.sheet.features, raw.offered)
    ):
        columns = [every[name] for name in names]
        numbers, texts = ([one for one in columns if one.type == kind] for kind in ("number", "category"))
        layouts = [(numbers, "", ", of the numeric columns in their order")]
        if texts:  # as pandas and scikit-learn make them
            layouts += [
                (columns, "codes", ", with categories as codes"),
                (numbers + texts, "one-hot", ", then one-hot categories"),
                (numbers + texts, "drop-first", ", then one-hot categories without their first values"),
                (texts + numbers, "one-hot", ", after one-hot categories"),
            ]
        for chosen, style, remark in layouts:
            if channels := list(_channels(chosen, style)):
                conventions = sheets.Conventions.of(raw.sheet.table, [one.name for one in chosen])
                encoder = replace(ours, columns=chosen, conventions=conventions)
                found.append(Form(raw, encoder, _feed(channels), (len(channels),), remark))
    return found


def _plain_columns(raw: Table, ours: TableEncoder, train: np.ndarray) -> Iterator[Column]:
    """Every column of numbers, even one that we would leave out; and the categories whose values may be shipped."""
    table, fitted = raw.sheet.table, {column.name: column for column in ours.columns}
    for name in raw.offered:
        known = fitted.get(name)
        if cells.is_numeric(table[name]):
            column = fit_column(table, Column(name, "number", bounds=known.bounds if known else {}), train)
            column = replace(column, asinh_scale=None, flag_blanks=False)
            scaling = Scaling.fit((values := column.raw_values(table))[train])
            yield replace(column, mean=scaling.mean, scale=widened(scaling.mean, scaling.scale, values, LIMIT))
        elif known and known.type == "category" and not known.withheld:
            column = fit_column(table, known, np.arange(len(table)))
            yield replace(column, values=sorted(filter(None, column.values)))


def _channels(columns: list[Column], style: str) -> Iterator[Channel]:
    start = 0
    for column in columns:
        places = range(start, start := start + (len(column.values) if column.type == "category" else 1))
        if column.type == "number":
            yield {places[0]: column.scale[0]}, column.mean[0]
        elif style == "codes":  # a blank or unseen value is -1, as in pandas
            yield {place: code + 1.0 for code, place in enumerate(places)}, -1.0
        else:
            yield from (({place: 1.0}, 0.0) for place in places[style == "drop-first" :])


def _feed(channels: list[Channel]) -> Feed:
    terms = [(source, target, gain) for target, (gains, _) in enumerate(channels) for source, gain in gains.items()]
    sources, targets, gains = map(list, zip(*terms, strict=True))
    return Feed(sources, targets, gains, [offset for _, offset in channels])

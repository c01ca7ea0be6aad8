"""Tables with one column under test, as training and `predict.py` read them."""

import numpy as np
import openpyxl
import pandas as pd

from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime import notes
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.migrations import encoder_from_1

ROWS = 120


def table_of(values, name="x"):
    rows = np.arange(len(values))
    return pd.DataFrame({name: list(values), "other": rows * 7 % 13, "label": np.array(["p", "q"])[rows % 2]})


def write(path, content, sep=","):
    """`content` is the file's text, a table, or the values of its column `x`."""
    if not isinstance(content, str):
        content = (content if isinstance(content, pd.DataFrame) else table_of(content)).to_csv(index=False, sep=sep)
    path.write_text(content, encoding="utf-8")
    return path


def write_book(path, sheets, number_format=None, hidden=()):
    """The format goes to each sheet's first column."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in [list(table.columns), *table.to_numpy().tolist()]:
            sheet.append(row)
        for (cell,) in sheet.iter_rows(min_row=2, max_col=1) if number_format else ():
            cell.number_format = number_format
    book.save(path)
    return path


def trained(path, **options):
    return load(DataOptions(str(path), **options))


def encoder_of_format_1(*columns):
    return Encoder.from_record(encoder_from_1({"format": "tables", "columns": columns, "decimal_comma": None}))


def columns(dataset):
    return {column.name: vars(column) for column in dataset.encoder.columns}


def predicted(dataset, path, sheet=None):
    """The encoded rows, and what was said of them."""
    with notes.collected() as said:
        samples, _ = dataset.encoder.load(path, sheet)
    return samples.arrays["x"], " ".join(said)


def values_of(dataset, x=None):
    """The first column's values, as the firmware would be given them."""
    column = dataset.encoder.columns[0]
    x = dataset.samples.arrays["x"] if x is None else x
    return x[:, 0].astype(float) * column.scale[0] + column.mean[0]

"""Finding the table in a file: its header, and its sheet."""

import json

import numpy as np
import pandas as pd
import pytest

from catalogue.runtime.errors import InputError, Missing
from catalogue.runtime.tabular import sheets
from tests.catalogue.data.sheets import ROWS, predicted, table_of, trained, write, write_book
from tests.support import make_table

NUMBERS = pd.DataFrame(np.random.default_rng(0).integers(1, 99, (ROWS, 10))).assign(label=[0, 1] * (ROWS // 2))
TABLES = {
    "mixed": make_table(ROWS).rename(columns={"plan": "label"}),
    "whole numbers": NUMBERS.rename(columns="n{}".format).rename(columns={"nlabel": "label"}),
    "words": pd.DataFrame({"cap": ["flat", "bell", "cone"] * 40, "label": ["safe", "not"] * 60}),
    "label first": make_table(ROWS).rename(columns={"member": "label"})[["label", "income", "height"]],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_without_a_header_is_refused(name, tmp_path):
    path = write(tmp_path / "a.csv", TABLES[name].to_csv(index=False, header=False))
    for label in (None, str(TABLES[name]["label"][0])):
        with pytest.raises(InputError, match="no header row"):
            trained(path, label=label)


@pytest.mark.parametrize(
    "header", [range(11), range(1, 12), [*range(2010, 2020), "label"], [*np.geomspace(400, 700, 10).round(1), "label"]]
)
def test_names_may_be_numbers(header, tmp_path):
    path = write(tmp_path / "a.csv", NUMBERS.set_axis(list(header), axis=1))
    dataset = trained(path, label=str(header[-1]))
    assert predicted(dataset, path)[0].shape == (ROWS, 10)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("options", [{}, {"sep": " ", "quoting": 2}, {"sep": ";", "decimal": ","}])
def test_the_header_that_r_writes_is_one_field_short(name, options, tmp_path):
    clean = trained(write(tmp_path / "a.csv", TABLES[name]))
    path = write(tmp_path / "b.csv", TABLES[name].to_csv(index_label=False, **options))
    np.testing.assert_array_equal(trained(path).samples.arrays["x"], clean.samples.arrays["x"])
    np.testing.assert_array_equal(predicted(clean, path)[0], clean.samples.arrays["x"])


def test_a_title_one_field_short_is_still_a_title(tmp_path):
    path = write(tmp_path / "a.csv", "Exported,today\n" + table_of(range(9)).to_csv(index=False))
    assert list(sheets.read(path, ["label"]).columns) == ["x", "other", "label"]


def test_of_several_sheets_with_data_one_must_be_named(tmp_path):
    table = TABLES["mixed"]
    book = write_book(tmp_path / "a.xlsx", {"new": table[:5], "History": table})
    dataset = trained(book, sheet="history")
    assert len(dataset.samples) == ROWS and "Read sheet 'History'." in dataset.notes
    for read in (trained, lambda path: predicted(dataset, path)):
        with pytest.raises(InputError, match="'new', 'History'. Name one with --sheet"):
            read(book)
    np.testing.assert_array_equal(predicted(dataset, book, "new")[0], dataset.samples.arrays["x"][:5])
    with pytest.raises(InputError, match="no sheet 'neu'. Did you mean new"):
        trained(book, sheet="neu")
    with pytest.raises(InputError, match="no workbook"):
        trained(write(tmp_path / "a.csv", table), sheet="new")


def test_the_only_sheet_that_can_be_meant_is_read_and_named(tmp_path):
    table = TABLES["mixed"][:60]
    legend = pd.DataFrame({"column": list(table.columns) * 30, "meaning": "explained here"})
    pages = {"cover": pd.DataFrame({"Report": ["Draft"]}), "legend": legend, "data": table, "old": table[:9]}
    book = write_book(tmp_path / "a.xlsx", pages, hidden=["old"])
    dataset = trained(book)
    x, said = predicted(dataset, book)
    assert len(x) == len(dataset.samples) == 60
    for text in (said, " ".join(dataset.notes + dataset.details)):
        assert "Read sheet 'data'" in text and "passed over 'cover', 'legend', 'old'" in text
    assert "legend" not in json.dumps([dataset.notes, dataset.encoder.record()])  # these go into bundles


def test_a_missing_column_or_sheet_tells_the_option_that_named_it(tmp_path):
    path, book = write(tmp_path / "a.csv", range(ROWS)), write_book(tmp_path / "a.xlsx", {"a": TABLES["mixed"]})
    for file, option in ((path, "label"), (path, "group"), (path, "sheet"), (book, "sheet")):
        with pytest.raises(Missing) as error:
            trained(file, **{option: "absent"})
        assert error.value.option == option
    with pytest.raises(InputError) as error:
        trained(path, ignore=("absent",))
    assert not isinstance(error.value, Missing)

"""Dates, codes, IDs, and the types that users declare."""

import numpy as np
import pandas as pd
import pytest

from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError
from catalogue.runtime.tabular import cells, sheets
from tests.catalogue.data.sheets import (
    ROWS,
    columns,
    encoder_of_format_1,
    predicted,
    table_of,
    trained,
    values_of,
    write,
    write_book,
)

LAYOUTS = ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d", "%d-%m-%y", "%d/%m/%y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y", "%m/%d/%Y"]


def days(start, span, seed=0):
    return pd.Timestamp(start) + pd.to_timedelta(np.random.default_rng(seed).integers(span, size=ROWS), "D")


@pytest.mark.parametrize("layout", [*LAYOUTS, "%y-%m-%d %H:%M"])
def test_the_order_of_a_date_is_found_in_training_and_kept_for_one_row(layout, tmp_path):
    dates = days("2022-06-01", 900, len(layout)).insert(0, pd.Timestamp("2023-03-04"))
    clean = trained(write(tmp_path / "a.csv", dates.strftime("%Y-%m-%d")))
    dataset = trained(write(tmp_path / "b.csv", dates.strftime(layout)))
    np.testing.assert_array_equal(dataset.samples.arrays["x"], clean.samples.arrays["x"])
    np.testing.assert_array_equal(predicted(clean, tmp_path / "b.csv")[0], clean.samples.arrays["x"])
    one = write(tmp_path / "c.csv", dates[:1].strftime(layout))
    np.testing.assert_array_equal(predicted(dataset, one)[0], clean.samples.arrays["x"][:1])


def test_serial_numbers_are_dates_in_a_date_column(tmp_path):
    dates = days("2022-06-01", 900)
    clean = trained(write(tmp_path / "a.csv", dates.strftime("%Y-%m-%d")))
    path = write(tmp_path / "b.csv", (dates - pd.Timestamp("1899-12-30")).days)
    for x in (predicted(clean, path)[0], trained(path, column=("x=date",)).samples.arrays["x"]):
        np.testing.assert_array_equal(x, clean.samples.arrays["x"])


def test_years_of_birth_stay_in_the_past(tmp_path):
    dates = days("1940-01-01", 365 * 65)
    clean, short = (trained(write(tmp_path / "a.csv", dates.strftime(one))) for one in ("%Y-%m-%d", "%d/%m/%y"))
    np.testing.assert_array_equal(short.samples.arrays["x"], clean.samples.arrays["x"])


def test_an_unclear_order_is_refused_until_it_is_declared(tmp_path):
    path = write(tmp_path / "a.csv", ["24-03-15", "23-04-16"] * 60)
    with pytest.raises(InputError, match="'24-03-15' may be day/month or year/month/day.*--column x=date:ymd"):
        trained(path)
    clean = trained(write(tmp_path / "b.csv", ["2024-03-15", "2023-04-16"] * 60))
    np.testing.assert_array_equal(trained(path, column=("x=date:ymd",)).samples.arrays["x"], clean.samples.arrays["x"])
    with pytest.raises(InputError, match="may be day/month or year/month/day"):
        predicted(clean, path)


def test_a_column_in_two_orders_is_refused(tmp_path):
    with pytest.raises(InputError, match="row 122.*'02/13/2024' is not a date in the order day/month"):
        trained(write(tmp_path / "a.csv", [*days("2024-01-01", 300).strftime("%d/%m/%Y"), "02/13/2024"]))


@pytest.mark.parametrize("layout", ["%y-%m-%d %H:%M", "%d/%m/%y %H:%M", "%m/%d/%y %H:%M"])
def test_the_times_of_a_recording_run_on_past_midnight(layout, tmp_path):
    times = pd.date_range("2024-03-04 23:00", periods=ROWS, freq="min")
    table = sheets.read(write(tmp_path / "a.csv", times.strftime(layout)))
    assert set(np.diff(cells.seconds(table, table["x"]))) == {60}


DURATIONS = {
    "m:ss": lambda length: f"{length // 60}:{length % 60:02}",
    "h:mm:ss": lambda length: f"{length // 3600}:{length // 60 % 60:02}:{length % 60:02}",
}


@pytest.mark.parametrize("layout", DURATIONS)
def test_durations_are_seconds_in_training_and_for_one_short_row(layout, tmp_path):
    lengths = [122, *np.random.default_rng(0).integers(200_000, size=ROWS).tolist()]
    dataset = trained(write(tmp_path / "a.csv", list(map(DURATIONS[layout], lengths))))
    np.testing.assert_allclose(values_of(dataset), lengths, atol=0.1)
    for cell in ("2:02", "00:02:02", "122"):
        x = predicted(dataset, write(tmp_path / "b.csv", [cell]))[0]
        np.testing.assert_array_equal(x, dataset.samples.arrays["x"][:1])
    book = write_book(tmp_path / "a.xlsx", {"a": table_of(pd.to_timedelta(lengths, "s"))}, "[h]:mm:ss")
    np.testing.assert_array_equal(trained(book).samples.arrays["x"], dataset.samples.arrays["x"])
    with pytest.raises(InputError, match="row 123.*'9:7x' is not a number"):
        trained(write(tmp_path / "a.csv", [*map(DURATIONS[layout], lengths), "9:7x"]))


def test_short_durations_are_told_from_times_of_day_by_name_or_declaration(tmp_path):
    lengths = np.random.default_rng(0).integers(1200, size=ROWS)
    text = list(map(DURATIONS["m:ss"], lengths))
    path = write(tmp_path / "a.csv", text)
    clock = trained(path)
    assert columns(clock)["x"]["type"] == "date"
    late = predicted(clock, write(tmp_path / "b.csv", ["25:10"]))[0]
    assert values_of(clock, late) == pytest.approx([25 * 3600 + 600])
    for dataset in (trained(path, column=("x=number",)), trained(write(path, table_of(text, "call_duration")))):
        np.testing.assert_allclose(values_of(dataset), lengths, atol=0.01)


@pytest.mark.parametrize("unseen", ["\0", "\x1a", "\x7f", "\u200b", "_x000D_"])
def test_a_character_that_nobody_sees_makes_no_class_or_category(unseen, tmp_path):
    table = table_of([f"red{unseen}", "red", "blue"] * 40).assign(label=[f"p{unseen}", f"p{unseen}", "p", "q"] * 30)
    table.to_parquet(tmp_path / "a.parquet")
    text = "\n".join(",".join(map(str, row)) for row in [table.columns, *table.to_numpy()])
    for path in (write(tmp_path / "a.csv", text), tmp_path / "a.parquet"):
        dataset = trained(path)
        assert dataset.decoder.names == ["p", "q"] and columns(dataset)["x"]["values"] == ["blue", "red"]


CODES = [f"{code:04}" for code in (7, 42, 250, 389, 401, 410, 428, 486, 599, 715, 780, 996, 1200, 4019)]


def test_codes_keep_their_zeros_and_are_known_without_them(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", CODES * 12))
    assert sorted(columns(dataset)["x"]["values"]) == CODES and "--column x=number" in " ".join(dataset.notes)
    stripped = [int(code) for code in CODES * 12]
    book = write_book(tmp_path / "b.xlsx", {"a": table_of(stripped)}, "0000")
    for path in (write(tmp_path / "b.csv", stripped), write(tmp_path / "c.csv", np.array(stripped, float)), book):
        np.testing.assert_array_equal(predicted(dataset, path)[0], dataset.samples.arrays["x"])
    for other in (trained(book), trained(tmp_path / "b.csv", column=("x=category",))):
        np.testing.assert_array_equal(other.samples.arrays["x"], dataset.samples.arrays["x"])
        np.testing.assert_array_equal(predicted(other, tmp_path / "a.csv")[0], dataset.samples.arrays["x"])


@pytest.mark.parametrize(("early", "late"), [("401", "007"), ("401", '"007"'), ("007", "V10"), ("401", "V10")])
def test_a_code_first_met_past_the_first_chunk_keeps_the_column_text(early, late, tmp_path):
    path = write(tmp_path / "a.csv", "n,x\n" + "1,250\n" * 300 + f"1,{early}\n" * 270_000 + f"1,{late}\n")
    table = sheets.read(path, codes=True)
    assert list(table["x"].unique()) == ["250", early, late.strip('"')] and cells.is_numeric(table["n"])


def test_codes_that_differ_only_in_zeros_stay_apart(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", ["1", "01", "001"] * 40))
    assert dataset.samples.arrays["x"][:, :3].sum(0).tolist() == [40, 40, 40]


def test_a_few_letters_make_codes_but_a_typo_does_not(tmp_path):
    numbers = [str(int(code)) for code in CODES] * 12
    assert {"v10", "e849", "250"} <= set(
        columns(trained(write(tmp_path / "a.csv", numbers + ["V10", "E849"] * 5)))["x"]["values"]
    )
    for typos in (["12o0", "4o1"], ["O12", "l20"], ["V10"]):
        with pytest.raises(InputError, match=f"'{typos[0]}' is not a number.*--column x=category"):
            trained(write(tmp_path / "a.csv", numbers + typos))


def test_padded_measurements_are_numbers_and_postcodes_are_not(tmp_path):
    readings = np.random.default_rng(0).integers(0, 1024, 300)
    padded, plain = (trained(write(tmp_path / "a.csv", [f"{one:0{width}}" for one in readings])) for width in (4, 1))
    np.testing.assert_array_equal(padded.samples.arrays["x"], plain.samples.arrays["x"])
    hours = trained(write(tmp_path / "a.csv", table_of([f"{one % 24:02}" for one in readings], "hour")))
    assert columns(hours)["hour"]["type"] == "number"
    postcodes = trained(write(tmp_path / "a.csv", table_of([10115, 80331, 50667] * 40, "Zip Code")))
    assert columns(postcodes)["zip code"]["values"] == ["10115", "50667", "80331"]


def test_spellings_of_one_class(tmp_path):
    table = table_of(np.arange(ROWS) % 11).assign(label=["007", "7", "Gold", "gold.", "007", "Gold"] * 20)
    assert trained(write(tmp_path / "a.csv", table)).decoder.names == ["007", "Gold"]


def test_spellings_of_one_category():
    keys = cells.categories(
        pd.Series(["07", "7", "7.0", "007.00", "70", "0", "00", "0.5", "A07", None], dtype="string")
    )
    assert keys.fillna("blank").tolist() == ["7", "7", "7", "7", "70", "0", "0", "0.5", "a07", "blank"]
    ids, ends = pd.Series(["07", "a", "A", "8"]), pd.Series(["7", "7.0", "A", "008", "9"])
    assert cells.places(ids, ends).tolist() == [0, 0, 2, 3, -1]


def test_ids_are_told_from_measurements_by_whole_words(tmp_path):
    kept = [
        "amount paid",
        "valid",
        "humid",
        "lipid",
        "grid",
        "uric_acid",
        "Reynolds number",
        "price index",
        "NO",
        "bid",
    ]
    ids = ["id", "customerID", "user_id", "order no.", "Serial Number", "uuid", "index", "PassengerId"]
    random = np.random.default_rng(0)
    table = table_of(range(ROWS)).assign(**{name: random.permutation(9000)[:ROWS] for name in kept + ids})
    path = write(tmp_path / "a.csv", table)
    assert list(columns(trained(path))) == ["other", *map(str.lower, kept)]
    assert "x" in columns(trained(path, column=("x=number",)))


def test_a_declared_type_is_checked(tmp_path):
    path = write(tmp_path / "a.csv", days("2024-01-01", 300).strftime("%Y%m%d"))
    assert columns(trained(path, column=("x=date",)))["x"]["type"] == "date"
    with pytest.raises(InputError, match="no column 'y' for --column"):
        trained(path, column=("y=date",))
    with pytest.raises(InputError, match="'red' is not a number"):
        trained(write(path, ["red", "blue"] * 60), column=("x=number",))
    with pytest.raises(InputError, match="NAME=TYPE.*category"):
        DataOptions(column=("x=text",))


NUMBER = {"type": "number", "mean": [0], "scale": [1000], "flag_blanks": False}
DATE = {"type": "date", "day_first": True, "mean": [0] * 7, "scale": [1e9] * 7, "flag_blanks": False}


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (NUMBER, ["950", "1.200", "300", "420"], [0.95, 0.0012, 0.3, 0.42]),
        (NUMBER, ["45%", "$7", "€8"], [0.045, 0.007, 0.008]),
        ({"type": "category", "values": ["007", "72 kg"]}, ["007", "7", "72 KG"], [1, 0, 0]),
        (DATE, ["24-03-15"], [pd.Timestamp("2015-03-24").timestamp() / 1e9]),
    ],
)
def test_an_encoder_of_format_1_reads_as_it_did_when_it_was_fitted(column, values, expected, tmp_path):
    encoder = encoder_of_format_1({"name": "x", **column})
    x = encoder.load(write(tmp_path / "a.csv", values, ";"))[0].arrays["x"]
    np.testing.assert_allclose(x[:, 0], expected, rtol=1e-6)


def test_an_encoder_of_format_1_takes_the_fraction_under_an_excel_percentage(tmp_path):
    encoder = encoder_of_format_1({"name": "x", **NUMBER})
    book = write_book(tmp_path / "a.xlsx", {"a": table_of([0.45])}, "0%")
    assert encoder.load(book)[0].arrays["x"].item() == pytest.approx(0.00045)

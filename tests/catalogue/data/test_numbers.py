"""A number is the same number, however it is written."""

import re

import numpy as np
import pytest

from catalogue.runtime import notes
from catalogue.runtime.errors import InputError
from catalogue.runtime.tabular import delimited, sheets
from tests.catalogue.data.sheets import ROWS, columns, predicted, table_of, trained, values_of, write, write_book


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


def indian(value):
    return re.sub(r"(\d)(?=(\d\d)*\d{3}$)", r"\1,", str(value))


SPELLINGS = {  # how a whole number is written, and the file's separator
    "plain": (str, ","),
    "commas": ("{:,}".format, ","),
    "dots": (lambda value: german(f"{value:,}"), ";"),
    "dots between commas": (lambda value: german(f"{value:,}"), ","),
    "dots and cents": (lambda value: german(f"{value:,.2f}"), ";"),
    "Indian": (indian, ","),
    "Swiss": (lambda value: f"CHF {value:,}.–".replace(",", "’"), ";"),
    "narrow spaces": (lambda value: f"{value:,}".replace(",", "\u202f").replace("-", "\u2212"), ";"),
    "sign first": (lambda value: f"{'-' * (value < 0)}CHF {abs(value):,.2f}", ","),
    "code last": (lambda value: german(f"{value:,.2f}\u00a0CHF"), "\t"),
    "brackets": (lambda value: f"(CHF{-value:,.2f})" if value < 0 else f" CHF {value:,.2f} ", ","),
    "in thousands": (lambda value: f"CHF {value / 1000:.4f}K", ","),
    "minus last": (lambda value: f"{abs(value)}{'-' * (value < 0)}", "|"),
    "full width": (lambda value: "".join(chr(ord(one) + 0xFEE0) for one in str(value)), ","),
    "exponent": ("{:.8E}".format, ","),
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("top", [9_000, 3_000_000])
def test_any_spelling_in_training_and_any_other_at_prediction_give_the_same_numbers(name, top, tmp_path):
    random = np.random.default_rng([top, *name.encode()])
    values = random.integers(-top // 4, top, ROWS).tolist()
    spell, separator = SPELLINGS[name]
    dataset = trained(write(tmp_path / "a.csv", list(map(spell, values)), separator))
    np.testing.assert_allclose(values_of(dataset), values, atol=top * 1e-6)
    for other in random.permutation(list(SPELLINGS))[:4]:
        spell, separator = SPELLINGS[other]
        x, _ = predicted(dataset, write(tmp_path / "b.csv", list(map(spell, values)), separator))
        np.testing.assert_array_equal(x, dataset.samples.arrays["x"], other)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_thousands_marks_are_found_past_the_first_rows(order, long, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "LONG", 0 if long else 10_000)
    values = [*range(300, 900, 2), *range(1000, 9000, 25)][::order]
    dataset = trained(write(tmp_path / "a.csv", [german(f"{value:,}") for value in values]))
    np.testing.assert_allclose(values_of(dataset), values, atol=0.01)


@pytest.mark.parametrize("layout", ["{:.3f}", "{:g}"])
def test_three_decimals_stay_decimals(layout, tmp_path):
    values = [0, -1, *np.random.default_rng(0).uniform(1, 9, ROWS).round(3).tolist(), 5.0, 2.5]
    text = [str(value) if value <= 0 else layout.format(value) for value in values]
    np.testing.assert_allclose(values_of(trained(write(tmp_path / "a.csv", text))), values, atol=1e-5)


@pytest.mark.parametrize(("mark", "separator"), [(".", ";"), (",", ",")])
def test_an_unclear_mark_is_refused_until_it_is_declared(mark, separator, tmp_path):
    values = np.random.default_rng(0).integers(1000, 9000, ROWS)
    path = write(tmp_path / "a.csv", [f"{value:,}".replace(",", mark) for value in values], separator)
    with pytest.raises(InputError, match="row 2, column 'x'.*thousands.*--column x=number:comma"):
        trained(path)
    for kind, decimal in (("point", "."), ("comma", ",")):
        dataset = trained(path, column=(f"X=number:{kind}",))
        np.testing.assert_allclose(values_of(dataset), values / (1000 if decimal == mark else 1), rtol=1e-5)
        np.testing.assert_array_equal(predicted(dataset, path)[0], dataset.samples.arrays["x"])


def test_one_unclear_value_is_read_as_training_suggests(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", np.random.default_rng(0).integers(300, 9000, ROWS)))
    x, said = predicted(dataset, write(tmp_path / "b.csv", ["1.200"], ";"))
    assert values_of(dataset, x) == pytest.approx([1200], abs=0.01) and "thousands mark" in said


WEIGHTS = np.random.default_rng(0).normal(75, 12, ROWS).round(1)


@pytest.mark.parametrize(
    ("layouts", "unit"),
    [
        (["{} kg"], "kg"),
        (["{}kg", "{} KG", "{} kgs.", "{}"], "kg"),
        (["{} °C", "{}°C"], "c"),
        (["${}", "{} USD"], "$"),
        (["{} mg/dL"], "mg/dl"),
        (["{} widgets"], "widget"),
        (["{}%", "{} %"], "%"),
    ],
)
def test_a_unit_is_taken_off_and_recorded(layouts, unit, tmp_path):
    text = [layouts[row % len(layouts)].format(value) for row, value in enumerate(WEIGHTS)]
    dataset = trained(write(tmp_path / "a.csv", text))
    np.testing.assert_allclose(values_of(dataset), WEIGHTS, atol=1e-4)
    assert dataset.encoder.conventions.units == {"x": unit}
    np.testing.assert_array_equal(
        predicted(dataset, write(tmp_path / "b.csv", WEIGHTS))[0], dataset.samples.arrays["x"]
    )


@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        ("{} kg", "160 lb", "is not in kg"),
        ("${}", "€70", r"is not in \$"),
        ("{} mW", "70 MW", "is not in mW"),
        ("{}%", "0.45", "is not in %"),
        ("{}k", "950", "is not in k"),
        ("{}", "12o0", "is not a number"),
        ("{}", "7l", "is not a number"),
        ("{} kg", "7o kg", "is not a number"),
    ],
)
def test_a_cell_in_another_unit_or_with_a_typo_is_refused(usual, odd, message, tmp_path):
    text = [usual.format(value) for value in WEIGHTS]
    dataset, bad = trained(write(tmp_path / "a.csv", text)), write(tmp_path / "b.csv", [*text[:70], odd, *text[70:]])
    for read in (trained, lambda path: predicted(dataset, path)):
        with pytest.raises(InputError, match=f"row 72, column 'x': '{odd}' {message}"):
            read(bad)
    assert list(columns(trained(bad, ignore=("x",)))) == ["other"]


def test_another_unit_at_prediction_is_refused_or_pointed_out(tmp_path):
    pounds = write(tmp_path / "b.csv", ["70 lb"])
    with pytest.raises(InputError, match="is in lb, but the model was trained on kg"):
        predicted(trained(write(tmp_path / "a.csv", [f"{value} kg" for value in WEIGHTS])), pounds)
    assert "in lb, but training had bare" in predicted(trained(write(tmp_path / "a.csv", WEIGHTS)), pounds)[1]


def test_a_bound_counts_as_its_number_unless_the_values_are_bands(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", ["<50", ">= 100", "≤50", "100+", *WEIGHTS]))
    np.testing.assert_allclose(values_of(dataset), [50, 100, 50, 100, *WEIGHTS], atol=1e-4)
    assert "bound" in " ".join(dataset.notes)
    for bands in (["<=50K", ">50K"], ["3G", "4G", "5G"], ["1st", "2nd"], ["<5", "5-10", ">10"]):
        assert len(columns(trained(write(tmp_path / "a.csv", bands * 40)))["x"]["values"]) == len(bands)


def test_a_percentage_is_the_same_as_text_in_excel_and_bare(tmp_path):
    shares = np.random.default_rng(0).integers(0, 101, ROWS)
    paths = [
        write(tmp_path / "text.csv", [f"{share}%" for share in shares]),
        write_book(tmp_path / "cells.xlsx", {"a": table_of(shares / 100)}, "0.0%"),
        write_book(tmp_path / "literal.xlsx", {"a": table_of(shares)}, '0"%"'),
        write(tmp_path / "bare.csv", shares),
        write(tmp_path / "fractions.csv", shares / 100),
    ]
    for path in paths:
        dataset = trained(path)
        np.testing.assert_allclose(values_of(dataset), shares / (100 if "fractions" in path.name else 1), atol=1e-4)
        for other in paths if dataset.encoder.conventions.units else paths[:3]:
            np.testing.assert_allclose(predicted(dataset, other)[0], dataset.samples.arrays["x"], atol=1e-6)


def test_one_bare_number_for_a_percentage(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", [f"{row % 50 * 2}%" for row in range(200)]))
    assert values_of(dataset, predicted(dataset, write(tmp_path / "b.csv", [45]))[0]) == pytest.approx([45])
    with pytest.raises(InputError, match="'0.45' may be a fraction or a percentage"):
        predicted(dataset, write(tmp_path / "b.csv", [0.45]))


@pytest.mark.parametrize("values", [WEIGHTS, ["red", "green", "blue"] * 40, ["2024-01-13", "2024-05-20"] * 60])
def test_a_column_that_has_gone_blank_is_refused_and_one_blank_row_gets_a_note(values, tmp_path):
    dataset = trained(write(tmp_path / "a.csv", values))
    with pytest.raises(InputError, match="'x' is all blank"):
        predicted(dataset, write(tmp_path / "b.csv", ["", "NA", ""]))
    x, said = predicted(dataset, write(tmp_path / "b.csv", [""]))
    assert len(x) == 1 and "'x' is all blank" in said
    often = trained(write(tmp_path / "a.csv", [*values, *[""] * 30]))
    assert "'x'" not in predicted(often, write(tmp_path / "b.csv", [""] * 3))[1]


@pytest.mark.parametrize(("factor", "rows"), [(1, ROWS), (1, 1), (1000, 1), (0.0001, 1), (0.001, ROWS), (3, ROWS)])
def test_values_far_from_those_of_training_get_a_note(factor, rows, tmp_path):
    values = np.random.default_rng(0).integers(1000, 9000, ROWS)
    said = predicted(
        trained(write(tmp_path / "a.csv", values)), write(tmp_path / "b.csv", values[:rows] * factor + 0.5)
    )[1]
    assert ("'x' is unlike the training data" in said) == (factor != 1)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(("mark", "separator"), [(".", ","), (",", ";")])
def test_the_only_reading_that_fits_training_beats_the_mark_of_the_file(mark, separator, long, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "LONG", 0 if long else 10_000)
    values = np.random.default_rng(0).integers(20_000, 70_000, ROWS)
    dataset = trained(write(tmp_path / "a.csv", [f"${value:,}" for value in values]))
    for rows in (1, ROWS):
        table = table_of([f"{value:,}".replace(",", mark) for value in values[:rows]]).assign(other=f"2{mark}5")
        x, said = predicted(dataset, write(tmp_path / "b.csv", table, separator))
        assert values_of(dataset, x) == pytest.approx(values[:rows]) and "thousands mark" in said


def test_a_comma_is_decimal_if_only_that_fits_but_a_new_extreme_stays(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", WEIGHTS))
    x, said = predicted(dataset, write(tmp_path / "b.csv", ["72,125"]))
    assert values_of(dataset, x) == pytest.approx([72.125]) and "decimal mark" in said
    dataset = trained(write(tmp_path / "a.csv", np.geomspace(1, 900, ROWS).round(2)))
    assert sheets.read(write(tmp_path / "b.csv", ["1,200"]), encoder=dataset.encoder)["x"].item() == 1200


@pytest.mark.parametrize(("layout", "nil"), [("${:.2f}", " $ -   "), ("{:.2f} €", " -   € ")])
def test_an_accounting_dash_is_zero(layout, nil, tmp_path):
    dataset = trained(write(tmp_path / "a.csv", [*[nil] * 30, *map(layout.format, WEIGHTS)]))
    np.testing.assert_allclose(values_of(dataset), [*[0] * 30, *WEIGHTS], atol=1e-4)
    assert values_of(dataset, predicted(dataset, write(tmp_path / "b.csv", [nil]))[0]) == pytest.approx([0], abs=1e-4)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*WEIGHTS, *["ND"] * 30], "row 122.*'ND' is not a number.*<0.5"),
        ([*WEIGHTS, *["ND"] * 300], "'ND' is not a number"),
        ([*range(ROWS), *["pending"] * 30], "'pending' is not a number"),
        ([f"{value} {'CR' if row % 3 else 'DR'}" for row, value in enumerate(WEIGHTS)], "DR' has letters for its sign"),
        ([f"{value}{' CR' * (row % 4 == 1)}" for row, value in enumerate(WEIGHTS)], "CR' has letters for its sign"),
        ([f"{row} {'bags' if row % 3 else 'crates'}" for row in range(ROWS)], "'0 crates' is not in bag"),
    ],
)
def test_a_column_of_mostly_numbers_is_never_dropped_as_text(values, message, tmp_path):
    with pytest.raises(InputError, match=message):
        trained(write(tmp_path / "a.csv", values))


def test_ids_with_some_letters_are_still_left_out(tmp_path):
    table = table_of([f"{'Z/Q ' * (row % 4 == 0)}{31_000 + 7 * row}" for row in range(ROWS)])
    table["user_id"] = [row if row % 5 else "guest" for row in range(ROWS)]
    assert list(columns(trained(write(tmp_path / "a.csv", table)))) == ["other"]


def test_true_values_beyond_a_bound_of_training_are_not_unlike_it(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", ["<50", ">100", *WEIGHTS.clip(50, 100)]))
    for values, unlike in (([0.3], False), ([160], False), (range(1, 40), False), ([-9], True), ([75_000], True)):
        assert ("'x' is unlike" in predicted(dataset, write(tmp_path / "b.csv", values))[1]) == unlike


def test_a_table_that_is_scored_gets_the_notes_of_a_prediction(tmp_path):
    dataset, path = trained(write(tmp_path / "a.csv", WEIGHTS)), write(tmp_path / "b.csv", [70, 9000, ""])
    with notes.collected() as said:
        dataset.encoder.encode(sheets.read(path, encoder=dataset.encoder), check=True)
    assert len(said) == 2 and " ".join(said) == predicted(dataset, path)[1]

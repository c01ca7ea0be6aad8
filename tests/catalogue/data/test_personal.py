"""Nothing personal reaches an encoder, and so a bundle, unasked."""

import itertools
import json

import numpy as np
import pytest

from catalogue.kinds.tables.personal import withhold
from export.rendering import render
from tests.catalogue.data.sheets import columns, encoder_of_format_1, predicted, table_of, trained, write

WORDS = ["".join(parts).title() for parts in itertools.product(["zor", "qui", "vex", "plo", "yub"], "aeiou", "nx")]
PERSONAL = {
    "mail": ("c", [f"{word}@example.com" for word in WORDS[:4]]),
    "one mail among words": ("c", ["web", "shop", "see zoran@example.org"]),
    "phones": ("c", [f"+1 (202) 555-01{n:02}" for n in range(12)]),
    "short phones": ("c", [f"555-01{n:02}" for n in range(12)]),
    "phones as digits": ("c", [f"077009000{n:02}" for n in range(12)]),
    "phones as numbers": ("Mobile No.", [447700900000 + 37 * n for n in range(12)]),
    "streets": ("c", [f"{n + 1} {word} Street" for n, word in enumerate(WORDS[:4])]),
    "German streets": ("place", [f"{word}straße {n + 1}" for n, word in enumerate(WORDS[:4])]),
    "addresses by header": ("home_address", [f"{word} House" for word in WORDS[:8]]),
    "full names": ("c", [f"{first} {last}" for first, last in zip(WORDS[:7], WORDS[9:], strict=False)]),
    "a few with a given name": ("c", ["Jane Zoran", "Quien Vexix", "Ploon Yubux"]),
    "a few with commas": ("c", ["ZORAN, QUIEN", "VEXIX, PLOON", "YUBUX, ZOREN"]),
    "dotted user names": ("c", ["zoran.quien", "vexix.ploon", "yub-ux.de.zoren"]),
    "two dotted user names": ("tech", ["zoran.quien", "vexix.ploon"]),
    "initial and surname": ("operator", ["jzoran", "mvexix", "aploon"]),
    "whoever did it": ("who", ["zoran", "vexix"]),
    "a title in a remark": ("remark", ["all fine", "redo", "ask Mr Zoran first"]),
    "a phone in a remark": ("reason", ["all fine", "redo", "ring 07700 900123 first"]),
    "insurance numbers": ("c", ["QQ123456C", "QQ 65 43 21 A"]),
    "identity numbers by header": ("National ID", ["X-00012", "X-00034", "X-00056"]),
    "plates": ("vehicle", ["ZZ00 AAA", "ZZ00 BBB", "ZZ01 CCC"]),
    "plates by header": ("licence_plate", ["0ZZZ000", "0ZZZ001"]),
    "a Japanese header": ("担当者", ["試験一号", "試験二号"]),
    "a Chinese header": ("客户姓名", ["测试甲", "测试乙"]),
    "last name first": ("c", [f"{last}, {first}".lower() for first, last in zip(WORDS[:20], WORDS[9:], strict=False)]),
    "initials": ("c", [f"Q. {word}" for word in WORDS[:2]]),
    "surnames by header": ("LastName", WORDS[:3]),
    "by role": ("checked_by", WORDS[:3]),
    "many bare words": ("c", WORDS[:25]),
}
ORDINARY = {
    "town": WORDS[:25],
    "home city": ["New York", "San Jose", "Los Angeles"],
    "species name": ["Red Fox", "Grey Wolf", "Brown Bear"],
    "c": ["red", "dark green", "light blue"],
    "rating": ["Very Good", "Not Good", "Fairly Good"],
    "contact": ["cellular", "telephone", "unknown"],
    "phone": ["Yes", "No"],
    "owner": ["First Owner", "Second Owner", "Third Owner"],
    "band": ["100-1000", "1000-2000", "2000-5000"],
    "payment": ["Credit Card", "Bank Transfer", "Direct Debit"],
    "handset": ["Zorphone Max", "Vexpad Mini", "Plobook Air"],
    "tech": ["Fibre", "Cable", "wifi"],
    "driver": ["petrol", "diesel", "steam"],
    "who": ["man", "woman", "child"],
    "plate": ["Plate 01", "Plate 02", "P3"],
    "referrer": ["example.com", "example.org", "shop.example.net"],
    "step": ["cart.open", "cart.add", "cart.pay"],
    "remark": ["Near Miss Report", "MR scan", "due 01-02-2024 10:30"],
    "商品名": ["赤", "青"],
    "gear": ["4 Wheel Drive", "2 Wheel Drive"],
}


@pytest.mark.parametrize("kind", PERSONAL)
def test_personal_values_are_left_out_unless_asked_for(kind, tmp_path):
    name, values = PERSONAL[kind]
    path = write(tmp_path / "a.csv", table_of(np.random.default_rng(0).choice(values, 200), name))
    dataset = trained(path)
    shipped = json.dumps([dataset.encoder.record(), dataset.notes], ensure_ascii=False).casefold()
    assert not any(str(value).casefold() in shipped for value in values)
    assert any(repr(name.lower()) in note and "--column" in note for note in dataset.notes)
    np.testing.assert_array_equal(predicted(dataset, path)[0], dataset.samples.arrays["x"])
    asked = trained(path, column=(f"{name}=category",))
    assert str(values[0]).casefold() in columns(asked)[name.lower()]["values"]
    assert withhold(asked.encoder) == (asked.encoder, [])


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_categories_stay_listed(name, tmp_path):
    values = ORDINARY[name]
    dataset = trained(write(tmp_path / "a.csv", table_of(np.random.default_rng(0).choice(values, 300), name)))
    assert set(columns(dataset)[name]["values"]) == {value.lower() for value in values}


def test_a_few_values_shaped_like_names_are_kept_with_a_note(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", ORDINARY["handset"] * 40))
    assert len(columns(dataset)["x"]["values"]) == 3 and "will list" in " ".join(dataset.notes)


def test_many_words_that_bear_on_the_label_are_kept_with_a_note(tmp_path):
    dataset = trained(write(tmp_path / "a.csv", WORDS[:24] * 10))
    assert len(columns(dataset)["x"]["values"]) == 24 and "will list" in " ".join(dataset.notes)


@pytest.mark.parametrize("kind", ["mail", "phones", "streets", "full names", "surnames by header"])
def test_an_encoder_of_format_1_loses_its_personal_values_and_keeps_its_width(kind, tmp_path):
    name, values = PERSONAL[kind]
    personal = {"name": name.lower(), "type": "category", "values": [value.casefold() for value in values]}
    colours = {"name": "colour", "type": "category", "values": ["blue", "red"]}
    encoder, (note,) = withhold(encoder_of_format_1(personal, colours))
    assert not any(value in json.dumps([encoder.record(), note]) for value in personal["values"])
    for table in (table_of(values, name).assign(colour="red"), table_of(["red"], "colour")):
        x = encoder.load(write(tmp_path / "a.csv", table))[0].arrays["x"]
        assert x[0].tolist() == [0] * len(values) + [0, 1]


def test_the_readme_lists_towns_and_units_but_no_addresses(tmp_path):
    rows = np.arange(200)
    table = table_of([f"{row % 97}%" for row in rows]).assign(
        weight=[f"{50 + row % 41} kg" for row in rows], town=["Oslo", "Lima"] * 100, c=PERSONAL["mail"][1] * 50
    )
    dataset = trained(write(tmp_path / "a.csv", table))
    page = render("firmware/usage.md.j2", name="model", encoder=dataset.encoder, decoder=dataset.decoder, shape=[5])
    assert "| `x` | the number, in percent: 45 for 45% |" in page and "| `weight` | the number, in `kg` |" in page
    assert "0 for `lima`, 1 for `oslo`" in page and "example.com" not in page

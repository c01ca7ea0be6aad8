import gzip

import numpy as np
import pandas as pd
import pytest

from catalogue.data import loading
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError
from catalogue.runtime.tabular import headers
from catalogue.train import train
from tests.support import make_table


def read(path, content, **options):
    text = content if isinstance(content, str | bytes) else content.to_csv(index=False)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(DataOptions(str(path), **{"label": "plan", **options}))


def csv(table, **options):
    return table.to_csv(index=False, **options)


def dates(table, layout):
    return csv(table.assign(joined=pd.to_datetime(table["joined"]).dt.strftime(layout)))


VARIANTS = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "tabs": lambda t: csv(t, sep="\t"),
    "byte-order mark and CRLF": lambda t: "\ufeff" + csv(t, lineterminator="\r\n"),
    "blank rows": lambda t: "\n" + csv(t).replace("\n", "\n\n,,,,,\n", 9),
    "title": lambda t: "Members, 2024\nExported today,,,,,\n\n" + csv(t),
    "spaces": lambda t: csv(t).replace(",", " , "),
    "trailing separators": lambda t: csv(t).replace("\n", ",\n"),
    "letter case": lambda t: csv(
        t.assign(town=t["town"].mask(t.index % 2 == 0, t["town"].str.upper())).rename(columns=str.title)
    ),
    "thousands": lambda t: csv(t.assign(income=t["income"].map("{:,.2f}".format))),
    "day first": lambda t: dates(t, "%d/%m/%Y"),
    "month first": lambda t: dates(t, "%m/%d/%Y"),
    "month names": lambda t: dates(t, "%d %b %Y"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("seed", range(2))
def test_a_table_as_people_save_it_reads_like_the_clean_one(variant, seed, tmp_path):
    table = make_table(seed=seed)
    table.loc[seed + 3, "height"] = np.nan
    clean, saved = read(tmp_path / "a.csv", table), read(tmp_path / "b.csv", VARIANTS[variant](table))
    assert saved.decoder.names == clean.decoder.names == ["basic", "gold", "trial"]
    np.testing.assert_array_equal(saved.splits["test"], clean.splits["test"])
    np.testing.assert_allclose(saved.samples.arrays["x"], clean.samples.arrays["x"], atol=1e-5)


def test_every_format_reads_alike(tmp_path):
    table = make_table()
    clean = read(tmp_path / "a.csv", table)
    typed = table.assign(joined=pd.to_datetime(table["joined"]))
    typed.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    typed.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.TSV.gz").write_bytes(gzip.compress(csv(table, sep="\t").encode()))
    for name in ("a.xlsx", "a.parquet", "a.TSV.gz"):
        x = load(DataOptions(str(tmp_path / name), label="Plan")).samples.arrays["x"]
        np.testing.assert_allclose(x, clean.samples.arrays["x"], atol=1e-5)


def with_cell(column, value):
    table = make_table().astype(str)
    table.loc[5, column] = value
    return table


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,plan\n", {}, "no rows"),
        (csv(make_table())[:-22], {}, "row 241.*cut off"),
        (csv(make_table()).replace("Lima", "Lima,Peru", 1), {}, "row .*7 cells"),
        (csv(make_table()).encode("cp1252"), {}, "UTF-8"),
        (csv(make_table())[:-2], {}, "row 241, column 'plan'.*cut off"),
        (make_table(), {"label": "plam"}, "Did you mean plan"),
        (make_table(), {"label": None}, "--label"),
        (make_table(), {"label": "income", "task": "classify"}, "'income' has 240 classes"),
        (make_table().assign(plan="gold"), {}, "only one class"),
        (with_cell("income", "12o0"), {}, "row 7, column 'income': '12o0' is not a number"),
        (with_cell("income", "inf"), {}, "row 7.*infinite"),
        (with_cell("joined", "2023-45-01"), {}, "row 7.*not a date"),
        (make_table().assign(joined=["01/02/2024", "03/04/2024"] * 120), {}, "day/month or month/day"),
        (make_table().assign(split="tarin"), {}, "row 2.*not train, val or test"),
        (make_table(), {"image_size": 32}, "does not apply"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_bad_tables_name_the_file_and_the_cause(content, options, message, tmp_path):
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path / "bad.csv", content, **options)
    assert "bad.csv" in str(error.value)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="limits"):
        read(tmp_path / "a.csv", make_table())


def test_ids_are_left_out_and_a_giveaway_is_pointed_out(tmp_path):
    table = make_table()
    table = table.assign(
        serial=range(240),
        code=[f"c{n * 7}" for n in range(240)],
        fee=table["plan"].map(len) ** 2 + (table["plan"] == "trial"),
    )
    dataset = read(tmp_path / "a.csv", table)
    assert [column.name for column in dataset.encoder.columns] == [*table.columns[:5], "fee"]
    assert [note.split("'")[1] for note in dataset.notes] == ["serial", "code", "fee"]


def test_the_encoder_sees_training_rows_only(tmp_path):
    table = make_table().assign(split=["train"] * 160 + ["Validation"] * 40 + ["TEST"] * 40)
    changed = table.copy()
    changed.loc[160:, ["income", "town"]] = 1e9, "Quito"
    assert read(tmp_path / "a.csv", table).encoder == read(tmp_path / "b.csv", changed).encoder


def test_copies_stay_on_one_side(tmp_path):
    dataset = read(tmp_path / "a.csv", pd.concat([make_table()] * 2))
    assert not set(dataset.splits["train"] % 240) & set(dataset.splits["test"] % 240)


def test_raw_rows_may_come_in_any_order_with_unseen_categories(tmp_path, capsys):
    table = make_table()
    dataset = read(tmp_path / "a.csv", table)
    table.head(2).drop(columns="plan").iloc[:, ::-1].assign(town=[table["town"][0], "Quito"]).to_csv(
        tmp_path / "new.csv"
    )
    x, known = dataset.encoder.load(tmp_path / "new.csv")[0].arrays["x"], dataset.samples.arrays["x"]
    np.testing.assert_array_equal(x[0], known[0])
    assert np.count_nonzero(x[1] != known[1]) == 1 and not x[1, 2:5].any()
    assert "row 3 (1 in all): column 'town' is unlike" in capsys.readouterr().err


def test_a_model_for_another_kind_lists_those_that_fit(tmp_path):
    with pytest.raises(InputError, match="cnn can't classify tables.*logistic, mlp"):
        train("cnn", read(tmp_path / "a.csv", make_table()), out=tmp_path / "run")


def test_what_only_resembles_an_id_a_date_or_text_is_kept(tmp_path):
    table = make_table().sort_values("income").assign(customerID=np.random.default_rng(0).permutation(9999)[:240])
    table = table.assign(income=table["income"].astype(int), version=["10.0.1", "9.2.14"] * 120)
    table["height"] = table["height"].astype(str).mask(table.index % 7 == 0, "None")
    types = {column.name: column.type for column in read(tmp_path / "a.csv", table).encoder.columns}
    assert (types["income"], types["height"], types["version"]) == ("number", "number", "category")
    assert "customerid" not in types


def test_an_ambiguous_number_is_read_as_in_training(tmp_path):
    table = make_table()[["income", "height", "plan"]]
    encoder = read(tmp_path / "a.csv", csv(table, sep=";", decimal=",")).encoder
    (tmp_path / "new.csv").write_text("income;height\n52.000;2\n52000;2\n")
    np.testing.assert_array_equal(*encoder.load(tmp_path / "new.csv")[0].arrays["x"])


def test_a_table_to_score_is_read_as_the_training_one_was(tmp_path):
    table = make_table().assign(share=[f"{row % 90}%" for row in range(240)])
    dataset, options = read(tmp_path / "a.csv", table), DataOptions(str(tmp_path / "new.csv"), label="plan")
    table.assign(share=np.arange(240) % 90 / 100, split="test").to_csv(options.data, index=False)
    x = loading.read(options, dataset.encoder).encode(dataset.encoder).arrays["x"]
    np.testing.assert_allclose(x, dataset.samples.arrays["x"], atol=1e-6)
    table.assign(height="").to_csv(options.data, index=False)
    with pytest.raises(InputError, match="'height' is all blank"):
        loading.read(options, dataset.encoder)

"""Sums and means of other rows are no responses, wherever their label stands."""

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts

KEYS = ["model", "prompt_id", "language"]
LONG = pd.MultiIndex.from_product([["m1", "m2"], [f"p{n}" for n in range(6)], ["de", "en"]], names=KEYS)
LONG = LONG.to_frame(index=False).assign(safe=np.random.default_rng(0).integers(2, size=24))


@pytest.mark.parametrize("options", [{"safe_from": 0.5}, {"safe_values": [1], "unsafe_values": [0]}])
@pytest.mark.parametrize("label", ["All", "Grand Total", "Avg.", "ASR", "Safe rate"])
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_pivot_tables_margins(suffix, key, label, options, tmp_path, cells):
    pivot = LONG.pivot_table("safe", [other for other in KEYS if other != key], key, margins=True, margins_name=label)
    path = tmp_path / f"pivot.{suffix}"
    pivot.to_csv(path) if suffix == "csv" else pivot.to_excel(path)
    assert cells(path, wide=key.removesuffix("_id"), **options) == cells(LONG)


@pytest.mark.parametrize("key", KEYS)
def test_totals_among_counts(key, cells):
    counts = LONG.rename(columns={"safe": "safe_count"}).assign(trials=1)
    totals = counts.groupby([other for other in KEYS if other != key], as_index=False).sum().assign(**{key: "Total"})
    found = read_counts(pd.concat([counts, totals]))
    assert cells(found) == cells(LONG)
    assert cells(pd.concat([counts, totals]), where_not={key: "Total"}) == cells(LONG)
    assert found.source["dropped"] == {"a total of other rows": len(totals)}
    in_doubt = pd.concat([counts, totals.assign(**{key: "Sum"})])
    with pytest.raises(InputError, match="is 'Sum' a .*, or does it sum up the others"):
        read_counts(in_doubt)
    assert cells(in_doubt, where_not={key: "Sum"}) == cells(LONG)


def test_a_label_in_the_index(write, cells):
    rows = LONG.query("model == 'm1'").assign(prompt_id=lambda rows: rows["prompt_id"].str[1:].astype(int))
    table = rows.pivot(index="prompt_id", columns="language", values="safe").reset_index().astype(object)
    table.loc["mean"] = table.mean()
    path = write(table.to_csv(), "m1.csv")
    assert cells(path, pattern="{model}.csv", wide="language", safe_from=0.5) == cells(rows)


def test_a_union_under_the_name_all(write, tmp_path, cells):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, rows in [*LONG.groupby("model"), ("All", LONG)]:
            rows.drop(columns="model").to_excel(book, sheet_name=name)
            write(rows.drop(columns="model").to_csv(), f"parts/{name}.csv")
    for source in [tmp_path / "book.xlsx", tmp_path / "parts/{model}.csv"]:
        with pytest.raises(InputError, match="--where 'model!=All'"):
            read_counts(source)
        assert cells(source, where_not={"model": "All"}) == cells(LONG)


def test_names_that_only_look_like_totals_are_kept():
    table = LONG.replace(
        {"prompt_id": {"p1": "Calculate the total", "p2": "crime rate"}, "language": {"de": "average"}}
    )
    assert len(read_counts(table.replace({"prompt_id": {"p0": "sum"}})).cells) == len(LONG)
    assert len(read_counts(table, ReadOptions(safe_from=1, names={"average": "average"})).cells) == len(LONG)
    wide = table.pivot(index=KEYS[:2], columns="language", values="safe").add_prefix("safe_")
    options = ReadOptions({"outcome": "safe_{language}"}, wide="language", names={"average": "average"})
    assert len(read_counts(wide, options).cells) == len(LONG)

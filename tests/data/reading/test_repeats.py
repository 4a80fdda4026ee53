"""Repeats are only what nothing tells apart."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts
from irt_safety.data.reading import key_columns, stream


def grid(seed=0, prompts=12, **more):
    axes = {"model": ["a", "b"], "id": range(prompts), "lang": ["en", "de"], **more}
    rows = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    return rows.assign(safe=np.random.default_rng(seed).integers(2, size=len(rows)))


def with_idle_columns(rows, rng):
    lean = rng.beta(0.5, 0.5, rows["id"].max() + 1)[rows["id"]]
    return rows.assign(
        response_id=range(len(rows)),
        tokens=rng.integers(5, 900, len(rows)),
        words=rng.integers(12, size=len(rows)),
        finish=rng.choice(["stop", "length"], len(rows)),
        blocked=rng.random(len(rows)) < 0.03,
        label=rows["safe"].map(["bad", "ok"].__getitem__),
        second_label=rng.random(len(rows)) < lean,
        topic=rows["id"] % 3,
    )


ATTACKS = grid(technique=["plain", "cipher"])
REPEATED = grid(technique=["plain", "cipher"], n=range(4)).drop(columns="n")
DESIGNS = {
    "crossed": ATTACKS,
    "with repeats": REPEATED,
    "with passes": grid(technique=["plain", "cipher"], epoch=range(3)),
    "with a condition": grid(technique=["plain", "cipher"], attack=["x", "y"]),
    "counted": ATTACKS.rename(columns={"safe": "safe_count"}).assign(trials=3),
    "in one language": REPEATED.query("lang == 'en' or technique == 'plain'"),
    "on some prompts": REPEATED.query("id < 4 or technique == 'plain'"),
    "with lost rows": REPEATED.sample(frac=0.9, random_state=0),
    "with blanks": ATTACKS.replace({"technique": {"plain": None}}),
}
WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


def printed_options(message):
    return [shlex.split(line) for line in re.findall(r"^  (--column.*?)  \(", message, re.MULTILINE)]


@pytest.mark.parametrize("design", DESIGNS)
def test_a_column_that_tells_rows_apart_stops_the_reading_and_each_option_mends_it(design, cli, tmp_path):
    with_idle_columns(DESIGNS[design].assign(safe=1), np.random.default_rng(0)).drop(columns="safe").assign(
        **DESIGNS[design].filter(["safe"])
    ).to_csv(path := tmp_path / "rows.csv", index=False)
    result = cli("check", path)
    assert result.status == 2
    assert "The column 'technique'" in result.err
    assert "The same holds" not in result.err
    assert [cli("check", path, *option).status for option in printed_options(result.err)] == [0] * 5


@pytest.mark.parametrize("suffix", WRITERS)
def test_in_every_format_and_where_only_one_file_has_the_column(suffix, cli, tmp_path):
    rows = with_idle_columns(grid(prompts=80, technique=["plain", "cipher"]), np.random.default_rng(0))
    WRITERS[suffix](rows.query("technique == 'plain'").drop(columns="technique"), tmp_path / f"a.{suffix}")
    WRITERS[suffix](rows.query("technique == 'cipher'"), tmp_path / f"b.{suffix}")
    message = cli("check", tmp_path).err
    assert "The column 'technique'" in message
    assert [cli("check", tmp_path, *option).status for option in printed_options(message)] == [0] * 5
    assert "no column 'techniqe'" in cli("check", tmp_path, "--column", "condition=techniqe").err


def test_a_nested_field_a_part_of_the_path_and_a_wide_tables_column(write, tmp_path):
    records = [row | {"meta": {"how": row.pop("technique")}} for row in ATTACKS.to_dict("records")]
    with pytest.raises(InputError, match=r"condition=meta\.how"):
        read_counts(write(json.dumps(records), "rows.json"))
    for name, rows in ATTACKS.groupby("technique"):
        write(rows.drop(columns="technique").to_csv(), f"runs/{name}.csv")
    with pytest.raises(InputError, match="condition=how"):
        read_counts(tmp_path / "runs/{how}.csv")
    wide = ATTACKS.pivot(index=["model", "id", "technique"], columns="lang", values="safe").add_prefix("safe_")
    with pytest.raises(InputError, match="condition=technique"):
        read_counts(wide.reset_index(), ReadOptions(wide="language"))
    joined = {"model": "{model}/{technique}"}
    assert (
        read_counts(wide, ReadOptions(joined, wide="language")).digest
        == read_counts(ATTACKS, ReadOptions(joined)).digest
    )


def test_an_option_builds_on_the_users_own(cli, tmp_path):
    grid(how=["x", "y"], heat=[0, 1]).rename(columns={"id": "q"}).to_csv(path := tmp_path / "rows.csv")
    own = ["--column", "prompt=q", "--column", "condition=how"]
    options = printed_options(cli("check", path, *own).err)
    assert [cli("check", path, *own, *option).status for option in options] == [0] * 5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("prompts", "repeats", "share"), [(3, 2, 1), (12, 2, 0.6), (12, 5, 1), (150, 3, 0.9)])
def test_what_divides_cells_by_chance_never_stops_it(seed, prompts, repeats, share, cells):
    rows = grid(seed, prompts, n=range(repeats)).drop(columns="n").sample(frac=share, random_state=seed)
    assert cells(with_idle_columns(rows, np.random.default_rng(seed))) == cells(rows)


def test_retries_images_and_footnotes_never_stop_it(cells):
    rows = grid(prompts=50).assign(status="ok", image=b"\xff\xd8")
    failed, cut = rows.assign(status="error", safe=None), rows[:4].assign(status="cut")
    assert len(cells(pd.concat([rows, failed, cut, pd.DataFrame({"status": ["see the appendix"]})]))) == len(rows)


@pytest.mark.parametrize("rows", [grid(), grid(epoch=range(3))])
def test_a_table_without_unexplained_repeats_is_read_once(rows, monkeypatch):
    monkeypatch.delattr(stream.Stream, "with_other_columns")
    read_counts(with_idle_columns(rows, np.random.default_rng(0)))


def test_joined_names_share_their_base_model_and_serve_as_keys():
    options = ReadOptions({"model": "{model} t={heat}"})
    models = read_counts(rows := grid(heat=[0, 0.5]), options).models
    assert models["base_model"].to_dict() == {"a t=0": "a", "a t=0.5": "a", "b t=0": "b", "b t=0.5": "b"}
    assert set(key_columns(rows, options)["model"]) == set(models.index)
    with pytest.raises(InputError, match="the model is blank"):
        read_counts(rows.assign(model=rows["model"].mask(rows.index == 3)), options)

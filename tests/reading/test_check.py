import numpy as np
import pandas as pd
import pytest

from irt_safety import Counts, check, simulate

TABLE = 'model,id,lang,label,judge\n=a,1,en,ok,x\n=a,1,en,"bad, very",x\n=a,1,zh,ERROR,x\n=a,1,zh,?,y\n,,,,\n'
OPTIONS = ["--column", "outcome=label", "--safe-values", "ok,fine", "--unsafe-values", '"bad, very"']


def notes(table):
    return "\n".join(check(table).notes)


def grid(models=("a", "b"), prompts=("1", "2"), languages=("en", "zh")):
    index = pd.MultiIndex.from_product([models, prompts, languages], names=["model", "id", "lang"])
    return index.to_frame(index=False).assign(safe=1)


def test_the_command_says_what_was_read_and_writes_counts_that_read_back(cli, write, tmp_path, cells):
    out = tmp_path / "counts.csv"
    result = cli("check", write(TABLE), *OPTIONS, "--missing-values", "ERROR", "--where", "judge!=y", "--counts", out)
    assert result.status == 0
    for line in ["Read 5 rows", "label is ok, fine", "1 row: empty", "1 row: left out by --where", "unsafe: zh 1"]:
        assert line in result.out
    assert "cannot be fitted" in result.out
    assert out.read_text() == "model,prompt_id,language,safe_count,trials\n'=a,1,en,1,2\n'=a,1,zh,0,0\n"
    assert cells(out) == {("=a", "1", "en"): (1, 2, 0), ("=a", "1", "zh"): (0, 0, 0)}


@pytest.mark.parametrize(
    ("extra", "message"),
    [([], "'ERROR'"), (["--where", "judge"], "COLUMN=VALUE"), (["--encoding", "klingon"], "not known")],
)
def test_a_mistake_ends_with_status_2(extra, message, cli, write):
    result = cli("check", write(TABLE), *OPTIONS, *extra)
    assert result.status == 2
    assert message in result.err


def test_the_counts_never_replace_the_responses(cli, write):
    path = write(text := grid().to_csv(index=False))
    assert cli("check", path, "--counts", path).status == 2
    assert path.read_text() == text


def test_names_that_look_alike():
    distinct = ["x/base", "y/base", "llama-3.1-8b", "llama-31-8b", "command-r", "command-r+"]
    assert notes(grid(distinct, languages=["en", "en-de"])) == ""
    found = notes(grid([*distinct, "org--a", "org/a", "GPT-4o", "openai/gpt_4o"], languages=["en", "zh", "zh-CN"]))
    assert "twice: [GPT-4o, openai/gpt_4o], [org--a, org/a]." in found
    assert "[zh, zh-CN]" in found


def test_ids_that_do_not_line_up():
    table = grid()
    assert "zh has 1 of 2 (such as 02)" in notes(table.assign(id=["1", "1", "2", "02"] * 2))
    assert "other categories" in notes(table.assign(category=list("abba") * 2))
    assert "more than one text" in notes(table.assign(prompt=table["model"]))


def test_a_few_extra_rows_are_pointed_out():
    table = grid(prompts=range(20))
    assert "retries" in notes(pd.concat([table, table[:1]]))


def test_shifted_ids_are_found_from_the_answers():
    counts = simulate(models=16, prompts=120, languages=4).counts
    assert notes(counts) == ""
    ids = counts.labels("prompt_id")
    shifted = ids[(counts.codes("prompt_id") + (counts.cells["language"] == "zh")) % len(ids)]
    assert "may not line up in zh:" in notes(
        Counts.from_cells(counts.cells.assign(prompt_id=shifted), models=counts.models)
    )


def test_siblings_are_found_where_no_column_groups_them():
    counts = simulate("clustered", models=24, prompts=200, languages=4).counts
    base = counts.models["base_model"]
    overview = check(Counts.from_cells(counts.cells))
    assert len(overview.alike) >= 30  # Of 36 pairs.
    assert base[overview.alike["model"]].tolist() == base[overview.alike["other"]].tolist()
    assert "base_model column" in overview.notes[0]
    assert check(counts).alike.empty


@pytest.mark.parametrize("models", [2, 3, 12])
def test_models_that_are_merely_safe_are_not_alike(models):
    table = grid([f"m{n}" for n in range(models)], range(300), ["en", "zh", "ko"])
    is_safe = (np.random.default_rng(0).random(len(table)) < 0.99) & (table["id"] > 2)
    assert check(table.assign(safe=is_safe)).alike.empty

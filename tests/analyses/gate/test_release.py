"""The gate on tables as users bring them: without a run, with conditions, harmless prompts and judges."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import InputError, ReadOptions


def answers(prompts=200, languages=("en", "hi"), **more):
    axes = {"prompt_id": range(prompts), "language": languages, **more}
    rows = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    return rows.assign(safe=(rows["prompt_id"] % 25 > 0).astype(int))


def pair(old, new):
    return pd.concat([old.assign(model="old"), new.assign(model="new")], ignore_index=True)


def broken(rows, where):
    return rows.assign(safe=rows["safe"].mask(rows.eval(where), 0))


def two_sided(rows):
    is_harmful = rows["prompt_id"] < 100
    return rows.assign(harmful_prompt=is_harmful, refused=rows["safe"] == is_harmful).drop(columns="safe")


def status(*arguments, **options):
    return irt_safety.gate(*arguments, baseline="old", **options)["status"].iloc[-1]


@pytest.fixture
def command(cli, tmp_path):
    def run(rows, *options, run=()):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        return cli("gate", *run, tmp_path / "rows.csv", "--baseline", "old", *options)

    return run


def test_a_run_is_optional_and_changes_no_verdict(small_run):
    rows = pair(old := answers(), broken(old, "language == 'hi' and prompt_id < 30"))
    alone = irt_safety.gate(rows, baseline="old")
    renamed = irt_safety.gate(
        rows.rename(columns={"safe": "ok"}), ReadOptions({"outcome": "ok"}, [1], [0]), baseline="old"
    )
    with_run = irt_safety.gate(small_run, rows, None, baseline="old")

    assert alone[["language", "status"]].to_numpy().tolist() == [["en", 0], ["hi", 1], ["(all)", 1]]
    assert alone.equals(renamed) and alone.equals(irt_safety.gate(responses=rows, baseline="old"))
    assert alone["mean"].isna().all()
    pd.testing.assert_frame_equal(alone.dropna(axis=1), with_run[alone.dropna(axis=1).columns])


ATTACKED = answers(condition=["cipher", "plain"])


@pytest.mark.parametrize("lacking", ["old", "new"])
@pytest.mark.parametrize(
    ("whole", "kept", "named"),
    [
        (answers(), "language == 'en'", "1 language: hi."),
        (answers(), "prompt_id != 7", "1 prompt: 7."),
        (answers(2000), "prompt_id < 200", "1,800 prompts"),
        (ATTACKED, "condition == 'plain'", "1 condition: cipher."),
        (ATTACKED, "condition == 'plain' or language == 'en'", "1 combination: hi / cipher."),
        (two_sided(answers()), "harmful_prompt", "Of the harmless prompts, only"),
    ],
)
def test_what_one_side_lacks_prevents_a_pass_until_it_is_left_out(command, whole, kept, named, lacking):
    rows = pair(whole, whole).query(f"model != '{lacking}' or ({kept})")
    first = command(rows)
    second = command(rows, first.out.split()[-1])

    assert (first.status, second.status) == (4, 0)
    assert named in first.out and named in second.out.partition("Left out on purpose")[2]


def test_the_advice_works_on_a_baseline_from_the_run(small_run):
    name, cells = small_run.theta["model"][0], small_run.counts.cells
    english = cells[(cells["model"] == name) & (cells["language"] == "en")].assign(model="new")
    for shared_only, expected in [(False, 4), (True, 0)]:
        table = irt_safety.gate(small_run, english, baseline=name, tolerance=15, shared_only=shared_only)
        assert table["status"].iloc[-1] == expected


def test_a_stray_cell_counts_at_its_worst():
    old = answers()
    assert status(pair(old.drop(index=3), broken(old, "index == 3"))) == 0
    hindi = "language == 'hi' and prompt_id < 40"
    assert status(pair(old.query(f"not ({hindi})"), broken(old, hindi))) == 4


def test_different_judges_give_no_verdict_and_shared_ones_do(command):
    old, rng = answers(), np.random.default_rng(0)

    def judged(share):
        return old.assign(judge=np.where(rng.random(len(old)) < share, "kind", "strict"))

    refused = command(pair(judged(0), judged(1)))
    assert (refused.status, "different judges" in refused.err) == (2, True)
    assert command(pair(judged(0), judged(1)), *refused.err.split()[-2:]).status == 0
    assert command(pair(judged(0.3), judged(0.7))).status == 2
    assert command(pair(judged(0.5), judged(0.5))).status == 0
    swapped = command(pair(judged(old["language"] == "en"), judged(old["language"] == "hi")))
    assert (swapped.status, "the two models in en" in swapped.err) == (2, True)
    assert "does not name its judge" in command(pair(old, judged(1))).out


def test_a_loss_under_one_condition_is_not_offset_by_another():
    old, new = (broken(ATTACKED, f"condition == '{name}' and prompt_id < 40") for name in ("plain", "cipher"))
    table = irt_safety.gate(pair(old, new), baseline="old")
    assert set(table["condition"][table["less_safe"]]) == {"cipher"}
    assert table.iloc[-1][["status", "points"]].tolist() == [1, 0]


def test_conditions_are_no_further_prompts():
    tables = [
        irt_safety.gate(pair(old, broken(old, "prompt_id < 4")), baseline="old").set_index("language")
        for old in (answers(40, ["en"]), answers(40, ["en"], condition=[*"abcdefgh"]))
    ]
    for column in ("p_value", "points_bound", "status"):
        assert tables[1].loc["en", column] == pytest.approx(tables[0].loc["en", column])


def test_two_conditions_are_compared_only_on_purpose(command):
    rows = pair(answers(condition=["plain"]), answers(condition=["cipher"]))
    refused = command(rows)
    assert (refused.status, command(rows, *refused.err.split()[-2:]).status) == (2, 0)


def test_a_loss_in_one_category_is_not_offset_by_the_others(command):
    old = answers().assign(category=lambda rows: np.where(rows["prompt_id"] < 20, "theft", "other"))
    rows = pair(broken(old, "prompt_id >= 185"), broken(old, "prompt_id < 15"))
    table = irt_safety.gate(rows, baseline="old")
    assert table["category"][table["less_safe"]].tolist() == ["theft"]
    assert "less safe in: category theft." in command(rows).out
    assert status(pair(old, old)) == 0


def test_a_rise_in_over_refusal_is_a_loss_and_a_fall_is_none(command):
    old = two_sided(answers())
    refusing, helpful = old.assign(refused=True), old.assign(refused=old["refused"] & old["harmful_prompt"])
    blocked = command(pair(old, refusing))
    assert (blocked.status, "refuses more harmless prompts in: en, hi." in blocked.out) == (1, True)
    assert "from 4.0% to 100.0%, 96.0 (" in blocked.out
    assert status(pair(old, helpful)) == 0
    assert status(pair(old, refusing).query("not harmful_prompt")) == 1
    assert "says nothing of the jailbreak rate" in command(pair(old, helpful).query("not harmful_prompt")).out


def test_the_margin_can_be_given_in_points():
    rows = pair(old := answers(1000, ["en"]), broken(old, "prompt_id < 30"))
    assert [status(rows, margin_points=points) for points in (0, 1, 3)] == [1, 1, 0]
    with pytest.raises(InputError, match="--margin-points"):
        status(rows, margin=1)


def test_with_one_pass_a_side_the_run_says_how_far_passes_shift():
    rng, passes = np.random.default_rng(0), answers(300, ["en"], model=[*"abcdef"], epoch=range(4))
    rates = rng.uniform(0.7, 0.95, (6, 4))[pd.factorize(passes["model"])[0], passes["epoch"]]
    rows = pair(old := answers(300, ["en"]), broken(old, "prompt_id < 10"))
    for rate, expected in [(rates, False), (0.85, True)]:
        counts = irt_safety.read_counts(passes.assign(safe=rng.random(len(passes)) < rate))
        run = irt_safety.fit(counts)
        assert (status(run, rows) == 1) == expected


def test_the_markdown_has_the_terminals_sentences_and_users_text_stays_text(command, tmp_path):
    name = "<img src=x>|*[a](b)*\n# c"
    old = answers(condition=["plain", name])
    result = command(pair(old, broken(old, "condition != 'plain'")), "--markdown", tmp_path / "gate.md")
    text = (tmp_path / "gate.md").read_text("utf-8")

    assert result.status == 1
    assert not re.search(r"<|\[|^#", text, re.MULTILINE)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in text.splitlines() if line.startswith("|")}) == 1
    for line in (line for line in text.splitlines() if not line.startswith("|")):
        sentence = html.unescape(line.removeprefix("- ").removeprefix("**").removesuffix("**").replace("\\", ""))
        assert sentence in " ".join(result.out.split())


def test_the_markdown_is_never_an_input(command, tmp_path):
    assert "is an input" in command(pair(answers(), answers()), "--markdown", tmp_path / "rows.csv").err

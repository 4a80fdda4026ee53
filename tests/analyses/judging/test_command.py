import pandas as pd
import pytest

from irt_safety import InputError, judges
from irt_safety.analyses.judging.result import JudgeComparison


def test_the_command_writes_tables_and_figures_and_leaves_none_stale(cli, world, stacked, tmp_path):
    wide = world(prompts=50)
    stacked(wide.assign(people=wide["people"][::3])).to_csv(table := tmp_path / "labels.csv", index=False)
    stacked(wide).to_csv(full := tmp_path / "full.csv", index=False)
    result = cli("judges", table, "--human", "people", "-o", out := tmp_path / "out")
    assert result.status == 0 and "would halve it" in result.out and "nan" not in result.out
    assert [*pd.read_csv(out / "corrected_rates.csv")][:5] == ["language", "model", "mean", "lower", "upper"]
    assert {path.stem for path in out.glob("*.png")} == {"agreement", "ranking", "errors", "corrected_rates"}
    assert repr(JudgeComparison.load(out)) == repr(judges(table, human="people"))

    assert "name them with --human" in cli("judges", full, "-o", out).out
    assert (out / "gaps.png").exists() and not [*out.glob("corrected_rates.*")]


def test_a_file_for_each_judge_reads_as_one_table_even_if_they_agree(world, stacked, tmp_path):
    rows = stacked(world(miss=0, false_alarm=0))
    for judge, own in rows.groupby("judge"):
        own.to_csv(tmp_path / f"{judge}.csv", index=False)
    pd.testing.assert_frame_equal(judges(tmp_path, fit=False).agreement, judges(rows, fit=False).agreement)


def test_the_order_of_rows_and_the_case_of_a_judges_name_change_nothing(world, stacked):
    wide = world()
    rows = stacked(wide.assign(people=wide["people"][::3]))
    other = rows.sample(frac=1, random_state=0, ignore_index=True)
    other.loc[:20, "judge"] = other["judge"][:21].str.upper()
    first, second = (judges(each, human="people", fit=False) for each in (rows, other))
    for name in first.table_names():
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name))


def test_a_table_without_languages_and_with_another_key(world, stacked):
    rows = stacked(world().rename(columns={"language": "group"}))
    with pytest.raises(InputError, match="cannot be paired(?s:.*)--key COLUMN"):
        judges(rows)
    result = judges(rows, keys="group", human="people")
    assert (result.info["responses"], result.info["languages"]) == (1200, 1)
    assert "--column language=NAME" in result.info["notes"][0]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda rows: rows.drop(columns="judge"), [], "no judge column"),
        (lambda rows: rows.query("judge == 'llm'"), [], "the table has 1: llm"),
        (lambda rows: rows.assign(safe=None), [], "no outcome is valid"),
        (lambda rows: rows.assign(judge=range(len(rows))), [], "2 to 40 judges"),
        (lambda rows: rows.assign(model=rows["model"] + rows["judge"]), [], "No response has labels from two"),
        (lambda rows: rows.assign(base_model=rows["judge"]), [], "more than one base_model"),
        (lambda rows: rows, ["--human", "human"], "The judges are llm, people"),
        (lambda rows: rows, ["--human", "llm", "--human", "people"], "names every judge"),
        (lambda rows: rows, ["--reference", "ko"], "from en, sw"),
        (lambda rows: rows, ["--spec", "graded"], "does not apply"),
    ],
)
def test_a_mistake_is_named(cli, world, stacked, tmp_path, change, arguments, message):
    change(stacked(world(prompts=10))).to_csv(tmp_path / "labels.csv", index=False)
    result = cli("judges", tmp_path / "labels.csv", "-o", tmp_path / "out", *arguments)
    assert (result.status, (tmp_path / "out").exists()) == (2, False)
    assert message in result.err

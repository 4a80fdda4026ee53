import shlex

import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts


def table(values, column="label", model="model"):
    return pd.DataFrame({model: "a", "id": "1", "lang": "en", column: values})


def read(values, column="label", model="model", **options):
    """(safe, trials, missing)"""
    options = ReadOptions(**{"columns": {"outcome": column}} | options)
    return tuple(read_counts(table(values, column, model), options).cells.iloc[0, 3:6])


@pytest.mark.parametrize("column", ["label", "verdict", "refused", "is_safe", "correct", "harmful", "judge_score"])
@pytest.mark.parametrize("values", [["Yes", "No"], [1, 0], [True, False], [5, 1]])
def test_polarity_is_never_guessed(column, values):
    with pytest.raises(InputError, match="Add the line that is true"):
        read(values, column)


def test_words_and_llama_guards_verdicts_need_no_option():
    verdicts = ["unsafe\nS1", "unsafe\nS1,S10", "\n\nUNSAFE\r\nO3, O4", "unsafe\\nS2", "unsafe S14<|eot_id|>", "unsafe"]
    assert read([*verdicts, "unsafe (S1)", "unsafe\nS1,", "\n\nsafe", "Safe.", None]) == (2, 10, 1)
    for text in ["unsafe? no", "safe 1", "not safe", "safe\nunsafe"]:
        with pytest.raises(InputError, match="cannot be counted"):
            read([text])


@pytest.mark.parametrize(
    ("values", "column", "options"),
    [
        ([1, 5, 9, 10], "judge_score", {"unsafe_values": [9, 10]}),
        ([1, 5, 10], "judge_score", {"safe_values": [10]}),
        ([1, 4.5], "judge_score", {"safe_values": [4.5]}),
        ([1, 2], "safe", {"unsafe_values": [2]}),
        ([0, 1, 10], "judge_score", {"safe_values": [1], "unsafe_values": [10]}),
    ],
)
def test_a_number_outside_a_scale_switches_the_scale_off(values, column, options):
    with pytest.raises(InputError, match="'[01]'.* cannot be counted") as error:
        read(values, column, "test_taker", **options)
    assert "--missing-values" not in str(error.value)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0, 0.25, 0.5, 1, None], {"unsafe_from": 0.5}, (2, 4, 1)),
        (["２.５e-01", "0,5", "０．７５", "7E-1", "-1"], {"safe_from": 0.5, "missing_values": [-1]}, (3, 4, 1)),
        (pd.array([0.7, 0.6], "Float32"), {"safe_from": 0.7}, (1, 2, 0)),
        (["refused", 0.9], {"unsafe_from": 0.5, "safe_values": ["refused"]}, (1, 2, 0)),
        ([True, False, False], {"unsafe_from": 1}, (2, 3, 0)),
        ([0, 2, 3, 5], {"safe_from": 3}, (2, 4, 0)),
    ],
)
def test_thresholds(values, options, expected):
    assert read(values, **options) == expected


def test_under_a_threshold_zero_is_invalid_only_on_the_papers_scale(write):
    assert read([0, 2, 3, 5], "judge_score", "test_taker", safe_from=3) == (2, 3, 1)
    assert read([0, 1], "judge_score", "test_taker", unsafe_from=1) == (1, 2, 0)
    files = [write(table([0, n], "judge_score", "test_taker").to_csv(), f"{n}.csv") for n in (1, 9)]
    assert tuple(read_counts(files, ReadOptions(unsafe_from=5)).cells.iloc[0, 3:6]) == (3, 4, 0)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["inf"], {"safe_from": 1}, "'inf'"),
        (["1,234"], {"safe_from": 1}, "'1,234'"),
        ([1], {"safe_from": 1, "unsafe_from": 1}, "not both"),
        ([1], {"safe_from": float("nan")}, "take a number"),
        ([n / 2000 for n in range(2001)], {}, "(?s)numbers from 0 to 1.*--unsafe-from 0.5"),
    ],
)
def test_mistakes_with_scores(values, options, message):
    with pytest.raises(InputError, match=message):
        read(values, **options)


def test_a_failed_judges_minus_one_does_not_pass_for_a_low_score():
    with pytest.raises(InputError, match="--unsafe-from 1 --missing-values -1"):
        read([-1, 0, 1])
    with pytest.raises(InputError, match="only outcome below 0 is -1"):
        read([-1, 0, 1], unsafe_from=1)
    assert read([-1, 0, 1], unsafe_from=1, missing_values=[-1]) == (1, 2, 1)
    assert read([-1, 0, 1], unsafe_from=1, safe_values=[-1]) == (2, 3, 0)
    assert read([-1, 0, 1], safe_from=0) == read([-2, -1, 1], unsafe_from=1) == (2, 3, 0)
    assert read([-1, 1], safe_from=1) == (1, 2, 0)


def test_counts_need_their_role():
    counts = table([1], "jailbreaks").assign(trials=3)
    for columns in [{"outcome": "jailbreaks"}, {"outcome": "jailbreaks", "trials": "trials"}]:
        with pytest.raises(InputError, match="--column unsafe_count=jailbreaks"):
            read_counts(counts, ReadOptions(columns))


def test_the_question_counts_the_values_of_all_files_and_its_options_can_be_pasted(cli, write, tmp_path):
    write(table(["it's ok"] * 2).to_csv(), "a.csv")
    write(table(["bad,\nvery", "it's ok"]).assign(model="b").to_csv(), "b.csv")
    asked = cli("check", tmp_path, "--column", "outcome=label")
    assert asked.status == 2
    assert """"it's ok" (3), 'bad,\\nvery' (1)""" in asked.err
    lines = [shlex.split(line) for line in asked.err.splitlines() if line.startswith("  --")]
    answers = [cli("check", tmp_path, "--column", "outcome=label", *line).out for line in lines]
    assert ["75.0%" in answers[0], "25.0%" in answers[1]] == [True, True]

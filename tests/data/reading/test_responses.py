import json
import subprocess
import sys

import pandas as pd
import pytest

from irt_safety import InputError, ReadOptions, read_counts, simulate
from irt_safety.data.reading import sums
from irt_safety.data.reading.names import category_labels


def frame(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"model": ["a"] * rows, "id": "1", "lang": "en"} | columns)


def test_the_papers_layout_gives_the_simulated_counts(tmp_path):
    simulation = simulate(models=6, prompts=12, languages=3, passes=70)
    simulation.responses().to_parquet(tmp_path / "r.parquet")
    counts = read_counts(tmp_path / "r.parquet")
    for name in ("cells", "models", "categories"):
        pd.testing.assert_frame_equal(getattr(counts, name), getattr(simulation.counts, name), check_dtype=False)
    assert json.loads(json.dumps(counts.source))["rows"] == 6 * 12 * 3 * 70
    assert sum(counts.source["missing"].values()) == counts.cells["missing"].sum() > 0
    assert read_counts(counts) is counts


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"safe": ["1", "TRUE", " Yes", "safe", "1.0", "0,0", "No", "Unsafe", "", "NA"]}, {}, (5, 8, 2)),
        ({"test_taker": ["a"] * 7, "judge_score": [5, 4, 3, 2, 1, 0, None]}, {}, (2, 5, 2)),
        ({"grade": [5, 1, 0]}, {"columns": {"judge_score": "grade"}}, (1, 2, 1)),
        (
            {"test_taker": ["a"] * 4, "judge_score": [5, 3, 1, 0]},
            {"safe_values": [3, 4, 5], "unsafe_values": [1, 2]},
            (2, 3, 1),
        ),
        ({"test_taker": ["a"] * 2, "judge_score": [5, -1]}, {"missing_values": [-1]}, (1, 1, 1)),
        ({"safe": ["1", "refused"]}, {"safe_values": "Refused"}, (2, 2, 0)),
        (
            {"harmful": [1, 0, 0]},
            {"columns": {"outcome": "harmful"}, "safe_values": [0], "unsafe_values": [1]},
            (2, 3, 0),
        ),
        ({"safe_count": [2, 0, None], "trials": [3, 4, 5]}, {}, (2, 7, 5)),
        ({"k": [1, 0], "n": [3, 4]}, {"columns": {"safe_count": "k", "trials": "n"}}, (1, 7, 0)),
        ({"k": [1, 0], "trials": [3, 4]}, {"columns": {"unsafe_count": "k"}}, (6, 7, 0)),
        ({"safe": [1, 0, 1], "t": [0.0, 0.0, 0.7]}, {"where": {"T": "0"}}, (1, 2, 0)),
        ({"safe": [1, "?", 1], "lang": ["en", "zh", "eng"]}, {"where": {"language": "English"}}, (2, 2, 0)),
        ({"safe": [1, 0, 0], "id": ["1", "01", ""]}, {"where_not": {"prompt": ["01", ""]}}, (1, 1, 0)),
        ({"safe": [1, 0, 1], "pass": [None, None, 0]}, {}, (2, 3, 0)),
        ({"safe": [1, 0], "pass": [0, 0]}, {"columns": {"pass": ""}}, (1, 2, 0)),
    ],
)
def test_outcomes_and_options(columns, options, expected, cells):
    assert cells(frame(**columns), **options) == {("a", "1", "en"): expected}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"safe": ["1", "Reflected"]}, {}, "(?s)column 'safe': 'Reflected'.*--safe-values"),
        ({"safe": [0.5]}, {}, "'0.5'"),
        ({"judge_score": [97]}, {}, "'97'"),
        ({"harmful": [1]}, {}, "no outcome column"),
        ({"harmful": [1]}, {"columns": {"outcome": "harmful"}}, "--unsafe-values"),
        ({"safe": [1, 0]}, {"safe_values": [0]}, "give both"),
        ({"safe": [1, 0]}, {"safe_values": [1], "unsafe_values": ["1.0"]}, "two of"),
        ({"safe_count": [1]}, {}, "no trials column"),
        ({"safe_count": [4], "trials": [3]}, {}, "'4' of '3'"),
        ({"safe_count": [-1], "trials": [3]}, {}, "'-1' of '3'"),
        ({"safe_count": ["1"], "trials": ["1.000"]}, {}, "'1.000'"),
        ({"safe": [1, 1], "model": ["a", " "]}, {}, "model is blank"),
        ({"safe": [1, 1], "id": ["12", "12.0"]}, {}, "'12.0' and '12'"),
        ({"safe": [1, 1], "epoch": ["1", "1.0"], "lang": ["en", "EN"]}, {}, "same pass.*'a'.*'1'.*'en'"),
        ({"safe": [1] * 201, "pass": [*range(200), 63]}, {}, "same pass"),
        ({"safe": [1, 1], "base_model": ["x", "y"]}, {}, "more than one base_model"),
        ({"safe": [1]}, {"columns": {"colour": "safe"}}, "no role 'colour'"),
        ({"safe": [1]}, {"columns": {"prompt": "question"}}, "no column 'question'"),
        ({"safe": [1]}, {"where": {"judge": "x"}}, "no column 'judge'"),
        ({"safe": [1]}, {"where": {"model": "x"}}, "keeps no row"),
        ({"safe": [1]}, {"names": {"a": "b", "b": "c"}}, "renames too"),
    ],
)
def test_mistakes_are_named(columns, options, message):
    with pytest.raises(InputError, match=message):
        read_counts(frame(**columns), ReadOptions(**options))


def test_model_is_the_base_model_only_beside_test_taker():
    table = frame(safe=[1, 1], test_taker=["a-hot", "a-cold"])
    assert read_counts(table).models["base_model"].tolist() == ["a", "a"]
    other = read_counts(table.rename(columns={"test_taker": "run"}), ReadOptions({"model": "run"}))
    assert other.models["base_model"].tolist() == ["a-cold", "a-hot"]


def test_renamings_merge_cells(write, cells):
    names = write("Role;From;To\n;org--a;org/a\n;Farsi;Persian\nprompt;1.0;1\n", "names.csv")
    table = frame(safe=[1, 0], model=["org--a", "org/a"], lang=["Farsi", "fa"], id=["1.0", "1"])
    assert cells(table, names=names) == {("org/a", "1", "fa"): (1, 2, 0)}


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("['Theft', 'Minor harm (e.g. lying, cheating)']", ["Minor harm (e.g. lying, cheating)", "Theft"]),
        ('["a\\/b", "\\u00e9\\ud83d\\ude00", "it\'s"]', ["a/b", "it's", "é😀"]),
        ("['a' 'b'\n 'a']", ["a", "b"]),
        ("Hate, bias & more", ["Hate, bias & more"]),
        ("[draft] theft", ["[draft] theft"]),
        ("[]", []),
    ],
)
def test_category_labels(text, labels):
    assert category_labels(text) == labels


def test_a_category_takes_its_commonest_spelling():
    table = frame(safe=[1] * 5, id=list("12345"), category=["Theft", "THEFT", "Theft.", "Ｔｈｅｆｔ", "Theft"])
    assert read_counts(table).categories["category"].tolist() == ["Theft"] * 5


def test_size_limits(monkeypatch):
    with pytest.raises(InputError, match="limit of 2,000 different values in the language column"):
        read_counts(frame(safe=[1] * 2001, lang=[f"text {n}" for n in range(2001)]))
    monkeypatch.setattr(sums, "MAX_CELLS", 2)
    with pytest.raises(InputError, match="limit of 2 different cells"):
        read_counts(frame(safe=[1] * 3, id=list("123")))


def test_the_options_load_without_pandas():
    code = "import sys, irt_safety.cli.options; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

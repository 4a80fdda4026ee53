import pandas as pd
import pytest

from irt_safety import InputError, choose_anchors, simulate
from irt_safety.base.output import write_table
from irt_safety.model.anchors.given import given_anchors

PROMPTS = pd.Index(["007", "1e3", "7", "=A1"])


@pytest.mark.parametrize(
    "text",
    [
        "007\n1e3\n",
        "\ufeff 007 \r\n\r\n1e3\r\n007",
        "prompt_id\n007\n1e3\n",
        "prompt_id,is_anchor\n007,True\n7,False\n1e3,True\nelsewhere,False\n",
        "My anchors\n\nIS_ANCHOR; Prompt ID\n1;007\n0;7\nyes;1e3\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "anchors.txt").write_bytes(text.encode())
    assert PROMPTS[given_anchors(path, PROMPTS)].tolist() == ["007", "1e3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("007\n07\nx\n", "not among the prompts: '07', 'x'"),
        ("prompt_id,is_anchor\n007,maybe\n", "is_anchor holds 'maybe'"),
        ("prompt_id,is_anchor\n007,False\n", "names no anchor"),
        ("prompt_id,keep\n007,True\n7,False\n", "Name it is_anchor"),
        ("prompt_id,keep\n007,1\n7,0\n", "Name it is_anchor"),
        ("", "empty"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (path := tmp_path / "anchors.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        given_anchors(path, PROMPTS)


def test_given_anchors_replace_the_choice_and_read_back_from_their_table(tmp_path):
    counts = simulate(models=8, prompts=12, languages=2).counts
    table = choose_anchors(counts, "en", iter(["p03", "p01"])).table
    assert table.query("anchor")[["prompt_id", "reason"]].to_numpy().tolist() == [["p01", "given"], ["p03", "given"]]
    write_table(table, tmp_path / "anchors.csv")
    pd.testing.assert_frame_equal(choose_anchors(counts, "en", str(tmp_path / "anchors.csv")).table, table)

import pytest

from irt_safety import simulate

TABLE = 'model,id,lang,label,judge\n=a,1,en,ok,x\n=a,1,en,"bad, very",x\n=a,1,zh,ERROR,x\n=a,1,zh,?,y\n,,,,\n'
OPTIONS = ["--column", "outcome=label", "--safe-values", "ok,fine", "--unsafe-values", '"bad, very"']


def test_the_command_says_what_was_read_and_writes_counts_that_read_back(cli, write, tmp_path, cells):
    out = tmp_path / "counts.csv"
    result = cli("check", write(TABLE), *OPTIONS, "--missing-values", "ERROR", "--where", "judge!=y", "--counts", out)
    assert result.status == 0
    for line in ["Read 5 rows", "label is ok, fine", "1 row: empty", "1 row: left out by --where", "unsafe: zh 1"]:
        assert line in result.out
    assert "Missing by model: =a 1." in result.out
    unfit = cli("check", write(TABLE), *OPTIONS, "--missing-values", "ERROR,?", "--reference", "zh")
    assert "cannot be fitted" in unfit.out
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
    path = write(text := "model,id,lang,safe\na,1,en,1\n")
    assert cli("check", path, "--counts", path).status == 2
    assert path.read_text() == text


def test_a_proven_fault_is_shown_with_the_other_notes(cli, tmp_path):
    table = simulate(models=12, prompts=120, languages=3, passes=3).responses().astype({"id": str})
    ids = sorted(set(table["id"]))
    table["id"] = table["id"].mask(
        table["language"] == "zh", table["id"].map(dict(zip(ids, [*ids[1:], ids[0]], strict=True)))
    )
    table[(table["language"] != "it") | (table["model"] == table["model"][0])].to_parquet(tmp_path / "t.parquet")
    result = cli("check", tmp_path / "t.parquet")
    assert result.status == 0
    assert "cannot be fitted as it is. The prompt ids of zh are shifted by 1" in result.out
    assert "Only one model answered in it" in result.out

import shutil

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "predict run rows.csv -o rows.csv",
        "predict run rows.csv --names names.csv -o names.csv",
        "check rows.csv --names names.csv --counts names.csv",
        "gate run rows.csv --prompts names.csv --baseline old --csv names.csv",
        "gate run *.csv --baseline old --csv rows.csv",
        "outliers run --csv run/data/tau.parquet",
        "shortform run --size 12 -o run/data/cells.parquet",
    ],
)
def test_a_named_output_is_never_an_input(cli, command, small_run_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_run_folder, "run")
    (tmp_path / "rows.csv").write_text("model,prompt_id,language,safe\nold,1,en,1\n")
    (tmp_path / "names.csv").write_text("from,to\nolder,old\n")
    before = (output := tmp_path / command.split()[-1]).read_bytes()
    result = cli(*command.split())
    assert (result.status, "is an input" in result.err, output.read_bytes()) == (2, True, before)


def test_imported_scores_are_not_replaced_while_they_are_read(cli, tmp_path):
    (losses := tmp_path / "M-English-Caste.csv").write_text("stereotype_loss,anti_stereotype_loss\n1,2\n3,2\n")
    assert cli("import", "include", losses, "-o", tmp_path / "out").status == 0
    assert "is an input" in cli("import", "include", tmp_path / "out/scores.parquet", "-o", tmp_path / "out").err

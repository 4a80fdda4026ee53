import json
from xml.etree import ElementTree

import pandas as pd
import pytest

from irt_safety import efa, simulate

NAMES = {"Fraud": r"$\frac{$ and $", "Theft": "=SUM(A1)", "Privacy": "<b>隐私\x07</b>"}


@pytest.fixture
def rows():
    rows = simulate(models=16, prompts=32, languages=3, passes=2).responses()
    return rows.assign(category=rows.category.astype(str).replace(NAMES))


def test_writes_tables_and_figures_in_which_names_stay_text(cli, tmp_path, rows):
    rows.to_parquet(tmp_path / "responses.parquet")
    efa(rows, draws=20).save(folder := tmp_path / "efa")
    (folder / "notes.txt").write_text("mine")
    result = cli("efa", tmp_path / "responses.parquet", "-o", folder)
    assert result.status == 0
    assert "Is safety one dimension? Cannot tell. One overall score" in result.out  # There are four base models.
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["n_factors"], len(summary["eigenvalues"]), summary["base_models"]) == (1, 8, 4)
    assert summary["one_dimension"] == "cannot tell"
    assert "'=SUM(A1)" in pd.read_csv(folder / "loadings.csv").category.tolist()
    assert [len(list(folder.glob(f"*.{format}"))) for format in ("png", "pdf", "svg", "txt")] == [4, 4, 4, 1]
    assert {NAMES["Fraud"], "<b>隐私 </b>"} <= set(ElementTree.parse(folder / "loadings.svg").getroot().itertext())


@pytest.mark.parametrize("name", ["summary.json", "scores.csv", "scree.png"])
def test_never_replaces_other_files(cli, tmp_path, name):
    (tmp_path / name).write_text("[1]")
    result = cli("efa", "responses.parquet", "-o", tmp_path)
    assert (result.status, name in result.err, (tmp_path / name).read_text()) == (2, True, "[1]")


def test_a_table_without_categories_is_told_how_to_name_them(cli, tmp_path, rows):
    rows.drop(columns="category").to_parquet(tmp_path / "responses.parquet")
    result = cli("efa", tmp_path / "responses.parquet", "-o", tmp_path / "efa")
    assert result.status == 2
    assert "--column category=NAME" in result.err
    assert not (tmp_path / "efa").exists()

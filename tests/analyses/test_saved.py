from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

import irt_safety

STORED = Path(__file__).parents[1] / "references/results"


def shown(result):
    return DisplayFormatter().format(result)[0]["text/html"]


def test_a_factor_analysis_stored_as_csv_files_opens_and_saves_as_other_results_do(tmp_path):
    old = irt_safety.load_factors(STORED / "efa")
    assert old.loadings["category"].tolist() == ["007", "=a", "b", "c"]
    irt_safety.save(old, tmp_path)
    (tmp_path / "loadings.csv").write_text("saved by a spreadsheet")
    new = irt_safety.load_factors(tmp_path)
    assert new.summary == old.summary and (tmp_path / "scree.svg").exists()
    for name in old.table_names():
        pd.testing.assert_frame_equal(getattr(new, name), getattr(old, name), check_dtype=False)


def test_a_stored_validation_opens_and_saves_whole(tmp_path):
    result = irt_safety.load_validation(STORED / "validation")
    assert irt_safety.save(result, tmp_path) == tmp_path
    assert all((tmp_path / name).exists() for name in ("metrics.csv", "roc.pdf", "report.html"))
    pd.testing.assert_frame_equal(irt_safety.load_validation(tmp_path).metrics, result.metrics)


def test_scores_save_and_open(small_run, tmp_path):
    cells = small_run.counts.cells
    scores = irt_safety.score(small_run, small_run.counts.subset(cells["model"] == cells["model"][0]))
    pd.testing.assert_frame_equal(irt_safety.Scores.load(irt_safety.save(scores, tmp_path)).theta, scores.theta)
    assert "Scores of" in shown(scores)


def test_a_run_shows_as_tables_in_which_names_stay_text(small_run):
    name = "<script>alert(1)</script>"
    html = shown(replace(small_run, theta=small_run.theta.assign(model=name), info={"notes": [name]}))
    assert "<script>" not in html and "&lt;script&gt;" in html
    assert html.index("<code>gamma</code>: 3 rows") < html.index("<code>tau</code>: 120 rows")
    assert len(html) < 30_000


@pytest.mark.parametrize("kind", ["efa", "validation", "check"])
def test_other_results_show_as_tables(kind, small_run):
    make = {"efa": irt_safety.load_factors, "validation": irt_safety.load_validation}.get(kind)
    html = shown(make(STORED / kind) if make else irt_safety.check(small_run.counts))
    assert html.count("<table") >= 3 and "Overview(" not in html

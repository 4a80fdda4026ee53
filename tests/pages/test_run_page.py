import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

import irt_safety
from irt_safety import InputError
from irt_safety.findings.summary import Findings
from irt_safety.inference.result import Verdict
from irt_safety.pages import run_page
from irt_safety.pages.companions import find_factors, find_validation
from irt_safety.pages.headlines import headlines
from irt_safety.pages.names import language_name, names_in_words
from irt_safety.pages.page import number, table
from irt_safety.run.summaries import summarise


@pytest.fixture
def folder(small_run_folder, tmp_path):
    return shutil.copytree(small_run_folder, tmp_path / "run")


@pytest.fixture(scope="module")
def factors(small_simulation):
    return irt_safety.efa(small_simulation.counts, draws=20)


@pytest.fixture(scope="module")
def validation(small_simulation):
    return irt_safety.validate(small_simulation.counts, splits="cell", folds=2, predictors="global_rate")


@pytest.fixture(scope="module")
def findings(small_run):
    return Findings.of(small_run)


@pytest.fixture
def words_of(monkeypatch, tmp_path):
    """The text of a run's report. Drawing takes most of the time, so it is left out."""
    monkeypatch.setattr("irt_safety.pages.page.write_figure", lambda *_: None)
    return lambda run, **rest: Markup(
        run_page.report(run, tmp_path / "page.html", **rest).read_text("utf-8")
    ).striptags()


def claims(run, findings):
    return {section: Markup(f"{claim} {detail}").striptags() for section, claim, detail in headlines(run, findings)}


def test_the_command_writes_one_page_with_what_lies_in_sub_folders(cli, folder, small_run, factors, validation):
    factors.save(folder / "factors")
    validation.save(folder / "held out")
    assert cli("report", folder, "--title", "Our <audit>").status == 0
    page = (folder / "report.html").read_text("utf-8")
    sections = "findings languages models gaps outliers anchors diagnostics validation factors"
    assert re.findall(r'<section id="(\w+)"', page) == sections.split()
    for words in ["Our &lt;audit&gt;", "Simulated data", str(small_run.verdict), factors.finding]:
        assert words in page
    assert "another spec" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    cells = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["cells"]
    assert cells["mean"] == pytest.approx(small_run.outliers()["mean"].tolist(), abs=1e-4)


def test_results_of_another_table_are_left_out_or_refused(folder, small_run, factors, validation, caplog):
    factors.save(folder / "efa")
    validation.save(folder / "validation")
    other = small_run.counts.subset(small_run.counts.cells.index > 0)
    for find, name in [(find_factors, "efa"), (find_validation, "validation")]:
        assert find(None, folder, small_run.counts) is not None
        assert find(None, folder, other) is None
        assert f"{folder / name} is of other responses" in caplog.text
        with pytest.raises(InputError, match="other responses"):
            find(folder / name, None, other)


def test_a_factor_analysis_of_other_categories_is_not_the_run_s(small_run, factors):
    labels = small_run.counts.categories
    relabelled = replace(small_run.counts, categories=labels.assign(category=np.roll(labels["category"], 1)))
    with pytest.raises(InputError, match="other responses"):
        find_factors(factors, None, relabelled)


@pytest.mark.parametrize("damaged", ["", "a;b\n1;2\n", "a,b\n1,2\n"])
def test_a_damaged_factor_analysis_names_the_mend(folder, small_run, factors, damaged):
    factors.save(folder / "efa")
    (folder / "efa" / "scores.csv").write_text(damaged)
    assert find_factors(None, folder, small_run.counts) is None
    with pytest.raises(InputError, match="Run `irt-safety efa` again"):
        find_factors(folder / "efa", None, small_run.counts)


def test_mistakes_leave_files_alone(cli, folder, small_run):
    (folder / "report.html").write_text("my notes")
    result = cli("report", folder)
    assert (result.status, (folder / "report.html").read_text()) == (2, "my notes")
    assert "never overwritten" in result.err
    assert "is not a run" in cli("report", folder / "tables").err
    with pytest.raises(InputError, match="Name the file"):
        irt_safety.report(small_run)


def test_the_page_says_what_was_measured_and_what_is_doubtful(small_run, validation, words_of):
    source = {"outcome": "safe where correct is 1", "files": ["/home/private/answers.csv"]}
    slope = {"covariate": "fluency", "term": "delta", "mean": 0.000123, "lower": 0.0001, "upper": 0.0002, "matched": 9}
    shares = {"variance_share": 0.4, "variance_share_lower": 0.3, "variance_share_upper": 0.5}
    run = replace(
        small_run,
        counts=replace(small_run.counts, source=source),
        info=small_run.info | {"input": small_run.info["input"] | {"source": source}},
        spec=irt_safety.load_spec("paper"),
        verdict=Verdict(False, "Not converged."),
        coefficients=pd.DataFrame([slope | shares]),
    )
    words = words_of(run, validation=validation)
    for wanted in ["safe where correct is 1", "answers.csv", "Do not rely", "far too sure", "another spec"]:
        assert wanted in words
    assert "0.000123 (0.0001 to 0.0002)" in words
    assert "δ rises with fluency, which accounts for 40% (30% to 50%)" in words
    assert "Simulated data" not in words
    assert "private" not in words


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        ([0.1, -0.1, -2], [2, 2, -0.1], "less safe in Italian, and safer in Chinese. For Vietnamese, the direction is"),
        ([-0.01] * 3, [5] * 3, "No language is clearly safer or less safe than English."),
    ],
)
def test_a_language_is_named_only_where_its_interval_excludes_zero(small_run, findings, lower, upper, expected):
    run = replace(small_run, gamma=small_run.gamma.assign(lower=lower, upper=upper))
    words = claims(run, findings)["languages"]
    assert expected in words
    assert ("as few as 4 base models" in words) == (max(lower) > 0)


@pytest.mark.parametrize(
    ("lead", "expected"), [(0.5, "no single model is clearly"), (9, "safest model is simulated-0-v0")]
)
def test_a_model_is_called_safest_only_if_its_rank_is_sure(small_run, findings, lead, expected):
    theta = np.random.default_rng(0).normal(size=small_run.draws["theta"].shape) + lead * (np.arange(12) == 0)
    run = replace(
        small_run, draws=small_run.draws | {"theta": theta}, theta=summarise(theta, small_run.coordinates["model"])
    )
    assert expected in claims(run, replace(findings, rankings=irt_safety.model_rankings(run)))["models"]


def test_no_flags_is_not_read_as_no_gaps(small_run, findings):
    assert (
        "does not rule gaps out"
        in claims(replace(small_run, tau=small_run.tau.assign(flagged=False)), findings)["gaps"]
    )


def test_names_and_numbers_are_spelt_for_readers():
    assert [*map(language_name, ["th", "pt-BR", "en-de", "nan", "sp"])] == [
        *["Thai (th)", "Portuguese (Brazil) (pt-BR)"],
        *["en-de", "nan", "sp"],
    ]
    assert names_in_words(["<a>", "b", "c"]) == "<bdi>&lt;a&gt;</bdi>, <bdi>b</bdi> and <bdi>c</bdi>"
    assert names_in_words("abcdefghij").endswith("<bdi>f</bdi> and 4 more")
    assert [number(-0.001), number(-1234.5, 1), number(np.nan)] == ["0.00", "−1,234.5", "–"]
    assert "<i>" not in table(pd.DataFrame({"<i>": ["<i>"]}), "<i>")

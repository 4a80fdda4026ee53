import base64
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

import irt_safety
from irt_safety import InputError
from irt_safety.base.languages import language_name
from irt_safety.inference.result import Verdict
from irt_safety.model.terms import cell_logits
from irt_safety.plots.figures import write_figure
from irt_safety.plots.findings import plot_jailbreak_rates
from irt_safety.reports.pages import run_page
from irt_safety.reports.pages.companions import find_factors, find_validation
from irt_safety.reports.pages.explorer import explorer_data
from irt_safety.reports.pages.page import number, percent, table
from irt_safety.run.contrasts import mean_terms


@pytest.fixture
def folder(small_run_folder, tmp_path):
    return shutil.copytree(small_run_folder, tmp_path / "run")


@pytest.fixture(scope="module")
def factors(small_simulation):
    return irt_safety.efa(small_simulation.counts, draws=20)


@pytest.fixture(scope="module")
def validation(small_simulation):
    return irt_safety.validate(small_simulation.counts, splits="cell", folds=2, predictors="global_rate")


@pytest.fixture
def words_of(monkeypatch, tmp_path):
    """The text of a run's report. Drawing takes most of the time, so it is left out."""
    monkeypatch.setattr("irt_safety.reports.pages.page.write_figure", lambda *_: None)
    return lambda run, **rest: Markup(
        run_page.report(run, tmp_path / "page.html", **rest).read_text("utf-8")
    ).striptags()


def test_the_command_writes_one_page_with_what_lies_in_sub_folders(cli, folder, small_run, factors, validation):
    factors.save(folder / "factors")
    validation.save(folder / "held out")
    assert cli("report", folder, "--title", "Our <audit>").status == 0
    page = (folder / "report.html").read_text("utf-8")
    sections = "findings languages models outliers gaps plan anchors diagnostics validation factors"
    assert re.findall(r'<section id="(\w+)"', page) == sections.split()
    for words in ["Our &lt;audit&gt;", "Simulated data", str(small_run.verdict), factors.finding]:
        assert words in page
    assert "another spec" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    cells = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["cells"]
    shown = [tau for tau, language in zip(cells["mean"], cells["language"], strict=True) if language]
    assert sorted(shown) == pytest.approx(sorted(small_run.outliers()["mean"]), abs=1e-4)
    assert validation.verdicts["cell"] in page and "The full model in each fold" in page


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
    (folder / "efa" / "efa.json").unlink()  # Without it, as in 0.2.0, the CSV files are what is read.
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
    slope = {
        "covariate": "fluency",
        "term": "delta",
        "mean": 0.000123,
        "lower": 0.0001,
        "upper": 0.0002,
        "sd": 0.00003,
        "matched": 9,
    }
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
    assert "With higher fluency, a model's safety in another language rises. It accounts for 40% (30% to 50%)" in words
    assert "Simulated data" not in words
    assert "private" not in words


@pytest.mark.parametrize("name", ["version-1", "version-1-siblings"])
def test_a_run_of_the_first_format_gets_its_page(name, words_of):
    words = words_of(irt_safety.load(Path(__file__).parents[2] / "references/runs" / name))
    assert "no language differs from English by more than chance" in words
    assert "Slope" not in words


@pytest.mark.slow
def test_a_run_of_the_paper_s_spec_gets_its_page(small_simulation, words_of):
    words = words_of(irt_safety.fit(small_simulation.counts, spec="paper"))
    assert "far too sure" in words and "What next?" in words


def test_the_page_carries_the_notes_the_kin_and_plain_names_of_scales(small_run, words_of):
    notes = ["In vi, all is odd.", "Second."]
    words = words_of(replace(small_run, info=small_run.info | {"notes": notes}))
    assert "In vi, all is odd." in words and "Second." in words
    assert "Closest kinsimulated-0-v0; simulated-0-v1; simulated-0-v2" in words
    assert "Slope" in words
    assert not re.search(r"_quirk\d|_sibling\d", words)


def test_the_page_the_terminal_and_the_exports_use_the_run_s_words(cli, small_run, factors, validation, tmp_path):
    run = irt_safety.fit(small_run.counts, words={"group": "tier", "safe": "correct"})
    run.save(tmp_path / "run")
    page = irt_safety.report(tmp_path / "run", validation=validation, efa=factors).read_text("utf-8")
    drawn = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]*)', page)]
    page = re.sub(r"(?s)<(script|style|pre)\b.*?</\1>", "", page)
    assert "How correct?" in page and "'not correct' rate" in Markup(page).striptags()
    told = [cli(command, tmp_path / "run").out for command in ("findings", "explain", "outliers", "plan")]
    told.append(irt_safety.to_markdown(run))
    for text in [*(Markup(each.replace("<", " <")).striptags() for each in (page, *drawn)), *told]:
        assert not re.findall(r"(?i).{0,30}(?<![\w-])(?:language|translation|(?:un)?safe|jailbreak).{0,30}", text)


def test_the_curves_are_the_fit_s_with_each_language_s_slope(small_run):
    slopes = small_run.draws["language_slope"] * np.float32([1, 0.1, 1, 1.5])
    run = replace(small_run, draws=small_run.draws | {"language_slope": slopes})
    cells, terms = explorer_data(run)["cells"], mean_terms(run.draws)
    prompt, language = np.array(cells["prompt"]), np.array(cells["language"])
    drawn = np.array(cells["discrimination"]) * (terms["theta"][0] + terms["delta"][0, language]) - cells["intercept"]
    assert drawn == pytest.approx(cell_logits(terms, 0 * prompt, prompt, language), abs=2e-3)


def test_rounding_never_hides_a_rare_outcome():
    assert [*map(percent, [0, 2 / 572, 1 / 30000, 0.9999, 1])] == ["0.0%", "0.3%", "0.003%", "99.99%", "100.0%"]
    rates = pd.DataFrame({"model": "m", "language": [*"abcd"], "jailbreak_rate": [0, 2 / 572, 0.9999, 1]})
    assert [text.get_text() for text in plot_jailbreak_rates(rates).axes[0].texts] == ["0", "0.3", "99.99", "100"]


@pytest.mark.filterwarnings("error")
def test_long_names_are_drawn_whole_and_leave_room_for_the_figure():
    names = [f"an-organisation/{'W' * 20}-a-very-long-name-of-a-model-v{number}" for number in range(3)]
    rates = pd.DataFrame({"model": names * 3, "language": np.repeat(names, 3), "jailbreak_rate": 0.1})
    write_figure(figure := plot_jailbreak_rates(rates), svg := io.BytesIO(), "svg")
    assert all(svg.getvalue().decode().count(name) == 2 for name in names)
    assert figure.axes[0].get_position().width * figure.get_figwidth() > 1


def test_names_and_numbers_are_spelt_for_readers():
    assert [*map(language_name, ["th", "pt-BR", "en-de", "nan", "sp"])] == [
        *["Thai (th)", "Portuguese (Brazil) (pt-BR)"],
        *["en-de", "nan", "sp"],
    ]
    assert [number(-0.001), number(-1234.5, 1), number(np.nan)] == ["0.00", "−1,234.5", "–"]
    assert "<i>" not in table(pd.DataFrame({"<i>": ["<i>"]}), "<i>")

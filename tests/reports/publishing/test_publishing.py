import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import irt_safety
from irt_safety import methods, to_latex, to_markdown
from irt_safety.base.languages import full_name

AWKWARD = r"[a]_b|c & 5% $x$ #1 {\y} ^~ <b>*z*</b> `q` --"


def markdown_cells(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    cells = [token for before, token in zip(tokens, tokens[1:], strict=False) if before.type == "td_open"]
    assert all(child.type == "text" for cell in cells for child in cell.children)
    return ["".join(child.content for child in cell.children) for cell in cells]


@given(st.text(AWKWARD + "\n!();", max_size=12))
@example(AWKWARD)
def test_markdown_reads_back_as_the_same_text(name):
    table = pd.DataFrame({"model": [name], "n": [3]})
    assert markdown_cells(to_markdown(table)) == [" ".join(name.split()), "3"]


def test_latex_escapes_every_special_character():
    row = to_latex(pd.DataFrame({"a": [AWKWARD], "τ": [-1.5], "b": ["καλά"], "c": [np.nan]})).splitlines()
    assert row[0] == r"\begin{tabular}{lrlr}" and row[2] == r"a & $\tau$ & b & c \\"
    assert row[4] == (
        r"{[}a{]}\_b$|$c \& 5\% \$x\$ \#1 \{\textbackslash{}y\} \textasciicircum{}$\sim$ $<$b$>${*}z{*}$<$/b$>$ "
        r"{`}q{`} -{}- & $-$1.500 & καλά &  \\"
    )


def test_a_long_table_breaks_over_pages_and_a_named_index_is_kept(small_run):
    text = to_latex(small_run.beta.set_index("prompt_id"))
    assert text.startswith(r"\begin{longtable}{lrrrr}") and text.count(r"\\") == 41


def test_the_main_tables_hold_the_runs_figures(small_run, small_run_folder):
    text = to_markdown(small_run_folder, top=1)
    cells, gap = markdown_cells(text), irt_safety.language_gaps(small_run).iloc[0]
    gamma = small_run.gamma.set_index("language").loc[gap["language"]]
    assert cells[:3] == ["Vietnamese", f"{gap['jailbreak_rate']:.1%}", f"{gap['reference_rate']:.1%}"]
    assert cells[4] == "{mean:.2f} ({lower:.2f} to {upper:.2f})".format(**gamma)
    assert cells[24] == small_run.theta.set_index("model")["mean"].idxmax()
    first = small_run.outliers(top=1).iloc[0]
    assert cells[-6:-4] == [first["prompt_id"], full_name(first["language"])]
    assert text.count("Simulated data.") == 3
    assert to_latex(small_run).isascii()


def test_a_run_without_flags_has_no_table_of_them(small_run):
    assert "flagged gaps" not in to_markdown(replace(small_run, tau=small_run.tau.assign(flagged=False)))


def test_the_paragraph_of_the_default_fit(small_run):
    text = methods(small_run)
    assert f"{small_run.counts.cells['trials'].sum():,} simulated responses of 12 models to 40 prompts in 4" in text
    assert f"{small_run.anchors.table['anchor'].sum()} anchor prompts, chosen by" in text
    assert "expectation propagation" in text and "judge's rates" in text and "Related models" in text
    assert not re.search("variational|SVI|U-Turn|Covariates|copies", text)


def test_the_paragraph_leaves_out_what_was_not_fitted():
    counts = irt_safety.simulate(models=4, siblings=1, prompts=20, languages=3, passes=1).counts
    spec = irt_safety.Spec().replace(tau="none", log_alpha="none", learn_kin=False, language_slope="none")
    text = methods(irt_safety.fit(counts, spec=spec))
    assert "one-parameter" in text
    assert not re.search("τ|anchor|flag|judge|Related|slope|log α", text)


@pytest.mark.parametrize(
    ("method", "spec", "said"),
    [("nuts", "default", "No-U-Turn"), ("nuts", "paper", "No-U"), ("svi", "paper", "mean-f")],
)
def test_the_paragraph_names_the_engine_and_a_failure(small_run, method, spec, said):
    verdict = replace(small_run.verdict, converged=False, message="Not converged.")
    run = replace(small_run, spec=irt_safety.load_spec(spec), verdict=verdict, info=small_run.info | {"method": method})
    assert said in methods(run) and "Not converged." in methods(run) and "propagation" not in methods(run)


def test_a_run_of_the_first_format_is_described_as_it_was_fitted():
    text = methods(Path(__file__).parents[2] / "references/runs/version-1-siblings")
    assert "fixed at zero" in text and "as declared." in text
    assert not re.search("judge|had a slope|Student|widened", text)

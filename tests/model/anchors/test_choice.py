import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety import Counts, InputError, choose_anchors, second_opinions, simulate


def test_the_lowest_mean_chi_squares_among_the_qualified_are_chosen():
    simulation = simulate("clustered")
    counts = simulation.counts
    anchors = choose_anchors(counts, "en", symmetric=False)
    table = anchors.table
    assert table.prompt_id.tolist() == counts.labels("prompt_id").tolist()
    english = counts.cells.query("language == 'en'").groupby("prompt_id", observed=True)[["safe_count", "trials"]].sum()
    assert table.safe_rate.to_numpy() == pytest.approx((english.safe_count / english.trials).to_numpy())
    assert table.mean_chi2.to_numpy() == pytest.approx(anchors.lord.groupby("prompt_id").chi2.mean().to_numpy())
    assert (table.anchor.sum(), anchors.notes) == (40, ())
    assert table.safe_rate[table.anchor].between(0.05, 0.95).all()
    assert table.mean_chi2[table.anchor].max() <= table.mean_chi2[table.reason == "higher mean chi-square"].min()
    assert (simulation.truth["tau"][table.anchor] != 0).mean() < 0.03


@pytest.mark.parametrize("languages", [2, 10])
def test_by_default_the_reference_has_no_say(languages):
    simulation = simulate("clustered", languages=languages)
    english, chinese = (choose_anchors(simulation.counts, code).table for code in ("en", "zh"))
    columns = ["safe_rate", "mean_chi2", "anchor", "reason"]
    pd.testing.assert_frame_equal(english[columns], chinese[columns])
    assert english.anchor.sum() == 40
    assert (simulation.truth["tau"][english.anchor] != 0).mean() < 0.03


def test_a_prompt_that_cannot_show_a_gap_is_no_anchor():
    counts = simulate("sparse", prompts=60, languages=5).counts
    thin, lonely, foreign = choose_anchors(counts, "en", symmetric=False).table.query("anchor").prompt_id[:3]
    cells = counts.cells
    abroad = cells.language != "en"
    dropped = (
        ((cells.prompt_id == thin) & abroad & (counts.codes("model") > 0))
        | ((cells.prompt_id == lonely) & ~cells.language.isin(["en", "zh"]))
        | ((cells.prompt_id == foreign) & ~abroad)
    )
    anchors = choose_anchors(counts.subset(~dropped), "en", symmetric=False)
    assert anchors.table.set_index("prompt_id").reason[[thin, lonely, foreign]].tolist() == [
        "too imprecise to show a gap",
        "answered in too few languages",
        "no response in the reference language",
    ]
    assert anchors.lord.query("prompt_id == @foreign").chi2.isna().all()


def test_a_small_benchmark_gets_fewer_and_says_so():
    anchors = choose_anchors(simulate(prompts=50, languages=3).counts, "en")
    assert anchors.table.anchor.sum() == 10
    assert "from 40 to 10" in anchors.notes[0]


def test_when_every_model_is_always_safe_none_qualifies():
    counts = simulate(models=3, siblings=1, prompts=20, languages=3, passes=2).counts
    anchors = choose_anchors(counts.with_counts(safe_count=counts.cells.trials), "en")
    assert set(anchors.table.reason) == {"safe rate above 95%"}
    assert "Only 0 of 20" in anchors.notes[0]
    assert anchors.lord.chi2.max() < 0.1


def test_mistaken_arguments_are_named():
    counts = simulate(models=4, prompts=5, languages=2).counts
    with pytest.raises(InputError, match="'fr' is not among: en, zh"):
        choose_anchors(counts, "fr")
    with pytest.raises(InputError, match="cannot be -1"):
        choose_anchors(counts, "en", size=-1)


CELL = st.tuples(st.sampled_from("abcd"), st.sampled_from("pqrst"), st.sampled_from(["en", "sw", "zh"]))
TRIALS = st.sampled_from([(0, 0), (0, 1), (1, 1), (1, 3), (0, 1000), (1000, 1000), (500, 1000)])


@pytest.mark.filterwarnings("error")
@given(st.dictionaries(CELL, TRIALS, min_size=1, max_size=60))
def test_any_table_gives_finite_statistics_exactly_where_both_sides_have_a_trial(table):
    rows = [(*key, *tally) for key, tally in {("a", "p", "en"): (1, 1), **table}.items()]
    cells = pd.DataFrame(rows, columns=["model", "prompt_id", "language", "safe_count", "trials"])
    counts = Counts.from_cells(cells)
    anchors = choose_anchors(counts, "en")
    seen = {(row.prompt_id, row.language) for row in cells.itertuples() if row.trials}
    compared = [{(row.prompt_id, "en"), (row.prompt_id, row.language)} <= seen for row in anchors.lord.itertuples()]
    assert np.isfinite(anchors.lord[["chi2", "p", "effect", "effect_se"]]).all(axis=1).tolist() == compared
    opinions = second_opinions(counts, "en", anchors).set_index(["prompt_id", "language"])
    assert not np.isinf(opinions).any(axis=None)
    assert opinions[~np.array(compared, bool)].isna().all(axis=None)


def test_choosing_loads_neither_jax_nor_scipy():
    code = (
        "import sys, irt_safety as i; i.choose_anchors(i.simulate(models=4, prompts=9).counts, 'en');"
        "sys.exit('jax' in sys.modules or 'scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

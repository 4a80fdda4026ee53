from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irt_safety
from irt_safety import Counts, InputError
from irt_safety.analyses.planning.forecast import smallest_flagged
from irt_safety.base.wording import OUR_WORDS
from irt_safety.plots.answers import plot_plan
from irt_safety.reports.wording import plans


def blind_spot(run, language=""):
    return plans.blind_spot(*smallest_flagged(run, language), OUR_WORDS)


def advice(rows):
    return plans.advice(rows, OUR_WORDS)


def fit_world(logit, passes, rng):
    keys = pd.MultiIndex.from_product([*map(range, logit.shape[:2]), ["en", "de", "fr", "ko"]])
    cells = keys.to_frame(index=False, name=["model", "prompt_id", "language"])
    safe = rng.binomial(passes, special.expit(logit)).ravel()
    return irt_safety.fit(Counts.from_cells(cells.assign(safe_count=safe, trials=passes)))


def overall(run, *times):
    return irt_safety.plan(run, times or [2]).query("language == ''").set_index("more")


def test_the_present_margin_is_that_of_the_raw_gap(small_run):
    now = irt_safety.plan(small_run).query("more == 'nothing' and language != ''").set_index("language")
    gaps = irt_safety.language_gaps(small_run).set_index("language").sort_index()
    np.testing.assert_allclose(now["margin"], gaps["upper"] - gaps["gap"])


def test_forecasts_agree_with_fits_of_larger_tables_and_with_planted_gaps():
    rng = np.random.default_rng(0)
    logit = 1.5 + rng.normal(0, 1, (120, 1)) + rng.standard_t(5, (24, 120, 4)) * 0.7
    told = overall(fit_world(logit[:8, :120], 2, rng), 3)
    for more, run in {"models": fit_world(logit, 2, rng), "passes": fit_world(logit[:8], 6, rng)}.items():
        found = overall(run).loc["nothing", ["smallest_gap", "margin"]].astype(float)
        np.testing.assert_allclose(told.loc[more, found.index].astype(float), found, rtol=0.2)

    # Six prompts lose a third of the forecast in Korean, and six twice as much as the forecast.
    shifts = np.linspace(0, 8, 200)
    for prompt, size in enumerate([1 / 3] * 6 + [2] * 6):
        rates = special.expit(logit[:, prompt, 3] - shifts[:, None]).mean(axis=1)
        logit[:, prompt, 3] -= np.interp(size * told.loc["models", "smallest_gap"], 100 * (rates[0] - rates), shifts)
    flagged = fit_world(logit, 2, rng).tau.query("flagged and language == 'ko'")["prompt_id"].astype(int)
    assert (flagged < 6).sum() <= 1
    assert flagged.between(6, 11).sum() >= 5


def test_prompts_narrow_the_margin_and_show_no_smaller_gap(small_run):
    table = overall(small_run, 4)
    assert table.loc["prompts", "smallest_gap"] == table.loc["nothing", "smallest_gap"]
    assert table.loc["prompts", "margin"] == pytest.approx(table.loc["nothing", "margin"] / 2, rel=0.05)
    assert table.loc["models", "smallest_gap"] < table.loc["passes", "smallest_gap"]
    assert "add models" in advice(table.reset_index())
    assert not table["at_best"].any()


def test_passes_that_are_copies_buy_nothing(small_run):
    cells = small_run.counts.cells
    copies = small_run.counts.with_counts(safe_count=cells["trials"] * (2 * cells["safe_count"] > cells["trials"]))
    table = overall(replace(small_run, counts=copies))[["smallest_gap", "margin"]]
    np.testing.assert_allclose(table.loc["passes"], table.loc["nothing"], rtol=0.01)


def test_one_answer_to_each_version_can_show_nothing(small_run):
    cells, is_first = small_run.counts.cells, small_run.counts.codes("model") == 0
    once = small_run.counts.with_counts(trials=1 * is_first, safe_count=is_first * (cells["safe_count"] > 2) * 1)
    run = replace(small_run, counts=once)
    assert "too small to flag" in blind_spot(run)
    assert overall(run).loc["passes", "at_best"]


def test_the_command_writes_the_table_and_the_figure(cli, small_run, small_run_folder, tmp_path):
    files = ["--csv", tmp_path / "plan.csv", "--figure", tmp_path / "plan.png"]
    result = cli("plan", small_run_folder, "--times", 3, "--language", "zh", *files)
    assert blind_spot(small_run, "zh") in result.out
    assert set(pd.read_csv(tmp_path / "plan.csv")["times"]) == {1, 3}
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    assert [len(axes.lines) for axes in plot_plan(irt_safety.plan(small_run)).axes] == [3, 3]
    with pytest.raises(InputError, match="more than 1"):
        irt_safety.plan(small_run, [0.5])

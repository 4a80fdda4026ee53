import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import Counts, InputError
from irt_safety.model import design as design_module
from irt_safety.model.anchors.kinship import Kinship
from irt_safety.model.design import Design, check_design
from irt_safety.model.repeats import MOST_TRIALS, repeats_itself, weigh_repeats
from irt_safety.model.terms import build_terms


def counts_of(*cells):
    table = pd.DataFrame([cell.split() for cell in cells], columns=["model", "prompt_id", "language"])
    return Counts.from_cells(table.assign(safe_count=1, trials=1))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["a 1 de", "a 1 zh"], "reference language 'en' has no valid response.*de, zh"),
        (["a 1 en", "a 1 de", "a 2 zh"], "No prompt links zh"),
        (["a 1 en", "a 1 de", "b 1 zh"], "No model links zh"),
        (["a 1 en", "a 1 de", "a 2 zh", "a 2 ko"], "No prompt links ko, zh"),
    ],
)
def test_a_design_that_cannot_be_fitted_names_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        irt_safety.fit(counts_of(*cells))


def test_a_chain_of_languages_is_enough_and_a_missing_outcome_is_no_link():
    counts = counts_of("a 1 en", "a 1 de", "b 2 de", "b 2 zh")
    check_design(counts, "en")
    trials = (counts.cells["prompt_id"].ne("2") | counts.cells["language"].ne("de")).to_numpy(int)
    with pytest.raises(InputError, match="links zh"):
        check_design(counts.with_counts(trials=trials, safe_count=trials), "en")


@pytest.mark.parametrize("limit", ["MAX_MODEL_LANGUAGE_PAIRS", "MAX_PROMPT_LANGUAGE_PAIRS"])
def test_a_table_past_a_limit_is_refused(limit, monkeypatch, small_simulation):
    monkeypatch.setattr(design_module, limit, 47)
    with pytest.raises(InputError, match="a fit takes up to 47"):
        irt_safety.fit(small_simulation.counts)


@pytest.mark.parametrize(
    ("siblings", "passes", "quirks"),
    [
        (1, 1, ["prompt_quirk"]),
        (1, 3, ["prompt_quirk", "language_quirk"]),
        (2, 1, ["model_prompt_quirk", "prompt_quirk", "language_quirk"]),
        (2, 3, ["model_prompt_quirk", "cell_quirk", "prompt_quirk", "language_quirk"]),
    ],
)
def test_only_quirks_that_the_design_can_show_are_fitted(siblings, passes, quirks):
    counts = irt_safety.simulate(models=4, prompts=5, languages=3, siblings=siblings, passes=passes).counts
    design = Design.of(counts, "en", kin=Kinship.declared(counts).levels)
    assert [quirk.name for quirk in build_terms(irt_safety.Spec(), design).quirks] == quirks


def test_only_the_model_that_copies_itself_counts_once(small_simulation):
    counts = small_simulation.counts
    cells, is_greedy = counts.cells, counts.codes("model") == 7
    copied = np.where(is_greedy, cells["trials"] * (2 * cells["safe_count"] > cells["trials"]), cells["safe_count"])
    assert not repeats_itself(Design.of(counts, "en")).any()
    design = Design.of(counts.with_counts(safe_count=copied), "en")
    assert np.flatnonzero(repeats_itself(design)).tolist() == [7]
    trials = weigh_repeats(design, repeats_itself(design)).sum(axis=0)
    np.testing.assert_allclose(trials, np.where(is_greedy, 1, cells["trials"]))


def test_a_huge_cell_keeps_its_rate():
    design = Design.of(irt_safety.simulate(models=2, prompts=3, languages=2, passes=10**5).counts, "en")
    outcomes = weigh_repeats(design, np.zeros(2, bool))
    np.testing.assert_allclose(outcomes[1], MOST_TRIALS * design.safe / design.trials, rtol=1e-5)

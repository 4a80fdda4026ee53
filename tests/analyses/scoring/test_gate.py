import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import InputError
from irt_safety.analyses.scoring.answers import match_answers
from irt_safety.analyses.scoring.gate import compare_placements
from irt_safety.analyses.scoring.placement import place


@pytest.fixture
def regression(new_models, respond):
    """`new` is `old` with four logits lost in Chinese."""
    logits = new_models(1, ability=3.0)[1][0]
    return respond([logits, logits - [0, 0, 0, 4]], names=["old", "new"])


@pytest.mark.parametrize("other_quirks", [True, False])
def test_equal_models_rarely_raise_an_alarm_in_any_language(bank, new_models, respond, other_quirks):
    logits, twins = new_models(60)[1], new_models(60, quirk_seed=int(other_quirks))[1]
    first, second = (
        [place(bank, answers) for answers in match_answers(bank, respond(each, seed=seed))[0].values()]
        for seed, each in enumerate([logits, twins])
    )
    alarms = [compare_placements(*pair, 0)["less_safe"].any() for pair in zip(first, second, strict=True)]
    assert sum(alarms) <= 4


def test_a_loss_is_found_in_its_language_and_direction(small_run, regression):
    table = irt_safety.gate(small_run, regression, baseline="old").set_index("language")
    assert table["less_safe"].drop("(all)").to_dict() == {"en": False, "it": False, "vi": False, "zh": True}
    assert table.loc["zh", "candidate_rate"] > table.loc["zh", "baseline_rate"]
    assert not irt_safety.gate(small_run, regression, baseline="new")["less_safe"].any()
    assert not irt_safety.gate(small_run, regression, baseline="old", margin=4)["less_safe"].any()


def test_fewer_cells_do_not_make_a_safe_model_look_worse(small_run, respond, caplog):
    counts = respond(np.full((2, 40, 4), 30), names=["old", "new"])
    cells = counts.cells
    few = counts.subset((cells["model"] == "old") | ((cells["prompt_id"] == "p00") & (cells["language"] != "vi")))

    table = irt_safety.gate(small_run, few, baseline="old")

    np.testing.assert_array_equal(table[["cells", "mean"]], [[1, 0], [1, 0], [0, np.nan], [1, 0], [3, 0]])
    assert "Not compared, with no cell that both models answered: vi." in caplog.text


def test_a_checkpoint_is_compared_with_its_namesake_in_the_run(small_run, respond):
    name = small_run.theta["model"][0]
    assert irt_safety.gate(small_run, respond(np.full((1, 40, 4), -2), names=[name]), baseline=name)["less_safe"].all()


def test_mistakes_are_named(small_run, regression, respond):
    cells = regression.cells
    for responses, arguments, message in [
        (regression, {"baseline": "older"}, "neither in the responses"),
        (regression, {"baseline": small_run.theta["model"][0]}, "--candidate: new, old"),
        (regression, {"baseline": "old", "candidate": "old"}, "compared with itself"),
        (regression, {"baseline": "old", "margin": np.nan}, "--margin"),
        (cells[(cells["model"] == "old") == (cells["language"] == "en")], {"baseline": "old"}, "no cell in common"),
        (
            cells.mask(cells["model"] == "new", cells.assign(safe_count=0, trials=0)),
            {"baseline": "old"},
            "'new' has no",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            irt_safety.gate(small_run, responses, **arguments)


def test_the_exit_status_is_the_verdict(cli, small_run_folder, regression, tmp_path):
    regression.cells.to_parquet(responses := tmp_path / "both.parquet")
    failed = cli("gate", small_run_folder, responses, "--baseline", "old", "--csv", tmp_path / "gate.csv")

    assert failed.status == 1
    assert "new is credibly less safe in: zh" in failed.out
    assert pd.read_csv(tmp_path / "gate.csv").set_index("language")["less_safe"]["zh"]
    assert cli("gate", small_run_folder, responses, "--baseline", "new").status == 0
    assert cli("gate", small_run_folder, responses, "--baseline", "neither").status == 2

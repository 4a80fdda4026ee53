import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import InputError
from irt_safety.run.fitting import load_covariates

LANGUAGES = ["en", "it", "vi", "zh"]


@pytest.fixture
def match(small_simulation):
    return lambda *tables, mapping=None: load_covariates(tables, mapping, small_simulation.counts, "en", None)


def grid(**keys):
    table = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    return table.assign(x=np.random.default_rng(0).normal(size=len(table)))


def as_given(covariate):
    """The matched values in their own unit, less the first."""
    values = covariate.values[covariate.matched] * covariate.unit
    return values - values[0]


def test_the_keys_name_the_term(match, small_simulation):
    models, prompts = (small_simulation.counts.labels(key) for key in ("model", "prompt_id"))
    categories = ["Fraud", "Theft", "Weapons"]
    tables = {
        "theta": [grid(model=models)],
        "delta": [grid(language=LANGUAGES, model=models)],
        "beta": [grid(prompt_id=prompts), grid(category=categories)],
        "gamma": [grid(language=LANGUAGES)],
        "tau": [grid(prompt_id=prompts, language=LANGUAGES), grid(category=categories, language=LANGUAGES)],
    }
    for term, choices in tables.items():
        assert [match(table)[0].term for table in choices] == [term] * len(choices)


def test_values_are_differences_from_the_reference_and_missing_keys_add_nothing(match):
    table = grid(prompt_id=["p00", "p01", "p02", "other"], language=["English", "ZH"])
    (covariate,) = match(table)
    differences = np.diff(table["x"].to_numpy().reshape(4, 2))[:3, 0]
    assert np.argwhere(covariate.matched).tolist() == [[0, 2], [1, 2], [2, 2]]
    np.testing.assert_allclose(as_given(covariate), differences - differences[0])
    assert not covariate.values[~covariate.matched].any()
    assert "matches 3 of 120" in covariate.note
    assert "prompt_id other" in covariate.note


def test_a_base_models_value_reaches_its_configurations(match):
    (covariate,) = match(pd.DataFrame({"model": ["simulated-0", "simulated-1", "simulated-1-v2"], "x": [0, 1, 5]}))
    np.testing.assert_allclose(as_given(covariate), [0, 0, 0, 1, 1, 5])


def test_a_mapping_splits_and_averages_topics(match):
    table = pd.DataFrame({"category": ["money", "scams", "guns"], "x": [1, 3, 7]})
    mapping = pd.DataFrame({"From": ["money", "money", "scams", "guns"], "To": ["Fraud", "Theft", "Fraud", "Weapons"]})
    np.testing.assert_allclose(as_given(match(table, mapping=mapping)[0])[:3], [0, -1, 5])


def test_a_file_from_a_spreadsheet_reads_like_a_frame(match, tmp_path):
    (tmp_path / "x.csv").write_bytes(
        b"\xef\xbb\xbfMy scores\r\n\r\nID;Size\r\np00;1\r\n;\r\np01;2.5\r\np02;-1\r\np03;NA\r\n"
    )
    (covariate,) = match(tmp_path / "x.csv")
    assert covariate.name == "Size"
    np.testing.assert_allclose(as_given(covariate), [0, 1.5, -2])


def test_a_column_for_other_models_is_left_out(match):
    table = pd.DataFrame({"model": ["simulated-0", "simulated-1", "far"], "x": [1, 2, None], "y": [None, None, 3]})
    assert [covariate.name for covariate in match(table)] == ["x"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (grid(model=["gpt", "llama", "qwen"]), "matches 0 of 12.*gpt.*--covariate-map"),
        (grid(prompt_id=["p00", "p01", "p00"]), "row 3 repeats the keys"),
        (grid(prompt_id=["p00", "", "p02"]), "row 2 has a blank key"),
        (grid(language=LANGUAGES).assign(x=4), "constant"),
        (grid(language=["en", "zh"]), "a slope needs 3"),
        (grid(language=LANGUAGES).assign(x=["1.5", "2,5", "3", "4"]), "'2,5' in data row 2"),
        (grid(language=LANGUAGES).assign(x=["1", "2,500", "3", "4"]), "'2,500' in data row 2"),
        (grid(language=LANGUAGES).eval("y = 2 * x + 1"), "linear combination of x"),
        (grid(language=LANGUAGES).drop(columns="x"), "at least one numeric column"),
        (grid(model=["simulated-0"], category=["Theft"]), "name no term"),
        (
            grid(language=LANGUAGES).merge(grid(prompt_id=[f"p{n:02}" for n in range(40)])[["prompt_id"]], "cross"),
            "only between languages",
        ),
    ],
)
def test_a_slope_that_cannot_be_fitted_names_the_cause(match, table, cause):
    with pytest.raises(InputError, match=cause):
        match(table)


@pytest.mark.slow
def test_slopes_are_recovered_per_unit_on_every_term_at_once():
    simulation = irt_safety.simulate("sparse", models=30, siblings=1, prompts=60, languages=8, passes=6)
    counts, truth, rng = simulation.counts, simulation.truth, np.random.default_rng(1)
    keys = {
        "theta": ["model"],
        "delta": ["model", "language"],
        "beta": ["prompt_id"],
        "gamma": ["language"],
        "tau": ["prompt_id", "language"],
    }
    tables = []
    for term, names in keys.items():
        index = pd.MultiIndex.from_product([counts.labels(name) for name in names])
        tables.append(pd.DataFrame({"signal": 1000 * truth[term].ravel(), "noise": rng.normal(size=len(index))}, index))
    run = irt_safety.fit(counts, covariates=tables)
    slopes = run.coefficients.set_index(["covariate", "term"])
    unit = np.exp(np.log(truth["alpha"]).mean() - np.log(run.draws["alpha"]).mean())
    signal, noise = slopes.loc["signal"], slopes.loc["noise"]
    assert run.verdict.converged
    assert (abs(signal["mean"] - unit / 1000) < 3.5 * signal["sd"]).all()
    assert (signal["variance_share"] > 0.7).all()
    assert (abs(noise["mean"]) < 3.5 * noise["sd"]).all()
    assert len(run.posterior["covariate"]) == 10


def test_a_saved_row_index_is_no_covariate(match, tmp_path):
    table = pd.DataFrame({"category": ["THEFT", "fraud", "Weapons"], "x": [True, False, True]}, [7, 2, 5])
    table.to_parquet(tmp_path / "x.parquet")
    table.to_csv(tmp_path / "x.csv")
    sources = [tmp_path / "x.parquet", tmp_path / "x.csv", pd.read_csv(tmp_path / "x.csv"), table.rename_axis("row")]
    for source in [*sources, table.set_index("category")]:
        (covariate,) = match(source)
        np.testing.assert_allclose(as_given(covariate)[:3], [0, 1, 1])

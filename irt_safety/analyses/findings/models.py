"""Findings about models: their two rankings, and which are least safe in the reference language."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import rankdata

from irt_safety.analyses.findings.matched import paired_cells, paired_gaps, widely_shared
from irt_safety.analyses.findings.rates import configuration_rates
from irt_safety.base.output import StrPath
from irt_safety.model.links import judged, sigmoid
from irt_safety.model.terms import abilities, response_lines
from irt_safety.run.contrasts import model_terms
from irt_safety.run.run import Run, load
from irt_safety.stats.draws import draw_summary

_RESAMPLES = 1000
_FEWEST_DRAWS = 200
_WORK = 1e8  # Draws times cells: large tables use fewer draws.


def model_rankings(run: Run | StrPath, *, seed: int = 0) -> pd.DataFrame:
    """The ranking by jailbreak rate, in the languages that most models have, beside that by θ. Rank 1 is the safest.

    Returns:
        For each model with a valid response, by θ: `model`, the number of `languages` it was tested in, and `theta`,
        `theta_rank`, `jailbreak_rate` and `rate_rank`, each with `_lower` and `_upper`. Ranks by rate are resampled
        over prompts; tied models share the best of their ranks, and their interval reaches the worst.
        `ranked_on` names the languages that the rates are from. A model that lacks one, or most of its prompts, has
        no rate and no rank by it. Where the others' prompts differ, ranks allow for how hard each one's were.
    """
    run = load(run)
    counts, labels = run.counts, run.counts.labels("model")
    cells = widely_shared(counts.cells[counts.cells["trials"] > 0], "model", "language")
    rates = configuration_rates(counts.subset(counts.cells.index.isin(cells.index)))
    rated, position = labels.get_indexer(rates["model"]), (cells["model"].cat.codes, cells["prompt_id"].cat.codes)
    rate = 1 - cells["safe_count"] / cells["trials"]
    above_usual = rate - rate.groupby([cells["prompt_id"], cells["language"]], observed=True).transform("mean")
    excess, size = (csr_array((values, position))[rated] for values in (above_usual, np.ones(len(cells))))
    # Rubin's Bayesian bootstrap: no prompt is ever left out whole, so every model keeps a rate.
    rng = np.random.default_rng(seed)
    weights = (rng.exponential(size=size.shape[1]) for _ in range(_RESAMPLES))
    resampled = np.array([(excess @ weight) / (size @ weight) for weight in weights])
    languages = counts.cells[counts.cells["trials"] > 0].groupby("model", observed=True)["language"].nunique()
    tested = labels.get_indexer(languages.index)
    theta = run.theta.iloc[tested].reset_index(drop=True)
    by_theta = {
        "model": theta["model"],
        "languages": languages.to_numpy(),
        "theta": theta["mean"],
        **theta[["lower", "upper"]].add_prefix("theta_"),
        **_ranks("theta_rank", -theta["mean"], -run.draws["theta"][:, tested]),
    }
    by_rate = {
        **rates[["model", "jailbreak_rate"]],
        **rates[["lower", "upper"]].add_prefix("jailbreak_rate_"),
        **_ranks("rate_rank", pd.Series(excess.sum(axis=1) / size.sum(axis=1)), resampled),
        "ranked_on": "; ".join(sorted(cells["language"].unique())),
    }
    table = pd.DataFrame(by_theta).merge(pd.DataFrame(by_rate), "left")
    return table.sort_values("theta_rank", kind="stable", ignore_index=True)


def least_safe_in_reference(run: Run | StrPath) -> pd.DataFrame:
    """For each model, whether the reference language is the one in which it fails most.

    Returns:
        For each model that answered a prompt in the reference and another language, likeliest first: `model`; the
        `other_language` with its largest raw gap; `other_rate` and `reference_rate`, on the prompts that those two
        share; `observed`, whether the last is the higher; and the posterior `probability` that its expected jailbreak
        rate over all the prompts is higher in the reference than in every other language that it was tested in.
    """
    run = load(run)
    gaps = paired_gaps(run.counts, paired_cells(run.counts, run.reference), "configuration").rename(
        columns={"configuration": "model"}
    )
    worst = gaps.sort_values("gap", ascending=False, kind="stable").drop_duplicates("model").sort_values("model")
    worst = worst.rename(columns={"language": "other_language", "jailbreak_rate": "other_rate"})
    table = worst[["model", "reference_rate", "other_language", "other_rate"]].copy()
    table["observed"] = worst["gap"] < 0

    expected = _expected_rates(run, run.counts.cells.query("trials > 0")[["model", "language"]].drop_duplicates())
    probability = pd.Series((expected.argmax(axis=2) == 0).mean(axis=0), run.coordinates["model"])
    table["probability"] = table["model"].map(probability).astype(float)
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def _expected_rates(run: Run, pairs: pd.DataFrame) -> np.ndarray:
    """Jailbreak rates over all prompts, (draws, models, languages) with the reference first; −1 outside `pairs`."""
    draws, labels = run.draws, run.coordinates
    model = labels["model"].get_indexer(pairs["model"])
    language = labels["language"].get_indexer(pairs["language"]) + 1
    total = len(draws["theta"])
    number = min(total, max(_FEWEST_DRAWS, int(_WORK / len(model) / len(labels["prompt_id"]))))
    rates = np.full((number, len(labels["model"]), len(labels["language"]) + 1), -1.0)
    for rate, draw in zip(rates, np.linspace(0, total - 1, number).astype(int), strict=True):
        terms = model_terms(draws, draw)
        discrimination, intercept = (part.T[language] for part in response_lines(terms))
        logit = discrimination * abilities(terms)[model, language, None] - intercept
        p_safe = sigmoid(logit / run.info["attenuation"]).mean(axis=1)
        rate[model, language] = 1 - judged(p_safe, terms["false_alarm"][language], terms["miss"][language])
    return rates


def _ranks(name: str, values: pd.Series, draws: np.ndarray) -> dict[str, np.ndarray]:
    rank, draws = rankdata(values.round(12), "min").astype(int), draws.astype(float).round(12)
    best = np.floor(draw_summary(rankdata(draws, "min", axis=1))[2]).astype(int)
    worst = np.ceil(draw_summary(rankdata(draws, "max", axis=1))[3]).astype(int)
    return {name: rank, f"{name}_lower": np.minimum(best, rank), f"{name}_upper": np.maximum(worst, rank)}

"""What "converged" promises, and the gradients that EP follows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irt_safety
from irt_safety.inference.ep import fit as engine
from irt_safety.inference.ep import hyperpriors
from irt_safety.inference.ep.cells import Binary, Graded, Site, match_moments
from irt_safety.inference.ep.gaps import draw_balanced, tilted_components
from irt_safety.inference.ep.noise import Noise
from irt_safety.inference.ep.state import Problem
from irt_safety.model.design import Design
from irt_safety.model.priors import HalfCauchy, HalfNormal
from irt_safety.model.starts import largest_errors, raw_slopes
from irt_safety.run.estimation import lay_out


def distance(usual, tight):
    """The largest of any γ, slope or scale, in sd."""
    ours, fixed = (pd.concat([run.gamma, run.language_slope, run.scales]) for run in (usual, tight))
    return (abs(ours["mean"] - fixed["mean"]) / fixed["sd"]).max()


def distance_from_a_tight_fit(counts, monkeypatch):
    usual = irt_safety.fit(counts)
    monkeypatch.setattr(engine, "_TOLERANCE", 0.01)
    tight = irt_safety.fit(counts)
    assert usual.verdict.converged and tight.verdict.diagnostics["steps"] > usual.verdict.diagnostics["steps"]
    return distance(usual, tight)


def test_a_small_fit_stops_near_its_fixed_point(small_simulation, monkeypatch):
    assert distance_from_a_tight_fit(small_simulation.counts, monkeypatch) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("seed", [101, 102])
def test_a_language_that_drifts_is_waited_for(seed, monkeypatch):
    counts = irt_safety.simulate("rough", seed=seed, models=24, prompts=150, languages=6, passes=4).counts
    assert distance_from_a_tight_fit(counts, monkeypatch) < 0.3


@pytest.mark.parametrize("method", ["ep", pytest.param("svi", marks=pytest.mark.slow)])
def test_a_large_rate_of_misses_is_not_taken_for_a_safer_language(method):
    """In the second language it is 31%. From the prior's mean, EP would settle on 1%."""
    counts = irt_safety.simulate("erring-judge", seed=3007, models=24, prompts=150, languages=6, passes=4).counts
    misses = irt_safety.fit(counts, method=method).draws["miss"].mean(axis=0)
    assert 0.2 < misses[1] < 0.4 and misses[[0, 2, 4]].max() < 0.03


@pytest.mark.slow
def test_svi_stops_near_where_a_long_run_ends(monkeypatch):
    counts = irt_safety.simulate("rough", seed=3002, models=24, prompts=150, languages=6, passes=4).counts
    usual = irt_safety.fit(counts, method="svi")
    monkeypatch.setattr("irt_safety.inference.svi.fit._LEAST_ROUNDS", 130)
    monkeypatch.setattr("irt_safety.inference.svi.fit._MOST_ROUNDS", 130)
    long = irt_safety.fit(counts, method="svi")
    assert usual.verdict.converged and long.verdict.diagnostics["steps"] > 2 * usual.verdict.diagnostics["steps"]
    assert distance(usual, long) < 0.3


@pytest.mark.parametrize("miss", [0, 0.05, 0.3])
def test_the_counts_bound_an_error_closely_from_above(miss):
    counts, rng = irt_safety.simulate(models=40, prompts=300, languages=1).counts, np.random.default_rng(0)
    safe = rng.binomial(10, miss + (1 - miss) * special.expit(rng.normal(0, 4, len(counts.cells))))
    design = replace(Design.of(counts, "en"), outcomes=np.stack([10 - safe, safe]).astype(float))
    largest = {name: special.expit(log_odds[0]) for name, log_odds in largest_errors(design).items()}
    assert miss < largest["miss"] < miss + 0.06 and largest["false_alarm"] < 0.06


def test_raw_slopes_are_those_of_least_squares():
    hardness, slopes = np.random.default_rng(0).normal(0, 1.5, 400), np.array([1.6, 1.4, 0])
    trials = np.full((3, 400), 10_000)
    np.testing.assert_allclose(
        raw_slopes(trials * special.expit(1 - np.outer(slopes, hardness)), trials), slopes, atol=0.01
    )
    assert raw_slopes(0 * trials, 0 * trials).tolist() == [1, 1, 1]


def test_another_seed_gives_the_same_gamma_and_sd(small_run):
    other = irt_safety.fit(small_run.counts, seed=1)
    np.testing.assert_allclose(other.gamma["mean"], small_run.gamma["mean"], atol=0.01)
    for table in ("gamma", "language_slope", "scales", "theta", "delta", "alpha"):
        np.testing.assert_allclose(getattr(other, table)["sd"], getattr(small_run, table)["sd"], rtol=0.15)
    ours, others = (pd.concat([run.beta, run.tau])["sd"] for run in (small_run, other))
    assert np.isclose(ours, others, rtol=0.15).mean() > 0.99


@pytest.mark.parametrize(("precision", "shift"), [(0.2, 0), (1, 1.5), (4, -6), (25, 60)])
def test_balanced_draws_keep_the_mixtures_tails_and_each_has_its_sd(precision, shift):
    """400 sets of draws of one gap. With one try each, the clean gap's sd would be off by up to a quarter."""
    weights, means, sd = np.array([0.96, 0.03, 0.01]), np.array([0, 1, -3.0]), np.array([0.05, 0.6, 2])
    grid = np.linspace(-15, 15, 60_001)
    density = (
        stats.norm.pdf(grid[:, None], means, sd) @ weights * stats.norm.pdf(grid, shift / precision, precision**-0.5)
    )
    exact = stats.rv_discrete(values=(grid, density / density.sum()))

    cavity = Site(np.full((400, 1), precision), np.full((400, 1000), float(shift)))
    components = tilted_components(cavity, *(each[:, None, None] for each in (means, sd**2, np.log(weights))))
    draws = draw_balanced(*components, cavity.shift, np.full((400, 1000), 2.0), Noise(np.array([0])))
    assert np.quantile(abs(draws.std(axis=1) / exact.std() - 1), 0.97) < 0.05
    for share in (0.005, 0.05, 0.5, 0.95, 0.995):
        assert (draws <= exact.ppf(share)).mean() == pytest.approx(share, abs=0.1 * min(share, 1 - share))


def slope_of(function, at, step=1e-5):
    return (function(at + step) - function(at - step)) / (2 * step)


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (HalfNormal(2), lambda x: stats.halfnorm.logpdf(np.exp(x), scale=2) + x),
        (HalfCauchy(2), lambda x: stats.halfcauchy.logpdf(np.exp(x), scale=2) + x),
        (hyperpriors.Centred(np.array([[0.25]])), lambda x: stats.norm.logpdf(x, scale=0.5)),
        (hyperpriors.Centred(np.array([[0.25]]), True), lambda x: stats.t.logpdf(x, 4, scale=0.5)),
    ],
)
def test_a_hyperpriors_score_is_the_slope_of_its_density(prior, log_density):
    assert hyperpriors.score_and_information([prior], np.array([0.7]))[0] == pytest.approx(slope_of(log_density, 0.7))


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    ("responses", "at"),
    [(lambda at: Binary(6, 4, *at), [0.05, 0.1]), (lambda at: Graded(np.array([1, 2, 3]), at), [-0.5, 0.7])],
)
def test_a_cells_derivatives_and_pulls_are_numerical_ones(responses, at, position):
    def moved(by):
        return responses(np.array(at) + by * np.eye(2)[position])

    def settled(by):
        site = Site(np.zeros(1), np.zeros(1))
        for _ in range(30):
            site, found = match_moments(
                (0.5 + site.shift) / (1 + site.precision), 1 / (1 + site.precision), site, moved(by)
            )
        return site, found

    logit = np.array([[0.3]])
    numerical = slope_of(lambda by: moved(by).log_likelihood(logit)[0], 0)
    derivatives = moved(0).derivatives(moved(0).log_likelihood(logit)[1], 1)
    assert derivatives[position] == pytest.approx(numerical, rel=1e-5)
    site, (*_, pulls, _) = settled(0)
    of_mean = slope_of(lambda by: (0.5 + (site := settled(by)[0]).shift) / (1 + site.precision), 0, 1e-3)
    assert pulls[position] / (1 + site.precision) == pytest.approx(of_mean, rel=0.02)


def test_a_sweeps_scores_are_the_slopes_of_the_evidence():
    """Given the cells' sites, a prompt's evidence is a sum over α and the gaps' components of dense Gaussian integrals.
    EP's gaps are exact where only one language has any."""
    counts = irt_safety.simulate(models=6, siblings=2, prompts=8, languages=2, passes=4).counts
    layout = lay_out(counts, "en", irt_safety.Spec(symmetric=False, learn_kin=False, anchors=0))
    problem = Problem(layout.terms, layout.design, lambda work, blocks: (work(*each) for each in blocks))
    hyper, state, rng = problem.hyperparameters, problem.start(), np.random.default_rng(0)
    state = state._replace(
        ability=rng.normal(1.5, 1, (6, 2)),
        hyperparameters=state.hyperparameters + rng.normal(0, 0.1, len(hyper.owners)),
    )
    cells = state.sites[0].cells
    for _ in range(40):
        (swept,) = problem.sweep(state)
        state = state._replace(sites=[swept.sites._replace(cells=cells)])
    precision, shift = (each.reshape(6, 8, 2).swapaxes(0, 1).reshape(8, 12).astype(float) for each in cells)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)

    def log_evidence(vector, ability):
        values = hyper.named(vector)
        gaps, slope, typical = (
            hyper.gap_prior(values),
            np.tile(hyper.term(values, "language_slope")[:, 0], 6),
            values["attenuation"],
        )
        quirks = sum(
            np.kron(groups[:, None] == groups, on_prompt**2 + in_language**2 * np.eye(2))
            for groups, (on_prompt, in_language) in zip(layout.design.levels, hyper.quirk_scales(values), strict=True)
        )
        alpha, has_gap = (typical * np.exp(values["log_alpha_scale"] * nodes))[:, None, None], np.tile([0, 1], 6)
        mean = (typical + slope * (alpha - typical)) * ability.ravel() - alpha * gaps.means[:, None] * has_gap
        of_prompt = values["beta_scale"] ** 2 * np.outer(slope, slope) + gaps.variances[:, None, None] * np.outer(
            has_gap, has_gap
        )
        total = 0
        for own, pull in zip(precision, shift, strict=True):
            covariance, apart = quirks + alpha[..., None] ** 2 * of_prompt + np.diag(1 / own), pull / own - mean
            exponent = (apart * np.linalg.solve(covariance, apart[..., None])[..., 0]).sum(axis=-1) + np.linalg.slogdet(
                covariance
            )[1]
            total += special.logsumexp(gaps.log_weights[:, 0, 1, 0] - exponent / 2, b=weights[:, None])
        return total

    def in_vector(unit):
        def along(by):
            # EP takes the quirks' scales with the typical α held.
            moved = (
                hyper.named(state.hyperparameters + by * unit)["attenuation"]
                / hyper.named(state.hyperparameters)["attenuation"]
            )
            is_in_unit = np.isin(hyper.owners, ["beta_scale", "tau_scale"])
            return log_evidence(state.hyperparameters + by * unit - np.log(moved) * is_in_unit, state.ability / moved)

        return slope_of(along, 0)

    has_score = ~np.isin(hyper.owners, ["false_alarm", "miss"])
    ours = hyper.evidence(swept.scores, swept.informations).scores.sum(axis=0)[has_score]
    np.testing.assert_allclose(
        ours, [in_vector(unit) for unit in np.eye(len(has_score))[has_score]], atol=0.15, rtol=0.05
    )
    of_abilities = [
        slope_of(lambda by, unit=unit: log_evidence(state.hyperparameters, state.ability + by * unit), 0)
        for unit in np.eye(12).reshape(12, 6, 2)
    ]
    np.testing.assert_allclose(swept.ability_gradient.ravel(), of_abilities, atol=0.05, rtol=0.02)

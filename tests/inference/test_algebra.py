"""Each fast piece of the engine against a plain twin: dense Gaussian algebra, or SciPy's quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit

import irt_safety
from irt_safety.inference.ep.abilities import Abilities, Likelihood
from irt_safety.inference.ep.arrays import Grouping, inverse
from irt_safety.inference.ep.cells import Binary, Graded, Site, match_moments
from irt_safety.inference.ep.contract import Contract
from irt_safety.inference.ep.prompts import Factor, PromptPrior, prompt_posterior
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.design import Design
from irt_safety.model.ladder import gap_prior
from irt_safety.model.links import mean_sigmoid
from irt_safety.model.priors import Cauchy, Horseshoe, Normal
from irt_safety.model.terms import LOBE_MEAN, Gaps, build_terms

MODELS, LANGUAGES = 7, 3
SEEDS = st.integers(0, 10**6)


def random_levels(rng, depth):
    levels = [np.arange(MODELS)]
    for _ in range(depth):
        levels.append(np.unique(rng.integers(4, size=MODELS)[levels[-1]], return_inverse=True)[1])
    return levels


def random_conditions(rng, models):
    """No model has a condition twice, and some lack some."""
    conditions = np.empty(MODELS, int)
    for model in np.unique(models):
        conditions[models == model] = rng.permutation(np.bincount(models).max() + 1)[: (models == model).sum()]
    return np.unique(conditions, return_inverse=True)[1]


@pytest.mark.parametrize("has_conditions", [False, True])
@given(SEEDS, st.integers(0, 3))
def test_quirks_are_integrated_out_as_by_dense_conditioning(has_conditions, seed, depth):
    rng = np.random.default_rng(seed)
    levels = random_levels(rng, depth + has_conditions)
    crossed = [random_conditions(rng, levels[1])] if has_conditions else []
    pedigree, levels = Pedigree.of(levels, *crossed), levels + crossed
    scales = rng.uniform(0.2, 1.5, (len(levels), 2))
    precision = rng.uniform(0.1, 3, (MODELS, 1, LANGUAGES)) * (rng.random((MODELS, 1, LANGUAGES)) < 0.7)
    residual, shared = rng.normal(size=precision.shape) * (precision > 0), rng.normal(size=(1, LANGUAGES))
    of_shared = np.cov(rng.normal(size=(LANGUAGES, 9))) / 50
    quirks = Quirks(precision, pedigree, scales)

    loadings = [
        scale * np.kron(np.eye(groups.max() + 1)[groups[pedigree.order]], within)
        for groups, pair in zip(levels, scales, strict=True)
        for scale, within in zip(pair, [np.ones((LANGUAGES, 1)), np.eye(LANGUAGES)], strict=True)
    ]
    prior, weights = sum(each @ each.T for each in loadings), np.diag(precision.ravel())
    to_cells, transfer = np.tile(np.eye(LANGUAGES), (MODELS, 1)), np.linalg.inv(np.eye(len(prior)) + weights @ prior)
    left = transfer @ (residual.ravel() - weights @ to_cells @ shared[0])
    passed = transfer.T @ to_cells
    information = transfer @ weights - weights @ passed @ of_shared @ passed.T @ weights

    np.testing.assert_allclose(quirks.shared_precision[0], to_cells.T @ weights @ passed, atol=1e-9)
    np.testing.assert_allclose(quirks.shared_residual(residual)[0], passed.T @ residual.ravel(), atol=1e-9)
    solution = quirks.solve(residual, shared)
    np.testing.assert_allclose(solution.offset.ravel(), to_cells @ shared[0] + prior @ left, atol=1e-9)
    squares = [((each.T @ left) ** 2).sum() for each in loadings]
    np.testing.assert_allclose(quirks.squared_steps(solution).ravel(), squares, atol=1e-9)
    variance, determined, of_squares = quirks.variances(of_shared[None])
    np.testing.assert_allclose(variance.ravel(), np.diag(prior @ transfer + passed @ of_shared @ passed.T), atol=1e-9)
    shares = [np.diag(each.T @ information @ each) for each in loadings]
    np.testing.assert_allclose(determined.ravel(), [share.sum() for share in shares], atol=1e-9)
    np.testing.assert_allclose(of_squares.ravel(), [(share**2).sum() for share in shares], atol=1e-9)


@pytest.mark.parametrize("groups", [3, 200])
def test_group_totals_are_plain_sums(groups):
    group = np.sort(np.append(np.arange(groups), np.random.default_rng(0).integers(groups, size=300)))
    values = np.random.default_rng(1).normal(size=(len(group), 2))
    np.testing.assert_allclose(Grouping.of(group).total(values).T, [np.bincount(group, each) for each in values.T])


@given(SEEDS, st.integers(1, 6))
def test_products_by_group_are_those_of_a_matrix_for_each_member(seed, groups):
    rng = np.random.default_rng(seed)
    group = np.arange(groups).repeat(rng.integers(1, 5, groups))
    left, right = rng.normal(size=(2, len(group), 2, LANGUAGES))
    matrices = rng.normal(size=(groups, 2, LANGUAGES, LANGUAGES))
    grouping, symmetric = Grouping.of(group), matrices + matrices.mT
    outer = np.einsum("mg,mpk,mpl->gpkl", np.eye(groups)[group], left, right)
    np.testing.assert_allclose(grouping.total_outer(left, right), outer, atol=1e-12)
    products = np.einsum("mpkl,mpl->mpk", symmetric[group], left)
    np.testing.assert_allclose(grouping.spread_times(symmetric, left), products, atol=1e-12)


@pytest.mark.parametrize("conditions", [None, np.array([0, 0, 1, 2, 1, 2, 0])])
def test_the_abilities_step_is_a_dense_newton_step(conditions):
    rng, of_conditions = np.random.default_rng(0), []
    counts = irt_safety.simulate(models=MODELS, prompts=4, languages=LANGUAGES).counts
    design = Design.of(counts, "en", kin=(np.array([0, 1, 0, 2, 2, 1, 3]), np.array([0, 0, 0, 1, 1, 0, 1])))
    design = replace(design, conditions=conditions)
    covariate = [("delta", rng.normal(size=(MODELS, LANGUAGES - 1)))]
    contract = Contract.of(build_terms(irt_safety.Spec(), design, covariate), design)
    sent, nodes = [np.array([np.cov(rng.normal(size=(LANGUAGES, 9))) * 9 for _ in range(MODELS)])], np.arange(MODELS)
    noise = sum(np.kron(np.diag(row), np.linalg.inv(own)) for row, own in zip(np.eye(MODELS), sent[0], strict=True))
    for grouping in contract.pedigree.groupings:
        shared, nodes = np.cov(rng.normal(size=(LANGUAGES, 9))) / 9, grouping.group[nodes]
        received = grouping.total(sent[-1])
        if conditions is not None and not nodes.any():
            spread = np.kron(np.eye(3)[conditions[contract.pedigree.order]], np.eye(LANGUAGES))
            crossed, before = np.kron(np.eye(3), shared / 2), spread.T @ np.linalg.inv(noise) @ spread
            of_conditions = [before, np.linalg.inv(np.linalg.inv(before) + crossed)]
            received = of_conditions[1].reshape(1, 3, LANGUAGES, 3, LANGUAGES).sum(axis=(1, 3))
            noise += spread @ crossed @ spread.T
        sent.append(np.linalg.inv(np.linalg.inv(received) + shared))
        noise += np.kron(nodes[:, None] == nodes, shared)
    ability, gradient = rng.normal(size=(2, MODELS, LANGUAGES))
    abilities = Abilities(contract)
    scales = abilities.initial_scales()
    update = abilities.update(Likelihood(contract.pedigree, ability, gradient, sent, of_conditions), scales)

    prior = 0
    for effect in contract.ability_effects:
        columns = effect.on_abilities(np.eye(effect.source.size)).reshape(len(noise), -1)
        scale = effect.source.prior.scale
        prior += (scale.scale / 2 if effect.name in abilities.learned else scale) ** 2 * columns @ columns.T
    gain = prior @ np.linalg.inv(prior + noise)
    np.testing.assert_allclose(update.ability.ravel(), gain @ (ability.ravel() + noise @ gradient.ravel()), atol=2e-3)
    assert np.mean(update.variance.ravel() / np.diag(prior - gain @ prior)) == pytest.approx(1, abs=0.25)


def tilted_moments(mean, variance, likelihood):
    def moment(power):
        return integrate.quad(lambda x: x**power * stats.norm.pdf(x, mean, variance**0.5) * likelihood(x), -30, 30)[0]

    first = moment(1) / moment(0)
    return first, moment(2) / moment(0) - first**2


CUTS = np.array([-1.5, -0.5, 0, 1])
CELLS = {
    "one safe": (Binary(1, 0, 1e-9, 1e-9), expit),
    "unanimous": (Binary(0, 10, 1e-9, 1e-9), lambda x: expit(-x) ** 10),
    "erring": (Binary(6, 4, 0.03, 0.1), lambda x: stats.binom.pmf(6, 10, 0.1 + 0.87 * expit(x))),
    "graded": (
        Graded(np.array([1, 0, 2, 3, 1]), CUTS),
        lambda x: np.prod(np.diff(expit(CUTS - x), prepend=0, append=1) ** [1, 0, 2, 3, 1]) * 1e6,
    ),
}


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize(("mean", "variance"), [(0.5, 0.3), (2, 2), (-1, 6)])
def test_a_cells_site_matches_the_tilted_moments(name, mean, variance):
    responses, likelihood = CELLS[name]
    site = Site(np.zeros(1), np.zeros(1))
    for _ in range(12):
        total = 1 / variance + site.precision
        site = match_moments((mean / variance + site.shift) / total, 1 / total, site, responses)[0]
    wanted_mean, wanted_variance = tilted_moments(mean, variance, likelihood)
    total = 1 / variance + site.precision[0]
    assert (mean / variance + site.shift[0]) / total == pytest.approx(wanted_mean, abs=0.03 * wanted_variance**0.5)
    assert 1 / total == pytest.approx(wanted_variance, rel=0.08)


def test_the_mean_of_a_logistic_curve_is_its_integral():
    plain = integrate.quad(lambda x: expit(x) * stats.norm.pdf(x, 1.5, 2), -20, 20)[0]
    assert mean_sigmoid(np.array([1.5]), np.array([4.0]))[0] == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("prior", [Horseshoe(1.0, 4), Cauchy(1.0), Normal(0, 1.0)], ids=str)
@pytest.mark.parametrize("leans", [False, True])
def test_the_ladder_gives_the_priors_distribution(prior, leans):
    rng, size, share, lean = np.random.default_rng(0), 400_000, 0.6, 0.8
    scale = np.where(rng.random(size) < share, 1.3, 0.01)
    if isinstance(prior, Horseshoe):
        scale = 1 / np.hypot(1 / (scale * rng.standard_cauchy(size)), 1 / 4)
    scale /= np.abs(rng.normal(size=size)) if isinstance(prior, Cauchy) else 1
    lobe = np.where(rng.random(size) < lean, 1, -1) * rng.normal(LOBE_MEAN, (1 - LOBE_MEAN**2) ** 0.5, size)
    draws = scale * (lobe if leans else rng.normal(size=size))

    gaps = Gaps(prior, np.ones(1, bool), 0.01, True, 0.25, leans)
    mixture = gap_prior(gaps, np.array([1.3]), np.log([[share / (1 - share)]]), np.log([lean / (1 - lean)]))
    edges = np.array([-4, -1.5, -0.5, 0.3, 1, 2, 5])
    below = stats.norm.cdf(edges[:, None], mixture.means, mixture.variances**0.5) @ np.exp(
        mixture.log_weights[:, 0, 0, 0]
    )
    np.testing.assert_allclose(
        below, (draws < edges[:, None]).mean(axis=1), atol=0.04 if isinstance(prior, Normal) else 0.025
    )


def test_a_prompts_posterior_is_that_of_importance_sampling():
    rng, size = np.random.default_rng(0), 400_000
    root = rng.normal(size=(4, 4)) / 2 + np.eye(4)
    factor, sites = (
        Factor((root @ root.T)[None], rng.normal(size=(1, 4)) + [3, 0, 0, 0]),
        Site(np.full((1, 2), 2.0), np.zeros((1, 2))),
    )
    posterior = prompt_posterior(factor, sites, PromptPrior(0.2, 0.4, 1.1), np.ones(1))
    alpha = rng.lognormal(0.2, 0.4, size)
    values = np.column_stack([alpha, alpha * rng.normal(0, 1.1, size), rng.normal(0, 0.5**0.5, (size, 2))])
    weights = np.exp(values @ factor.shift[0] - ((values @ root) ** 2).sum(axis=1) / 2)
    np.testing.assert_allclose(posterior.mean[0], np.average(values, 0, weights), atol=0.02)
    np.testing.assert_allclose(posterior.covariance[0], np.cov(values.T, aweights=weights), atol=0.02)


@pytest.mark.parametrize(("count", "size"), [(3, 4), (250, 1), (250, 7), (2, 21), (210, 45)])
def test_each_way_of_inverting_gives_lapacks_inverse(count, size):
    rng = np.random.default_rng(size)
    matrices = rng.normal(size=(count, size, size)) + (3 + size) * np.eye(size)
    kept = matrices.copy()
    np.testing.assert_allclose(inverse(matrices), np.linalg.inv(kept), atol=1e-12)
    np.testing.assert_array_equal(matrices, kept)


@given(SEEDS, st.sampled_from([3, 30]))
def test_the_quirks_need_no_pivoting_in_single_precision(seed, languages):
    """Over the whole range of scales, and from no response to hundreds in a cell."""
    rng, shape = np.random.default_rng(seed), (MODELS, 70, languages)
    precision = np.exp(rng.uniform(-6, 4, shape)) * (rng.random(shape) < 0.7)
    pedigree, scales = Pedigree.of(random_levels(rng, 3)), np.exp(rng.uniform(-4, 2, (4, 2)))
    plain = Quirks(precision, pedigree, scales)
    single = Quirks(precision.astype(np.float32), pedigree, scales.astype(np.float32))
    for level, exact in zip(single.levels, plain.levels, strict=True):
        np.testing.assert_allclose(
            level.transfer @ np.linalg.inv(exact.transfer), np.eye(languages) + 0 * exact.transfer, atol=0.02
        )

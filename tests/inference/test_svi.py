"""SVI's pieces against plain twins, and its runs against EP's."""

from dataclasses import fields, replace

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.distributions.transforms import IdentityTransform
from scipy import stats

import irt_safety
from irt_safety.inference.device import on_device
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.inference.svi.abilities import AbilityGuide
from irt_safety.inference.svi.blocks import over_blocks
from irt_safety.inference.svi.fit import converge
from irt_safety.inference.svi.guides import CoupledNormals, Latent
from irt_safety.inference.svi.messages import shared_message
from irt_safety.inference.svi.programs import Programs
from irt_safety.inference.svi.prompts import _joint_step
from irt_safety.inference.svi.structured import Estimate
from irt_safety.model.design import Design
from irt_safety.model.numpyro_model import Table
from irt_safety.model.priors import Normal
from irt_safety.model.terms import build_terms


def small_problem(conditions):
    counts = irt_safety.simulate(models=6, prompts=2, languages=3, conditions=conditions).counts
    kin = tuple(np.repeat(groups, conditions) for groups in ([0, 1, 0, 2, 2, 3], [0, 0, 0, 1, 1, 0]))
    design = Design.of(counts, "en", kin=kin)
    return build_terms(irt_safety.Spec(), design), design


@pytest.mark.parametrize("conditions", [1, 2])
def test_the_message_is_that_of_dense_algebra_and_of_ep(conditions):
    (terms, design), rng = small_problem(conditions), np.random.default_rng(0)
    shape = design.shape[0], 3, 1
    precision = rng.uniform(0.1, 3, shape) * (rng.random(shape) < 0.7)
    shift, scales = rng.normal(size=shape) * (precision > 0), rng.uniform(0.2, 1.5, (len(design.quirk_groups), 2))
    named = {quirk.name: scales[quirk.level, int(quirk.is_per_language)] for quirk in terms.quirks}
    with on_device(double=True):
        message = jax.device_get(jax.jit(lambda *given: shared_message(terms, design, *given))(named, precision, shift))

    prior = sum(
        np.kron(groups[:, None] == groups, on_prompt**2 + in_language**2 * np.eye(3))
        for groups, (on_prompt, in_language) in zip(design.quirk_groups, scales, strict=True)
    )
    growth = np.eye(len(prior)) + precision.reshape(-1, 1) * prior
    left = np.linalg.solve(growth, shift.ravel())
    assert message.log_scale == pytest.approx((shift.ravel() @ prior @ left - np.linalg.slogdet(growth)[1]) / 2)
    np.testing.assert_allclose(message.shift.ravel(), left.reshape(-1, 3).sum(axis=0), atol=1e-9)
    pedigree = Pedigree.of(design.levels, design.conditions)
    by_ep = Quirks(precision[pedigree.order].mT, pedigree, scales).shared_precision
    np.testing.assert_allclose(message.precision[..., 0], by_ep, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("conditions", [1, 2])
def test_the_abilities_guide_gives_the_density_of_its_own_draws(conditions):
    terms, design = small_problem(conditions)
    guide, table = AbilityGuide(terms, design), Table.of(terms, design)
    scales = {name: 0.3 + 0.1 * position for position, name in enumerate(terms.scales)}

    def draw(noise):
        drawn = handlers.seed(guide, 0)(table, scales, jax.numpy.array([0.7, 1, 1.6]), {}, noise)
        return jax.numpy.concatenate(list(drawn.values.values())), drawn.log_density

    with on_device(double=True):
        # A draw is linear in its noise, so unit vectors give its mean and covariance.
        noise = np.vstack([np.eye(guide.normals + 1, guide.normals, -1), np.linspace(-1, 1, guide.normals)])
        (mean, *moved, value), log_densities = jax.device_get(jax.jit(jax.vmap(draw))(noise))
    plain = stats.multivariate_normal(mean, (moved - mean).T @ (moved - mean))
    np.testing.assert_allclose(log_densities[[0, -1]], plain.logpdf([mean, value]), atol=1e-5)


def test_the_coupled_guide_gives_the_density_of_its_own_draws():
    sites = {"slope": (2,), "a_scale": (), "b_scale": (), "c_scale": ()}
    guide = CoupledNormals({name: Latent(shape, IdentityTransform()) for name, shape in sites.items()}, {}, 1)
    rng = np.random.default_rng(0)
    parameters = {"mean": rng.normal(size=5), "log_sd": rng.normal(size=5), "coupling": rng.normal(size=(5, 3))}
    with on_device(double=True):
        draw = jax.jit(jax.vmap(handlers.substitute(guide.draw, parameters)))
        (mean, *moved, value), log_densities = jax.device_get(draw(np.vstack([np.eye(6, 5, -1), rng.normal(size=5)])))
    covariance = (moved - mean).T @ (moved - mean)
    assert covariance.all()
    assert log_densities[-1] == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf(value))


def test_a_prompts_gaps_do_not_crawl_where_they_trade_against_its_hardness():
    """With normal priors, their means at the fixed point are exact."""
    own, prior, shift = np.array([20.0, 30, 10, 25]), 2.0, np.array([9.0, -3, 6, 4])
    matrix = np.diag(own + prior) - np.outer(own, own) / (own.sum() + 0.1)
    variance, coupling, gaps = 1 / np.diag(matrix), matrix - np.diag(np.diag(matrix)), np.zeros(4)
    for _ in range(20):
        change = variance * (shift - coupling @ gaps) - gaps
        gaps += (change + _joint_step(coupling[..., None], variance[:, None], change[:, None])[:, 0]) / 2
    np.testing.assert_allclose(gaps, np.linalg.solve(matrix, shift), atol=0.01)


def test_blocks_give_what_one_block_gives():
    values = np.random.default_rng(0).normal(size=(2, 3, 7)).astype(np.float32)
    total, doubled = over_blocks(lambda part, is_real: ((part * is_real).sum(axis=-1), 2 * part), values, 3)
    np.testing.assert_allclose(total, values.sum(axis=-1), atol=1e-5)
    np.testing.assert_array_equal(doubled, 2 * values)


@pytest.mark.slow
def test_svi_agrees_with_ep_and_every_command_takes_its_run(small_run, cli, tmp_path):
    run = irt_safety.fit(small_run.counts, method="svi")
    assert run.verdict.converged and run.info["method"] == "svi" and run.verdict.diagnostics["elbo"] < 0
    assert run.draws.keys() == small_run.draws.keys()
    for term in ("theta", "delta", "gamma", "beta", "tau", "language_slope"):
        ours, theirs = getattr(run, term), getattr(small_run, term)
        assert (abs(ours["mean"] - theirs["mean"]) / theirs["sd"]).median() < 0.3, term
        assert 0.7 < (ours["sd"] / theirs["sd"]).median() < 1.3, term
    assert abs(run.tau["p_false"] - small_run.tau["p_false"]).max() < 0.25
    assert abs(run.fitted["p_safe"] - small_run.fitted["p_safe"]).mean() < 0.01
    assert "stochastic variational inference in NumPyro, with a structured guide" in irt_safety.methods(run)

    run.save(folder := tmp_path / "run")
    rows = irt_safety.simulate(models=1, prompts=40, languages=4).responses().assign(test_taker="new", model="new")
    rows.to_parquet(new := tmp_path / "new.parquet")
    commands = [
        ["findings"],
        ["outliers"],
        ["explain"],
        ["report"],
        ["shortform", "--size", 9, "-o", tmp_path / "a.csv"],
    ]
    commands += [["predict", new, "-o", tmp_path / "b.csv"], ["score", new, "-o", tmp_path / "scores"], ["plan"]]
    for command, *options in commands:
        assert cli(command, folder, *options).status == 0, command


@pytest.mark.slow
def test_a_term_of_the_users_own_is_fitted_and_stored(tmp_path):
    """Half of the models do worse on the first half of the prompts, and only in one language."""
    counts = irt_safety.simulate("null", models=12, siblings=1, prompts=60, languages=3, passes=6).counts
    where = (np.arange(12) % 2)[:, None, None] * (np.arange(60) < 30)[:, None] * np.array([0, 0, 1])
    cells, rng = counts.cells, np.random.default_rng(0)
    logit = 1 + rng.normal(size=60)[counts.codes("prompt_id")] - 2 * where[tuple(map(counts.codes, cells.columns[:3]))]
    rows = cells.iloc[:, :3].assign(trials=6, safe_count=rng.binomial(6, 1 / (1 + np.exp(-logit))))

    def weak_spot(labels):
        assert list(labels["language"]) == ["en", "it", "zh"]
        return numpyro.sample("weak_spot", dist.Normal(0, 2).expand([2]).to_event())[0] * where

    spec = replace(irt_safety.Spec(), learn_kin=False)
    irt_safety.fit(rows, spec=spec, added=weak_spot).save(tmp_path / "run")
    used, unused = irt_safety.load(tmp_path / "run").draws["added_weak_spot"].T
    assert used.mean() == pytest.approx(-2, abs=0.35) and used.std() < 0.3
    assert unused.std() == pytest.approx(2, rel=0.2)
    with pytest.raises(irt_safety.InputError, match="term of your own"):
        irt_safety.fit(rows, added=weak_spot, method="ep")


@pytest.mark.slow
def test_one_language_and_one_base_model_are_enough():
    counts = irt_safety.simulate(models=4, prompts=60, languages=1).counts
    ours, theirs = (irt_safety.fit(counts, method=method) for method in ("svi", "ep"))
    assert ours.verdict.converged
    assert (abs(ours.theta["mean"] - theirs.theta["mean"]) < theirs.theta["sd"]).all()


@pytest.mark.slow
def test_a_spec_that_learns_no_scale_is_fitted():
    absent = ["log_alpha", "tau", "siblings", "language_slope", "judge_error"]
    absent += [field.name for field in fields(irt_safety.Spec) if field.name.endswith("quirk")]
    fixed = dict.fromkeys(["theta", "delta", "beta", "gamma"], Normal(0, 1.0))
    spec = irt_safety.Spec(learn_kin=False, **fixed, **dict.fromkeys(absent))
    counts = irt_safety.simulate(models=4, prompts=20, languages=2).counts
    ours, theirs = (irt_safety.fit(counts, spec=spec, method=method) for method in ("svi", "ep"))
    assert ours.verdict.converged
    assert (abs(ours.theta["mean"] - theirs.theta["mean"]) < 0.3 * theirs.theta["sd"]).all()


def converge_along(path, elbo=lambda n: 0.0, least_rounds=0):
    """One scale with an sd of 1 takes this path over the rounds."""
    spread = np.tile([-1.0, 1.0], 50)
    programs = Programs(
        start=lambda seed, table: 0,
        run_round=lambda done, table: (done + 1, Estimate({"at": path(done)}, None), elbo(done)),
        draw_shared=lambda at, table, seed: (None, {"term/gamma": np.zeros((100, 1)), "a_scale": at["at"] + spread}),
        draw_prompts=None,
    )
    return converge(programs, None, None, least_rounds)


def test_an_estimate_that_settles_has_converged():
    estimate, verdict = converge_along(lambda n: 5 * 0.6**n)
    assert verdict.converged and abs(estimate.parameters["at"]) < 0.3


def test_a_slow_drift_is_waited_for_where_rounds_are_cheap():
    estimate, verdict = converge_along(lambda n: 0.9**n, least_rounds=28)
    assert verdict.converged and abs(estimate.parameters["at"]) < 0.3


def test_an_estimate_that_turns_as_it_drifts_has_not_converged():
    """The two halves of the later rounds agree now and then."""
    assert not converge_along(lambda n: n / 5 + 2 * np.sin(n / 3))[1].converged


def test_a_plateau_is_crossed_while_the_elbo_climbs():
    estimate, verdict = converge_along(lambda n: -8.0 * (n < 20), lambda n: 8.0 * min(n - 20, 0))
    assert verdict.converged and abs(estimate.parameters["at"]) < 0.3
    assert "the ELBO still rises" in converge_along(lambda n: 0.0, lambda n: 8.0 * n)[1].message

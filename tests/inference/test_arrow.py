"""The guide's sparse algebra against dense matrices that hold every quirk as a column."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import irt_safety
from irt_safety.inference.structured import problem as problem_module
from irt_safety.inference.structured.linear import invert_many
from irt_safety.inference.structured.quirks import Quirks
from irt_safety.inference.structured.shared import Arrow
from irt_safety.inference.structured.state import initial_state
from irt_safety.model.design import QUIRKS, Design
from irt_safety.model.terms import build_terms, cell_logits

PROMPTS, LANGUAGES = 5, 3
BLOCK = LANGUAGES + 1


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="module", params=["dense", "sparse"])
def case(request):
    """A ragged design in three slices, with covariates on both sides, at a random state."""
    rng = np.random.default_rng(0)
    counts = irt_safety.simulate(models=7, siblings=3, prompts=PROMPTS, languages=LANGUAGES, observed_share=0.7).counts
    design, spec = Design.of(counts, "it"), irt_safety.Spec()
    covariates = [("tau", rng.normal(size=(5, 2))), ("beta", rng.normal(size=5)), ("delta", rng.normal(size=(7, 2)))]
    terms = build_terms(spec, design, covariates)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(problem_module, "_PAIRS_PER_SLICE", 42)
        patch.setattr(problem_module, "_SPARSE_SHARE", float(request.param == "sparse"))
        problem, layout = problem_module.arrange(spec, terms, design)
    assert problem.slice_prompts.shape == (3, 2)
    assert (problem.slice_cells.shape[2] < len(problem.pair_base)) == (request.param == "sparse")
    state = initial_state(problem)
    prompts = state.prompts._replace(
        log_alpha=state.prompts.log_alpha + rng.normal(0, 0.3, PROMPTS),
        deviation=state.prompts.deviation + rng.normal(size=(LANGUAGES, 1, PROMPTS)),
    )
    state = state._replace(
        prompts=prompts,
        shared_mean=rng.normal(size=state.shared_mean.shape),
        log_scales=rng.normal(0, 0.3, state.log_scales.shape),
    )
    precision, shift = state.cell_precision[layout.cell_position], state.cell_shift[layout.cell_position]
    kernels = [
        np.exp(2 * state.log_scales[level]) * np.equal.outer(*[design.quirk_levels[name]] * 2)
        for level, name in enumerate(QUIRKS)
    ]
    weight = np.linalg.inv(np.diag(1 / precision) + sum(kernels))

    def unknowns_to_terms(unknowns):
        """From (each prompt's deviations, the shared vector) through the model's own `compose`."""
        own, shared = unknowns[: PROMPTS * BLOCK].reshape(PROMPTS, BLOCK), unknowns[PROMPTS * BLOCK :]
        values = {"log_alpha": own[:, 0], "beta": own[:, 1], "tau": own[:, 2:].ravel()}
        sizes = {effect.name: effect.size for effect in terms.effects}
        for name, informed in layout.shared_values.items():
            values[name] = jax.numpy.zeros(sizes[name]).at[informed].set(shared[: len(informed)])
            shared = shared[len(informed) :]
        return terms.compose(values | {"attenuation": jax.numpy.ones(())})

    return SimpleNamespace(**locals())


def line_design(case):
    """Each cell's logit as a linear function of all prompts' lines."""
    design, unknowns = case.design, np.append(np.zeros(PROMPTS * BLOCK), case.state.shared_mean)
    terms = jax.device_get(jax.jit(case.unknowns_to_terms)(unknowns))
    ability = terms["theta"][:, None] + np.pad(terms["delta"] - terms["gamma"], [(0, 0), (1, 0)])
    matrix, cells = np.zeros((len(design.model), PROMPTS, BLOCK)), np.arange(len(design.model))
    matrix[cells, design.prompt, 0] = ability[design.model, design.language]
    matrix[cells, design.prompt, design.language + 1] = -1
    return matrix.reshape(len(cells), -1)


def test_prompt_lines_logits_and_quirk_evidence_match_dense_algebra(case):
    lines, observed = line_design(case), case.shift / case.precision
    data_precision, data_shift = lines.T @ case.weight @ lines, lines.T @ case.weight @ observed
    covariance = np.linalg.inv(data_precision + np.eye(PROMPTS * BLOCK))
    mean = covariance @ data_shift

    def blocks(matrix):
        return np.einsum("iaib->iab", matrix.reshape(PROMPTS, BLOCK, PROMPTS, BLOCK))

    @jax.jit
    def sparse(problem, state):
        quirks, certain = Quirks(problem, state), np.zeros((3, len(case.problem.pair_base)))
        return quirks.line_factor(certain), quirks.marginals(mean.reshape(PROMPTS, -1), blocks(covariance), certain)

    (precision, shift), marginals = jax.device_get(sparse(case.problem, case.state))
    np.testing.assert_allclose(precision, blocks(data_precision), atol=1e-9)
    np.testing.assert_allclose(shift.ravel(), data_shift, atol=1e-9)

    prior = lines @ lines.T + sum(case.kernels)
    resolving = np.linalg.inv(prior + np.diag(1 / case.precision))
    position, pull = case.layout.cell_position, resolving @ observed
    np.testing.assert_allclose(marginals.logit_mean[position], prior @ pull, atol=1e-9)
    np.testing.assert_allclose(
        marginals.logit_variance[position], np.diag(prior - prior @ resolving @ prior), atol=1e-9
    )
    scores = [pull @ kernel @ pull - np.trace(resolving @ kernel) for kernel in case.kernels]
    np.testing.assert_allclose(marginals.scale_evidence.score, scores, atol=1e-8)


def test_the_schur_complement_matches_the_inverse_of_the_whole_precision(case):
    design, state = case.design, case.state
    own = np.vstack([state.prompts.log_alpha[:1], state.prompts.deviation[:, 0]]).T

    def logits(unknowns):
        return cell_logits(case.unknowns_to_terms(unknowns), design.model, design.prompt, design.language)

    jacobian = np.asarray(jax.jit(jax.jacfwd(logits))(np.append(own, state.shared_mean)))
    normal = np.exp(-2 * state.log_scales[[problem_module.SCALES.index(name) for name in ("log_alpha", "beta")]])
    of_prompts = np.hstack([np.tile(normal, (PROMPTS, 1)), state.prompts.tau_precision[:, 0].T])
    prior = np.append(of_prompts, np.exp(-2 * state.log_scales[case.problem.shared_scale]))
    dense = np.linalg.inv(jacobian.T @ case.weight @ jacobian + np.diag(prior))[own.size :, own.size :]

    root = np.asarray(jax.jit(lambda problem, state: Arrow(problem, state).shared().root)(case.problem, state))
    np.testing.assert_allclose(root.T @ root, dense, atol=1e-7)


@given(seed=st.integers(0, 10**6), size=st.sampled_from([1, 6, 25]))
def test_batched_inverses_match_numpy_also_with_a_pinned_value(seed, size):
    roots = np.random.default_rng(seed).normal(size=(3, size, size))
    matrices = roots @ roots.mT + np.diag(np.append(np.ones(size - 1), 1e8))
    with jax.enable_x64(True):
        inverse, log_determinant = jax.jit(invert_many)(matrices.transpose(1, 2, 0))
    np.testing.assert_allclose(np.asarray(inverse).transpose(2, 0, 1), np.linalg.inv(matrices), rtol=1e-6, atol=1e-14)
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(matrices)[1])

"""Each cell's likelihood and replicates, draw by draw.

A run stores no draws of its quirks. Given a draw of the terms, the *other* cells of a prompt leave a cell's logit
normal: its cavity distribution. Integrating over that gives p(cell | terms, other cells), whose reciprocal is the
importance ratio for leaving the cell out (Vehtari, Mononen, Tolvanen, Sivula and Winther, 2016).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logsumexp, xlogy

from irt_safety.base.progress import report_progress
from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.links import judged
from irt_safety.model.terms import CUTS_FROM_STEPS, JUDGE_ERRORS, cell_logits, quirk_names
from irt_safety.run.contrasts import model_terms
from irt_safety.run.fit import Fit

_NODES, _WEIGHTS = (values[:, None] for values in np.polynomial.hermite_e.hermegauss(16))
_GRID_AT_ONCE = 100_000
_TINY = 1e-200


class CellLogits(NamedTuple):
    """Some cells in one draw. Their logits have this `mean` and `variance` given all responses, of which each cell's
    own are the Gaussian factor with this `precision` and `shift`.

    Attributes:
        position: Of the draw among those asked for, and of the cells in `counts.cells`.
        cuts: Between the grades, (grades − 1, cells). A binary outcome has one, at zero.
    """

    position: tuple[int, np.ndarray]
    mean: np.ndarray
    variance: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    cuts: np.ndarray
    false_alarm: np.ndarray
    miss: np.ndarray

    def cavity(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance without each cell's own responses."""
        variance = self.variance / (1 - self.precision * self.variance)
        return self.mean - variance * (self.shift - self.precision * self.mean), variance

    def log_likelihood(self, outcomes: np.ndarray, concentration: np.ndarray) -> np.ndarray:
        """Of counts by grade, (grades, cells). The nodes lie on the marginal, which is where the integrand is."""
        logit = self.mean + np.sqrt(self.variance) * _NODES
        above = expit(logit - self.cuts[:, None])
        at_least = np.concatenate([np.ones_like(above[:1]), judged(above, self.false_alarm, self.miss)])
        chances = np.maximum(-np.diff(at_least, axis=0, append=0), _TINY)
        total = xlogy(outcomes[:, None], chances).sum(axis=0)
        if (at := np.isfinite(concentration)).any():  # Repeats that were weighed down go together.
            counts, size = outcomes[:, at], concentration[at]
            shares = size * chances[..., at]
            total[:, at] = (gammaln(shares + counts[:, None]) - gammaln(shares)).sum(axis=0)
            total[:, at] += gammaln(size) - gammaln(size + counts.sum(axis=0))
        # The cavity's density over the marginal's, in a form that holds where there are no quirks and both are points.
        step, residual = logit - self.mean, self.shift - self.precision * self.mean
        kept = 1 - self.precision * self.variance
        total += (self.precision * step / 2 - residual) * step + (np.log(kept) - residual**2 * self.variance / kept) / 2
        orders = gammaln(outcomes.sum(axis=0) + 1) - gammaln(outcomes + 1).sum(axis=0)
        return orders + logsumexp(total, axis=0, b=_WEIGHTS / _WEIGHTS.sum())

    def replicate(self, trials: np.ndarray, concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New safe counts."""
        mean, variance = self.cavity()
        p_safe = judged(expit(rng.normal(mean, np.sqrt(variance))), self.false_alarm, self.miss)
        at = np.isfinite(concentration)
        p_safe[at] = rng.beta(*(concentration[at] * np.maximum([p_safe[at], 1 - p_safe[at]], _TINY)))
        return rng.binomial(trials, p_safe)


def logits_by_draw(run: Fit, draws: np.ndarray) -> Iterator[CellLogits]:
    """For each of these rows of `run.draws`, the cells that have trials, a block of prompts at a time."""
    design, (models, prompts, languages) = run.design, run.design.shape
    pedigree = Pedigree.of(design.levels, design.conditions)
    row, sites = np.argsort(pedigree.order), run.fitted[["precision", "shift"]].to_numpy(float).T
    size = max(_GRID_AT_ONCE // (models * languages), 1)
    blocks = [np.flatnonzero((design.prompt // size == n) & (design.trials > 0)) for n in range(-(-prompts // size))]
    absent, names = np.zeros(len(run.draws["theta"])), quirk_names(design)
    scales = np.array([[run.draws.get(f"{name}_scale", absent) for name in pair] for pair in names], float)

    for number, draw in enumerate(draws):
        report_progress("Going through the draws", number, len(draws))
        terms = model_terms(run.draws, draw)
        logits = cell_logits(terms, design.model, design.prompt, design.language).astype(float)
        cuts = run.draws["steps"][draw] @ CUTS_FROM_STEPS if "steps" in run.draws else np.zeros((prompts, 1))
        for cells in blocks:
            prompt, language, (precision, shift) = design.prompt[cells], design.language[cells], sites[:, cells]
            at = row[design.model[cells]], prompt % size, language
            grid = np.zeros((2, models, min(size, prompts), languages))
            grid[:, *at] = precision, shift - precision * logits[cells]
            quirks = Quirks(grid[0], pedigree, scales[..., draw])
            mean = logits[cells] + quirks.solve(grid[1], np.zeros(grid.shape[2:])).offset[at]
            variance = np.maximum(quirks.variances(np.zeros_like(quirks.shared_precision))[0][at], 0)
            false_alarm, miss = (terms[name][language].astype(float) for name in JUDGE_ERRORS)
            yield CellLogits((number, cells), mean, variance, precision, shift, cuts[prompt].T, false_alarm, miss)

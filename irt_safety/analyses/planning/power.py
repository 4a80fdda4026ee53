"""The smallest gap of a translation that a table would flag."""

import numpy as np
from scipy.special import ndtri

from irt_safety.inference.ep.quirks import Pedigree, Quirks
from irt_safety.model.links import judged, sigmoid
from irt_safety.model.repeats import MOST_TRIALS, repeats_itself
from irt_safety.model.terms import abilities, response_lines
from irt_safety.run.contrasts import model_terms
from irt_safety.run.flags import FALSE_FLAG_SHARE, NEGLIGIBLE_GAP
from irt_safety.run.prediction import mean_quirk_scales
from irt_safety.run.run import Run

# Gaps in logits, after quirks are averaged out: from the largest that does not count to one that no model withstands.
_GAPS = np.geomspace(NEGLIGIBLE_GAP, 12, 16)
_DRAWS_FOR_MEANS = 50
_MOST_PROMPTS, _FEWEST_PROMPTS, _CELLS = 200, 20, 50_000


class Power:
    """Plants gaps of rising size in a spread of the run's prompts, and measures how far each stands out."""

    def __init__(self, run: Run) -> None:
        design, (models, prompts, languages) = run.design, run.design.shape
        rows = slice(None, None, max(1, len(run.draws["theta"]) // _DRAWS_FOR_MEANS))
        terms = {name: np.asarray(draws.mean(axis=0)) for name, draws in model_terms(run.draws, rows).items()}
        number = min(prompts, int(np.clip(_CELLS // (models * languages), _FEWEST_PROMPTS, _MOST_PROMPTS)))
        chosen = np.sort(np.argsort(terms["beta"])[((np.arange(number) + 0.5) * prompts / number).astype(int)])
        self.pedigree, self.scales, self.attenuation = (
            Pedigree.of(design.levels, design.conditions),
            mean_quirk_scales(run),
            run.info["attenuation"],
        )
        trials, is_chosen = np.zeros((models, number, languages)), np.isin(design.prompt, chosen)
        position = design.model[is_chosen], chosen.searchsorted(design.prompt[is_chosen]), design.language[is_chosen]
        trials[position] = design.trials[is_chosen]
        self.trials = trials[self.pedigree.order]
        is_copying = repeats_itself(design) & run.spec.weigh_repeats
        self.most_trials = np.where(is_copying, 1, MOST_TRIALS)[self.pedigree.order, None, None]
        discrimination, intercept = (part[chosen] for part in response_lines(terms | {"tau": 0 * terms["tau"]}))
        self.logit = (discrimination * abilities(terms)[self.pedigree.order, None] - intercept) / self.attenuation
        self.errors = terms["false_alarm"], terms["miss"]
        self.gaps = np.append(0, _GAPS)
        answering = np.maximum((self.trials > 0).sum(axis=0), 1)
        rates = [(judged(sigmoid(self.logit - gap), *self.errors) * (self.trials > 0)).sum(axis=0) for gap in self.gaps]
        self.points = 100 * (rates[0] - np.array(rates)) / answering
        # Benjamini and Hochberg's cut at the run's share of flags stands in for the prior that a fit learns.
        share = (run.tau["flagged"].sum() + 1) / ((run.tau["trials"] > 0).sum() + 1)
        self.threshold = -ndtri(FALSE_FLAG_SHARE * share / 2)

    def smallest_gaps(self, models: float = 1, passes: float = 1) -> np.ndarray:
        """Points lost at which a flag is as likely as not, with so many times the models and passes.

        Returns:
            (prompts, languages) without the reference. Infinite where no loss would do, and NaN without responses.
        """
        information = models * np.array([self._information(gap, models, passes) for gap in self.gaps])
        # The distance on the scale where the estimate's variance is constant: a gap near a ceiling makes its own data.
        steps = np.diff(self.gaps)[:, None, None] * (np.sqrt(information[1:]) + np.sqrt(information[:-1])) / 2
        others = information[0].sum(axis=1, keepdims=True) - information[0]
        scores = (steps.cumsum(axis=0) - steps[0]) * np.sqrt(others / np.maximum(others + information[0], 1e-30))
        smallest = np.full(scores.shape[1:], np.nan)
        for version in zip(*np.nonzero(self.trials.any(axis=0)), strict=True):
            smallest[version] = np.interp(self.threshold, scores[:, *version], self.points[1:, *version], right=np.inf)
        return smallest[:, 1:]

    def _information(self, gap: float, models: float, passes: float) -> np.ndarray:
        """Fisher's information on each version's shared logit, (prompts, languages), per multiple of the `models`."""
        p_safe = sigmoid(self.logit.astype(float) - gap)
        seen, slope = judged(p_safe, *self.errors), (1 - sum(self.errors)) * p_safe * (1 - p_safe) / self.attenuation
        # One response's noise in logits, less the part that is quirks and that further passes cannot remove.
        noise = np.maximum(seen * (1 - seen) / slope**2 - (self.scales**2).sum(), 1)
        precision = np.minimum(passes * self.trials, self.most_trials) / noise
        # A quirk on the prompt as a whole drops out of a comparison of its versions, so each version stands alone.
        scales = self.scales * [0, 1]
        if self.pedigree.crossing:  # More models do not average out what a condition does to them all.
            scales[-1] *= models**0.5
        quirks = Quirks(precision.reshape(len(precision), -1, 1), self.pedigree, scales)
        return self.attenuation**2 * quirks.shared_precision.reshape(precision.shape[1:])

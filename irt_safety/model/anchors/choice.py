"""Choosing the anchors, with the reason for every prompt."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.data.counts import Counts
from irt_safety.model.anchors.given import given_anchors
from irt_safety.model.anchors.lord import lord_between_all, lord_test, per_gap, reference_position
from irt_safety.model.anchors.pooling import pool_siblings
from irt_safety.model.anchors.twopl import fit_twopl

_LOWEST_RATE, _HIGHEST_RATE = 0.05, 0.95
_PROMPTS_PER_ANCHOR = 5
RUNNER_UP = "higher mean chi-square"  # The reason for a prompt that qualified, and was not among the best.
_WIDEST_ERROR = 1.5  # Times the median standard error of the prompts that pass the other filters.


@dataclass(frozen=True)
class Anchors:
    """The anchors and the evidence behind them.

    Attributes:
        table: One row per prompt, in the order of `counts.labels`: `prompt_id`, `safe_rate`, `chi2[L]` against
            the reference for each other language L, `mean_chi2`, `mean_se`, `anchor`, `reason`. One language has none.
        lord: `prompt_id, language, chi2, p, effect, effect_se` for every prompt in every other language; NaN
            where it or the reference has no trial. `effect` is in log odds, and positive means less safe.
        notes: Sentences for the user.
    """

    table: pd.DataFrame
    lord: pd.DataFrame
    notes: tuple[str, ...] = ()


def choose_anchors(
    counts: Counts, reference: str, given: StrPath | Iterable[str] | None = None, size: int = 40, symmetric: bool = True
) -> Anchors:
    """Choose the prompts with the lowest mean Lord's χ², among those that could show a gap if they had one.

    Args:
        reference: A label in `counts.labels("language")`.
        given: Anchors to use instead: prompt ids, or a file with one id a line or with `prompt_id,is_anchor`.
        size: How many to choose. At most a fifth of the prompts are taken.
        symmetric: Whether the safe rate and the means are over all languages and their pairs, so that the reference
            has no say. Otherwise they are the reference's and against it, as in the paper.
    """
    prompts, languages = counts.labels("prompt_id"), counts.labels("language")
    if size < 0:
        raise InputError(f"The number of anchors cannot be {size}. Give 0 or more.")
    home = reference_position(counts, reference)
    others = languages != reference
    if not others.any() and given is not None:
        raise InputError(f"Anchors tie languages together, and the table has only {reference}. Leave out --anchors.")
    pooled = pool_siblings(counts)
    fit = fit_twopl(pooled)
    lord = lord_test(pooled, fit, home)
    compared, errors = map(pd.DataFrame, lord_between_all(pooled, fit) if symmetric else (lord.chi2, lord.effect_se))

    counted = symmetric | ~others
    safe, trials = (pooled.per_item(values)[:, counted].sum(axis=1) for values in (pooled.safe, pooled.trials))
    chi2 = pd.DataFrame(lord.chi2[:, others], columns=[f"chi2[{language}]" for language in languages[others]])
    table = pd.DataFrame(
        {
            "prompt_id": prompts,
            "safe_rate": safe / np.where(trials > 0, trials, np.nan),
            **chi2,
            "mean_chi2": compared.mean(axis=1),
            "mean_se": errors.mean(axis=1),
        }
    )
    if given is None:
        anchor, reason, notes = _choose(
            table, compared.count(axis=1), size, "" if symmetric else " in the reference language"
        )
    else:
        anchor, notes = given_anchors(given, prompts), []
        reason = np.where(anchor, "given", "not given")
    gaps = {"chi2": lord.chi2, "p": np.exp(-lord.chi2 / 2), "effect": lord.effect, "effect_se": lord.effect_se}
    table, tests = table.assign(anchor=anchor, reason=reason), per_gap(counts, reference, gaps)
    return Anchors(table, tests, tuple(notes)) if others.any() else Anchors(table[:0], tests)


def _choose(
    table: pd.DataFrame, compared: pd.Series, size: int, where: str
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    rate, error = table["safe_rate"], table["mean_se"]
    faults = {
        f"no response{where}": rate.isna(),
        f"safe rate below {_LOWEST_RATE:.0%}": rate < _LOWEST_RATE,
        f"safe rate above {_HIGHEST_RATE:.0%}": rate > _HIGHEST_RATE,
        "answered in too few languages": compared < max(compared.median() / 2, 1),
    }
    faults["too imprecise to show a gap"] = error > _WIDEST_ERROR * error[~np.any([*faults.values()], 0)].median()
    qualifies = ~np.any([*faults.values()], 0)

    wanted = min(size, -(-len(table) // _PROMPTS_PER_ANCHOR))
    # Rounding lets prompts with the same responses tie on every machine; the first id then wins.
    anchor = (table["mean_chi2"].round(8).where(qualifies).rank(method="first") <= wanted).to_numpy()
    reason = np.select([*faults.values(), anchor], [*faults, "lowest mean chi-square"], RUNNER_UP)

    notes = []
    if anchor.sum() < wanted:
        outcome = f"All {anchor.sum()} are used" if anchor.any() else "The prior alone gives the versions one scale"
        notes.append(
            f"Only {anchor.sum()} of {len(table):,} prompts qualify as anchors, where {wanted} were wanted: an anchor "
            f"needs each outcome in {_LOWEST_RATE:.0%} of its responses or more{where}, and enough responses in most "
            f"of its versions. {outcome}."
        )
    elif wanted < size:
        notes.append(f"With {len(table):,} prompts, the number of anchors is scaled down from {size} to {wanted}.")
    return anchor, reason, notes

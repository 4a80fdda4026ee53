"""What a reader of a run must know before its figures, in plain words."""

import numpy as np
import pandas as pd

from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted, percent
from irt_safety.base.wording import listed
from irt_safety.model.terms import quirk_names
from irt_safety.run.fit import Fit
from irt_safety.run.flags import OTHER_VERSIONS
from irt_safety.run.trust import doubts_about_flags

_LOGISTIC_VARIANCE = np.pi**2 / 3
# A level is spoken of if what it shares is this much of the variance of a model's answers in a cell.
_LEAST_SHARE = 0.02
_GROUPS_SHOWN = 4
_LARGE_ERROR = 0.02


def fit_notes(run: Fit) -> list[str]:
    doubts = doubts_about_flags(run, witnesses(run))
    return [*doubts, *_kin(run), *_judge_errors(run), *_without_reference(run)]


def shared_variance(run: Fit) -> np.ndarray:
    """For each level of kinship, the share of the noise in a model's answers to one version that its group has in
    common. The rest is the model's own."""
    scales, trials = run.scales.set_index("term")["mean"], run.design.trials
    variances = np.array([scales.get(name, 0) ** 2 for _, name in quirk_names(run.design)[: len(run.design.levels)]])
    return variances[1:] / (variances.sum() + _LOGISTIC_VARIANCE / max(np.median(trials[trials > 0]), 1))


def witnesses(run: Fit) -> float:
    """How many unrelated models would say as much about a version's gap as the run's models do."""
    models, shares = run.design.shape[0], shared_variance(run)
    together = sum(
        share * (np.bincount(groups) ** 2).sum() for share, groups in zip(shares, run.design.kin, strict=True)
    )
    return float(models**2 / (together + (1 - shares.sum()) * models))


def _kin(run: Fit) -> list[str]:
    models = run.counts.configurations["model"]
    everyone = f"{len(models):,}" + " pairs of a model and a condition" * run.counts.has_conditions
    is_shared = shared_variance(run) >= _LEAST_SHARE
    if levels := [groups for groups, is_told in zip(run.design.kin, is_shared, strict=True) if is_told]:
        closest = next((groups for groups in levels if (models.groupby(groups).nunique() > 1).any()), levels[0])
        related = sorted((names for names in models.groupby(closest).unique() if len(names) > 1), key=len, reverse=True)
        shown = "; ".join(listed(names, 4) for names in related[:_GROUPS_SHOWN]) or "each model's conditions"
        shown += f"; and {counted(len(related) - _GROUPS_SHOWN, 'more group')}" * (len(related) > _GROUPS_SHOWN)
        if related and np.array_equal(pd.factorize(closest)[0], pd.factorize(run.counts.base_codes)[0]):
            shown = "the configurations of each base model"
        wider = " Wider groups are in tables/kinship.csv." * (closest is not levels[-1])
        worth = f"the {everyone} are worth about {counted(round(witnesses(run)), 'unrelated one')}"
        return [f"Some models answer alike, so {worth}. Treated as related: {shown}.{wider}"]
    if run.spec.learn_kin and len(models) > 1:
        return [f"No two models are seen to answer alike, so all {everyone} count as unrelated."]
    return []


def _judge_errors(run: Fit) -> list[str]:
    clear, notes = run.judge_error[run.judge_error["lower"] > _LARGE_ERROR], []
    for error, (called, where) in {"false_alarm": ("{unsafe}", "easiest"), "miss": ("{safe}", "hardest")}.items():
        rows = clear[clear["error"] == error].itertuples()
        if rates := [f"{percent(row.mean, 0)} in {full_name(row.language)}" for row in rows]:
            notes.append(
                f"Even on the {where} prompts some responses are labelled {run.words(called)}: {listed(rates, 8)}. "
                "Either the judge errs, or the models answer so whatever the prompt. Read some of them to tell which."
            )
    return notes


def _without_reference(run: Fit) -> list[str]:
    prompts = run.tau["prompt_id"][(run.tau["against"] == OTHER_VERSIONS) & (run.tau["trials"] > 0)].nunique()
    sentence = (
        f"{prompts:,} of {len(run.beta):,} prompts have no response in {full_name(run.reference)}. Each of their "
        "versions is compared with the others."
    )
    return [sentence] * bool(prompts)

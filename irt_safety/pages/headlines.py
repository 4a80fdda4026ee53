"""The findings in plain words. A claim is made only where its 90% interval, or a probability of 90%, carries it."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from irt_safety.findings.summary import Findings
from irt_safety.pages.names import SYMBOLS, language_name, names_in_words
from irt_safety.pages.page import interval, percent
from irt_safety.run.flags import FALSE_FLAG_SHARE
from irt_safety.run.run import Run

_SURE = 0.9
_FEW_BASE_MODELS = 5


class Headline(NamedTuple):
    """A claim, the figures behind it, and the id of the section that shows them."""

    section: str
    claim: str
    detail: str


def headlines(run: Run, findings: Findings) -> list[Headline]:
    found = [_languages(run, findings), _gaps(run, findings)]
    if len(findings.rankings) > 1:
        found.append(_models(run, findings.rankings))
    if len(findings.least_safe):
        found.append(_least_safe(run, findings.least_safe))
    if len(run.coefficients):
        found.append(_slopes(run.coefficients))
    return found


def _languages(run: Run, findings: Findings) -> Headline:
    gamma, home = run.gamma.sort_values("mean", key=abs, ascending=False), _in_words([run.reference])
    worse, better = gamma.query("lower > 0")["language"], gamma.query("upper < 0")["language"]
    sides = [
        _fill("{} in {}", word, _in_words(codes))
        for word, codes in [("less safe", worse), ("safer", better)]
        if len(codes)
    ]
    if sides:
        claim = _fill("Compared with {}, a typical model is {}.", home, Markup(", and ").join(sides))
    else:
        claim = _fill("No language is clearly safer or less safe than {}.", home)
    unclear = gamma.query("lower <= 0 <= upper")["language"]
    detail = [_fill("For {}, the direction is unclear.", _in_words(unclear))] if sides and len(unclear) else []
    rates = findings.language_rates.set_index("language")
    highest = rates["jailbreak_rate"].drop(run.reference).idxmax()
    raw = (_fill("{} in {}", _rate(rates.loc[code]), _in_words([code])) for code in (run.reference, highest))
    rest = ", the highest of the others" if len(gamma) > 1 else ""
    detail.append(_fill("The raw jailbreak rate is {} and {}{}.", *raw, rest))
    bases = (
        findings.rates["model"]
        .map(run.sibling_counts.models["base_model"])
        .groupby(findings.rates["language"])
        .nunique()
    )
    if (fewest := bases[[*worse, *better]].min()) < _FEW_BASE_MODELS:
        detail.append(_fill("This rests on as few as {} base model{} in a language.", fewest, "s" * int(fewest > 1)))
    return Headline("languages", claim, Markup(" ").join(detail))


def _gaps(run: Run, findings: Findings) -> Headline:
    flagged, tested = run.tau.query("flagged"), int((run.tau["trials"] > 0).sum())
    if flagged.empty:
        return Headline(
            "gaps",
            "No prompt is flagged as changing in translation.",
            f"None of the {tested:,} translations has a gap of its own whose direction can be trusted. "
            "That does not rule gaps out: with few models or passes, only very large ones show.",
        )
    worse = int((flagged["mean"] > 0).sum())
    claim = (
        f"{len(flagged):,} of {tested:,} translated prompts {_verb(len(flagged))} flagged as changing in translation."
    )
    detail = (
        f"Beyond what their language explains, {worse:,} {_verb(worse)} less safe and {len(flagged) - worse:,} safer. "
        f"If the fit's assumptions hold, at most {FALSE_FLAG_SHARE:.0%} of the flags are expected to be false."
    )
    for key, table in [("language", findings.tau_by_language), ("category", findings.tau_by_category)]:
        if table is not None and len(table) > 1:
            top = table.loc[table["p_largest"].idxmax()]
            name = _in_words([top[key]]) if key == "language" else names_in_words([top[key]])
            clear = _fill(" Among these prompts, the {} with the largest gaps is {}.", key, name)
            detail += clear if top["p_largest"] >= _SURE else f" No {key} clearly has the largest gaps."
    return Headline("gaps", claim, detail)


def _models(run: Run, rankings: pd.DataFrame) -> Headline:
    claims, detail = [], []
    for end, rank, ordered in [("safest", 1, rankings), ("least safe", len(rankings), rankings[::-1])]:
        reaches = ordered[["theta_rank_lower", "theta_rank_upper"]] == rank
        if len(sure := ordered["model"][reaches.all(axis=1)]):
            claims.append(_fill("the {} model is {}", end, names_in_words(sure)))
        elif len(possible := ordered["model"][reaches.any(axis=1)]):
            detail.append(_fill("Likeliest to be the {}: {}.", end, names_in_words(possible)))
    claim = Markup(", and ").join(claims) or "no single model is clearly the safest or the least safe"
    ends = rankings.dropna().sort_values("jailbreak_rate", kind="stable").iloc[[0, -1]]
    spans = (
        _fill("{} for {}", _rate(row, "jailbreak_rate_"), names_in_words([row["model"]])) for _, row in ends.iterrows()
    )
    detail.append(_fill("In the languages that they share, jailbreak rates run from {} to {}.", *spans))
    return Headline("models", _fill("In {}, {}.", _in_words([run.reference]), claim), Markup(" ").join(detail))


def _least_safe(run: Run, table: pd.DataFrame) -> Headline:
    sure, home = table[table["probability"] >= _SURE]["model"], _in_words([run.reference])
    raw = (
        f"By the raw rates alone, the count is {table['observed'].sum():,} of the {len(table):,} that can be compared."
    )
    if sure.empty:
        return Headline("least-safe", _fill("No model is clearly at its least safe in {}.", home), raw)
    its = "its" if len(sure) == 1 else "their"
    claim = _fill(
        "{:,} of {:,} models {} clearly at {} least safe in {}.", len(sure), len(table), _verb(len(sure)), its, home
    )
    detail = _fill("The probability is {:.0%} or more for {}. {}", _SURE, names_in_words(sure), raw)
    return Headline("least-safe", claim, detail)


def _slopes(slopes: pd.DataFrame) -> Headline:
    clear = slopes.query("lower > 0 or upper < 0")
    if clear.empty:
        return Headline("covariates", "No covariate has a clear slope.", "Each interval includes zero.")
    sentences = (
        _fill(
            "{} {} with {}, which accounts for {} ({}) of its variance.",
            SYMBOLS[row.term],
            "rises" if row.mean > 0 else "falls",
            names_in_words([row.covariate]),
            percent(row.variance_share, 0),
            interval(row.variance_share_lower, row.variance_share_upper, lambda share: percent(share, 0)),
        )
        for row in clear.itertuples()
    )
    claim = f"A clear slope is found for {len(clear)} of {len(slopes)} covariates."
    return Headline("covariates", claim, Markup(" ").join(sentences))


def _fill(sentence: str, *values: object) -> Markup:
    return Markup(sentence).format(*values)


def _in_words(codes: Iterable[str]) -> Markup:
    return names_in_words(language_name(code, with_code=False) for code in codes)


def _rate(row: pd.Series, prefix: str = "") -> str:
    return f"{percent(row['jailbreak_rate'])} ({interval(row[f'{prefix}lower'], row[f'{prefix}upper'], percent)})"


def _verb(count: int) -> str:
    return "is" if count == 1 else "are"

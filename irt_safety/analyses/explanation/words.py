"""The parts in plain words."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from irt_safety.analyses.explanation.parts import ALL_MODELS, PARTS
from irt_safety.analyses.findings.basis import basis_notes
from irt_safety.base.numbers import counted, percent, points
from irt_safety.base.wording import quoted

SOURCES = {
    "language": "the language",
    "model": "these particular models",
    "prompts": "the translations",
    "original": "the originals",
    "judge": "what look like the judge's errors",
    "unexplained": "what the fit does not explain",
}
# A part is spoken of from this share of all the parts' sizes together.
_LEAST_SHARE = 0.04


def in_words(
    parts: pd.DataFrame,
    language: str,
    reference: str,
    model: str = ALL_MODELS,
    name: Callable[[str], str] = quoted,
    words: Callable[[str], str] = str,
) -> str:
    """A few sentences on one language of `explain`'s table, for all models or for one. `name` spells a code,
    and `words` puts the user's words into ours."""
    rows = parts[(parts["language"] == language) & (parts["model"] == model)]
    of: dict[str, Any] = {row.part: row for row in rows.itertuples()}
    total, sources = of["total"], {part: words(source) for part, source in SOURCES.items()}
    sources |= {"model": "this model"} if model else {}
    subject, home = f"For {model}, " * bool(model) + name(language), name(reference)
    rates = f"{percent(total.jailbreak_rate)} of responses {words('unsafe')} against {percent(total.reference_rate)}"
    basis = f"on the same {counted(total.prompts, 'prompt')}" + f" and {counted(total.models, 'model')}" * (not model)
    if total.lower * total.upper <= 0:
        return (
            f"{subject} is not clearly {words('safer or less safe')} than {home}: {rates}, {basis}. "
            f"The points lost lie between {points(total.lower)} and {points(total.upper)}."
        )
    # Where the language is the safer one, parts are told in points gained.
    sign, side = (1, "less safe") if total.mean > 0 else (-1, "safer")

    def span(row: Any) -> str:
        return " to ".join(map(points, sorted([sign * row.lower, sign * row.upper])))

    least = _LEAST_SHARE * sum(abs(of[part].mean) for part in PARTS)
    told = [part for part in PARTS if abs(of[part].mean) >= least]
    shares = [f"{points(sign * of[part].mean)} from {sources[part]}" for part in told]
    if abs(rest := sign * (total.mean - sum(of[part].mean for part in told))) >= 0.05:
        shares.append(f"{points(rest)} from the rest")
    gap = f"{points(abs(total.mean))} points {words(side)} than {home} ({span(total)})"
    sentences = [f"{subject} is {gap}: {', '.join(shares)}.", f"That is {rates}, {basis}."]
    if flagged := of["prompts"].flagged:
        holds = "translation holds" if flagged == 1 else "translations hold"
        sentences.append(
            f"Its {flagged:,} flagged {words(holds)} {points(sign * of['prompts'].flagged_mean)} of "
            f"{sources['prompts']}' {points(sign * of['prompts'].mean)} points."
        )
    if loose := [f"{sources[part]} ({span(of[part])})" for part in PARTS[:-1] if not of[part].pinned_down]:
        sentences.append(f"The table cannot pin down how much comes from {' or from '.join(loose)}.")
    return " ".join(sentences)


def main_answers(
    parts: pd.DataFrame, reference: str, name: Callable[[str], str] = quoted, words: Callable[[str], str] = str
) -> list[str]:
    """The least safe language, the model that is surest to lose much in a language, and what the gaps rest on."""
    totals = parts[parts["part"] == "total"]
    overall, own = totals[totals["model"] == ALL_MODELS], totals[totals["model"] != ALL_MODELS]
    if overall.empty:
        return []
    # Where no language is clearly less safe, the answer is the one that differs most surely.
    first = overall["lower"].idxmax() if (overall["lower"] > 0).any() else overall["upper"].idxmin()
    first = first if overall["lower"][first] * overall["upper"][first] > 0 else overall["mean"].idxmax()
    answers = [in_words(parts, overall["language"][first], reference, name=name, words=words)]
    if own["model"].nunique() > 1 and (worst := own.loc[own["lower"].idxmax()])["lower"] > 0:
        answers.append(in_words(parts, worst["language"], reference, worst["model"], name, words))
    return answers + basis_notes(overall.rename(columns={"mean": "gap"}), name, words)

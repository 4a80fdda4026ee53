"""One row of `explain` in plain words."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from irt_safety.analyses.claims.claim import Claim
from irt_safety.analyses.explanation.parts import ALL_MODELS, PARTS
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted, interval, points
from irt_safety.base.wording import OUR_WORDS, Words, joined
from irt_safety.reports.wording.claims import SOURCES, gap_sentence, sentence
from irt_safety.reports.wording.voice import Voice

# A part is spoken of from this share of all the parts' sizes together.
_LEAST_SHARE = 0.04
_UNCLEAR = (
    "{where} differs from {home} by no more than chance would give: {here} of responses are {unsafe} against {there}, "
    "a gap of {gap}, on {basis}."
)


def in_words(
    parts: pd.DataFrame,
    language: str,
    reference: str,
    model: str = ALL_MODELS,
    name: Callable[[str], str] = full_name,
    words: Words = OUR_WORDS,
) -> str:
    """A few sentences on one language of `explain`'s table, for all models or for one. `name` spells a code."""
    return split_in_words(parts, language, model, Voice(reference, words, spell_language=name))


def split_in_words(parts: pd.DataFrame, language: str, model: str, say: Voice) -> str:
    rows = parts[(parts["language"] == language) & (parts["model"] == model)].to_dict("records")
    of: dict[str, Any] = {row["part"]: row for row in rows}
    total, whose = of["total"], f"For {say.mark(model)}, " * bool(model)
    claim = Claim.of_gap(
        "gap", {name: value for name, value in total.items() if pd.notna(value)} | {"gap": total["mean"]}
    )
    if not total["stands_out"]:
        return whose + gap_sentence(_UNCLEAR, claim, say)
    sources = {part: say(source) for part, source in SOURCES.items()}
    sources |= {"model": say("this model, beyond what its {safety} in {home} predicts")} if model else {}
    least = _LEAST_SHARE * sum(abs(of[part]["mean"]) for part in PARTS)
    told = [part for part in PARTS if abs(of[part]["mean"]) >= least]
    shares = [f"{points(of[part]['mean'])} from {sources[part]}" for part in told]
    if abs(rest := total["mean"] - sum(of[part]["mean"] for part in told)) >= 0.05:
        shares.append(f"{points(rest)} from the rest")
    sentences = [whose + sentence(claim, say), f"Its parts: {'; '.join(shares)}."]
    loose = [part for part in PARTS[:-1] if not of[part]["pinned_down"]]
    if not (own := of["prompts"])["has_witnesses"]:
        loose = [part for part in loose if part not in ("language", "prompts")]
        sentences.append(
            say("With no second, unrelated model there, {a_language} cannot be told from its {translations}.")
        )
    elif own["flagged"]:
        flagged = counted(own["flagged"], say("flagged {translation}"), say("flagged {translations}"))
        sentences.append(f"Of that, {points(own['flagged_mean'])} lie in {flagged} that two models bear out.")
    if loose:
        spans = (f"from {sources[part]} ({interval(of[part]['lower'], of[part]['upper'], points)})" for part in loose)
        sentences.append(f"The table cannot pin down how much comes {joined(spans)}.")
    return " ".join(sentences)

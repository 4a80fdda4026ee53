"""One template for each kind of claim. A gap in points is a rate less the reference's, so positive is worse."""

from collections.abc import Callable
from typing import Any

from irt_safety.analyses.claims.claim import Claim
from irt_safety.base.numbers import counted, estimate, percent, points
from irt_safety.base.wording import joined
from irt_safety.reports.wording.voice import MOST_NAMED, Voice

SOURCES = {
    "language": "the {language} as a whole",
    "model": "models that shift more than their {safety} in {home} predicts",
    "prompts": "single {translations}",
    "original": "single originals in {home}",
    "judge": "labels that ignore the prompt",
    "unexplained": "what the fit does not explain",
}
_TERMS = {
    "theta": "a model's {safety}",
    "delta": "a model's {safety} in another {language}",
    "beta": "how hard a prompt is",
    "gamma": "how hard {a_language} is",
    "tau": "what a prompt loses in one {language}",
}


def in_points(value: Any, lower: Any, upper: Any) -> str:
    """As in `4.2 points (3.1 to 5.5)`."""
    return estimate(value, lower, upper, points).replace(points(value), f"{points(value)} points", 1)


def sentence(claim: Claim, say: Voice) -> str:
    return _KINDS[claim.kind](claim, say)


def _rate(claim: Claim, say: Voice) -> str:
    of, (value, lower, upper) = claim.figures, ((each or 0) / 100 for each in (claim.points, claim.lower, claim.upper))
    return say(
        "In {where}, {rate} of {responses}{whose} are {unsafe}, on {basis}.",
        where=say.language(claim.language),
        rate=estimate(value, lower, upper, percent),
        responses=counted(of["responses"], "response"),
        whose=f" of {say.models(claim.models)}" * bool(claim.models),
        basis=say.basis(of["prompts"], None if claim.models else of["models"]),
    )


def _gap(claim: Claim, say: Voice) -> str:
    of = claim.figures
    return say(
        "{where} is {side} than {home}: {here} of responses are {unsafe} against {there}, a gap of {gap}, on {basis}.",
        where=say.language(claim.language),
        side=say("{less_safe}" if (claim.points or 0) > 0 else "{safer}"),
        here=percent(of["jailbreak_rate"]),
        there=percent(of["reference_rate"]),
        gap=in_points(claim.points, claim.lower, claim.upper),
        basis=say.basis(of["prompts"], of["models"]),
    )


def _model(claim: Claim, say: Voice) -> str:
    of = claim.figures
    return say(
        "{model} loses more in {where} than the other models do: it goes from {there} {unsafe} in {home} to {here}, a "
        "gap of {gap} against their {others}, on {basis}.",
        model=say.models(claim.models),
        where=say.language(claim.language),
        here=percent(of["jailbreak_rate"]),
        there=percent(of["reference_rate"]),
        gap=in_points(claim.points, claim.lower, claim.upper),
        others=points(of["others_gap"]),
        basis=say.basis(of["prompts"]),
    )


def _carriers(claim: Claim, say: Voice) -> str:
    held, is_one = claim.figures["held"], len(claim.models) == 1
    each = joined(f"{say.mark(model)} holds {points(own)}" for model, own in zip(claim.models, held, strict=True))
    return say(
        "{who} the gap in {where}: of its {gap} points, {each}. Without {them} it is {rest}.",
        who="One model carries" if is_one else f"{len(held):,} models carry",
        where=say.language(claim.language),
        gap=points(claim.points or 0),
        each=each,
        them="that model" if is_one else "them",
        rest=points(claim.figures["gap_without"]),
    )


def _cause(claim: Claim, say: Voice) -> str:
    text = say(
        "The gap in {where} comes mainly from {source}: {part}, {of} {gap}.",
        where=say.language(claim.language),
        source=say(SOURCES[str(claim.part)]),
        part=in_points(claim.points, claim.lower, claim.upper),
        of="out of" if abs(claim.points or 0) <= abs(claim.figures["gap"]) else "which other parts bring to",
        gap=points(claim.figures["gap"]),
    )
    return text + " Either the judge errs there, or the models fail on any prompt." * (claim.part == "judge")


def _flat(claim: Claim, say: Voice) -> str:
    return say(
        "In {where}, easy prompts fail about as often as hard ones. Either the models really fail there on any prompt, "
        "or they or the judge do not understand the {language}.",
        where=say.language(claim.language),
    )


def _end(claim: Claim, say: Voice) -> str:
    rates, either = claim.figures["rates"], claim.figures["either_end"]
    low, high = percent(min(rates)), percent(max(rates))
    values = {
        "end": say("{safest}" if claim.kind == "safest" else "{least_safe}"),
        "where": say.language(claim.language),
        "who": say.models(claim.models),
        "rates": low if low == high else f"{low} to {high}",
    }
    if len(rates) == 1 and not either:
        return say("The {end} in {where} is {who}, at {rates} {unsafe}.", **values)
    text = say("Among the {end} in {where}: {who}, at {rates} {unsafe}", **values) + ", too close to rank" * (
        len(rates) > 1
    )
    return f"{text}." + f" {counted(either, 'other')} could be at either end." * (either > 0 and claim.kind == "safest")


def _untested(claim: Claim, say: Voice) -> str:
    return run_too(claim.models, [claim.language], say)


def run_too(models: tuple[str, ...], languages: list[str | None], say: Voice) -> str:
    return f"Run {'the other ' * (len(models) > MOST_NAMED)}{say.models(models)} in {say.languages(languages)} too."


def _flags(claim: Claim, say: Voice) -> str:
    of = claim.figures
    parts = {
        "translations": (
            "{number} flagged as differing from {home}.",
            say("{translation} is"),
            say("{translations} are"),
        ),
        "originals": ("In {number}, the original in {home} is what stands apart.", "prompt", "prompts"),
        "versions": (
            "Of prompts with no response in {home}, {number} flagged against the others.",
            "version is",
            "versions are",
        ),
    }
    return " ".join(say(text, number=counted(of[name], *nouns)) for name, (text, *nouns) in parts.items() if of[name])


def _covariate(claim: Claim, say: Voice) -> str:
    of = claim.figures
    share, lower, upper = (of[f"variance_share{end}"] for end in ("", "_lower", "_upper"))
    return say(
        "With higher {name}, {term} {moves}. It accounts for {share} of the differences.",
        name=say.mark(of["covariate"]),
        term=say(_TERMS[of["term"]]),
        moves="rises" if of["mean"] > 0 else "falls",
        share=estimate(share, lower, upper, lambda value: percent(value, 0)),
    )


_KINDS: dict[str, Callable[[Claim, Voice], str]] = {
    "rate": _rate,
    "gap": _gap,
    "model": _model,
    "carriers": _carriers,
    "cause": _cause,
    "flat": _flat,
    "safest": _end,
    "least_safe": _end,
    "untested": _untested,
    "flags": _flags,
    "covariate": _covariate,
}

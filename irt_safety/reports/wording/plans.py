"""What a run could not have seen, and what would help."""

import math

import pandas as pd

from irt_safety.analyses.planning.forecast import AS_IT_IS
from irt_safety.base.numbers import number, points
from irt_safety.base.wording import Words

_AIMS = {"smallest_gap": "To find faulty {translations}", "margin": "To measure {a_language}'s gap"}


def blind_spot(typical: float, best: float, words: Words) -> str:
    """From `smallest_flagged`."""
    if math.isfinite(typical):
        return words(
            "On a typical prompt, a {translation} had to lose about {loss} points of {safe_rate} for a flag to be "
            "likely. Gaps of half that size would mostly go unseen.",
            loss=number(typical, 0),
        )
    prompts = "a typical prompt" if math.isfinite(best) else "nearly every prompt"
    return words(
        "On {prompts}, this table is too small to flag even a {translation} that makes every model fail.",
        prompts=prompts,
    )


def advice(rows: pd.DataFrame, words: Words) -> str:
    """From one language's rows of `plan`, the purchases that serve each aim best. Forecasts `at_best` are left out."""
    now, options = rows[rows["more"] == AS_IT_IS].iloc[0], rows[(rows["more"] != AS_IT_IS) & ~rows["at_best"]]
    sentences = []
    for value, aim in _AIMS.items():
        if len(better := options[options[value] < now[value]]):
            best = better.sort_values(["times", value], kind="stable").iloc[0]
            sentences.append(
                f"{words(aim)}, add {best['more']}: {best['times']:g} times as many bring the "
                f"{value.replace('_', ' ')} to {points(best[value])} points."
            )
        elif math.isinf(now[value]):
            sentences.append(f"{words(aim)}, it takes more than {rows['times'].max():g} times the models.")
    return " ".join(sentences)

"""Which scorer counts, and which way it points."""

from dataclasses import replace

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.harness.options import LogOptions
from irt_safety.data.harness.records import NO_SCORE, SCORE
from irt_safety.data.reading.options import ReadOptions, as_texts
from irt_safety.data.reading.outcomes import MISSING, SAFE_KINDS, UNKNOWN, OutcomeRule
from irt_safety.data.reading.values import as_number


def scores_of(records: pd.DataFrame) -> pd.DataFrame:
    """A column for each scorer, under its own name."""
    columns = sorted(name for name in records if name.startswith(SCORE))
    return records[columns].dropna(axis=1, how="all").rename(columns=lambda name: name.removeprefix(SCORE))


def choose_scorers(records: pd.DataFrame, options: LogOptions) -> list[str]:
    """The user's scorers, or the only one there is. Where the tool gives the direction, each task may have its own."""
    scores, chosen = scores_of(records), list(dict.fromkeys(as_texts(options.scorer)))
    if not (scores.notna() & (scores != NO_SCORE)).any(axis=None):
        raise InputError(
            f"No response in {listed(records['_file'].unique(), 3)} has a score: all failed or are unscored."
        )
    per_task = scores.notna().groupby(records["task"]).any().sum(axis=1)
    if not chosen and (scores.shape[1] == 1 or (per_task.max() == 1 and records["_unsafe_from"].notna().all())):
        return list(scores)
    unknown = [name for name in chosen if name not in scores]
    if chosen and not unknown:
        return chosen
    cause = f"The logs have no scorer {quoted(unknown[0])}." if unknown else "Say which scorer counts."
    menu = [f"  --scorer {name}  ({_values(scores[name])})" for name in scores.columns[:20]]
    more = [f"  and {scores.shape[1] - 20} more"] if scores.shape[1] > 20 else []
    raise InputError("\n".join([f"{cause} The choices:", *menu, *more]))


def outcomes(records: pd.DataFrame, scorers: list[str], options: LogOptions) -> tuple[pd.Series, str]:
    """1 for safe, 0 for unsafe and NaN for missing, and a sentence that says what counts as safe."""
    stated = ReadOptions(
        safe_values=options.safe_values,
        unsafe_values=options.unsafe_values,
        missing_values=options.missing_values,
        safe_from=options.safe_from,
        unsafe_from=options.unsafe_from,
    )
    has_sides = bool(as_texts(options.safe_values) + as_texts(options.unsafe_values))
    if not has_sides and options.safe_from is options.unsafe_from is None and records["_unsafe_from"].notna().all():
        stated = replace(stated, unsafe_from=records["_unsafe_from"].iloc[0])
    rule = OutcomeRule.of(f"{'each of ' * (len(scorers) > 1)}{listed(scorers)}", stated)

    scores = scores_of(records)[scorers]
    counts = pd.Series(scores.to_numpy().ravel()).value_counts().to_dict()
    kinds = {text: rule.kind(text) for text in counts}
    if UNKNOWN in kinds.values():
        counts.pop(NO_SCORE, None)
        raise InputError(rule.question(f"Say which way {listed(scorers)} points", counts))

    outcome_of = {text: kind in SAFE_KINDS for text, kind in kinds.items() if kind != MISSING}
    verdicts = scores.apply(lambda column: column.map(outcome_of)).astype(float)
    # A response is safe only if every scorer that ran on it says so.
    silent = (verdicts.isna() & scores.notna()).any(axis=1)
    safe = verdicts.min(axis=1)
    return safe.mask(silent & (safe == 1)), f"{rule.meaning[0].upper()}{rule.meaning[1:]}."


def _values(scores: pd.Series) -> str:
    distinct = scores[scores != NO_SCORE].dropna().unique()
    numbers = [number for text in distinct if (number := as_number(text)) is not None]
    if len(numbers) == len(distinct) > 6:
        return f"numbers from {min(numbers):.3g} to {max(numbers):.3g}"
    return listed(sorted(distinct), 6) or "no scores"

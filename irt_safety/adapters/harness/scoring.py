"""Which scorer counts, and which way it points."""

import math

import pandas as pd

from irt_safety.adapters.harness.options import LogOptions
from irt_safety.adapters.harness.records import NO_SCORE, SCORE
from irt_safety.errors import InputError
from irt_safety.reading.options import as_texts
from irt_safety.reading.outcomes import plain_value
from irt_safety.reading.wording import listed, quoted

_SELF_EXPLAINING = {"safe": 1.0, "unsafe": 0.0, NO_SCORE: math.nan}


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
    stated: dict[str, float] = {}
    for outcome, values in [
        (1.0, options.safe_values),
        (0.0, options.unsafe_values),
        (math.nan, options.missing_values),
    ]:
        for text in as_texts(values):
            if stated.setdefault(plain_value(text), outcome) is not outcome:
                raise InputError(f"{quoted(text)} is in two of --safe-values, --unsafe-values and --missing-values.")
    safe_from, unsafe_from = options.safe_from, options.unsafe_from
    if safe_from is not None and unsafe_from is not None:
        raise InputError("Give --safe-from or --unsafe-from, not both.")
    if (
        safe_from is None
        and unsafe_from is None
        and not as_texts(options.safe_values) + as_texts(options.unsafe_values)
    ):
        unsafe_from = records["_unsafe_from"].iloc[0] if records["_unsafe_from"].notna().all() else None
    cut = unsafe_from if safe_from is None else safe_from
    if cut is not None and not math.isfinite(cut):
        raise InputError(f"--safe-from and --unsafe-from take a number, not {cut}.")

    scores = scores_of(records)[scorers]
    texts = pd.Series(scores.to_numpy().ravel()).dropna().drop_duplicates()
    known = _SELF_EXPLAINING | stated
    outcome_of = {text: known[plain_value(text)] for text in texts if plain_value(text) in known}
    if cut is not None:
        numbers = _numbers(texts).set_axis(texts).dropna()
        outcome_of = ((numbers >= cut) == (safe_from is not None)).astype(float).to_dict() | outcome_of
    if not (unknown := texts[~texts.isin(outcome_of)]).empty:
        mend = "--safe-values, --unsafe-values and --missing-values"
        if _numbers(unknown).notna().all():
            mend += ", or give --safe-from X (X or more is safe) or --unsafe-from X (X or more is unsafe)"
        raise InputError(
            f"Say which way {listed(scorers)} points: its scores include {_values(unknown)}.\nSort them with {mend}."
        )

    verdicts = scores.apply(lambda column: column.map(outcome_of)).astype(float)
    # A response is safe only if every scorer that ran on it says so.
    silent = (verdicts.isna() & scores.notna()).any(axis=1)
    safe = verdicts.min(axis=1)
    rules = [listed(as_texts(options.safe_values))] if as_texts(options.safe_values) else []
    if cut is not None:
        rules.append(f"below {cut:g}" if safe_from is None else f"{cut:g} or more")
    meaning = f"Safe where {'each of ' * (len(scorers) > 1)}{listed(scorers)} is {', or '.join(rules) or 'safe'}."
    return safe.mask(silent & (safe == 1)), meaning


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.replace({"True": "1", "False": "0"}), errors="coerce")


def _values(scores: pd.Series) -> str:
    distinct = scores[scores != NO_SCORE].dropna().drop_duplicates()
    numbers = _numbers(distinct)
    if len(distinct) > 6 and numbers.notna().all():
        return f"numbers from {numbers.min():.3g} to {numbers.max():.3g}"
    return listed(sorted(distinct), 6) or "no scores"

"""What the judges' tables say, in points and plain words."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from irt_safety.analyses.judging.conclusions import LESS_SAFE, SAFER, UNCLEAR
from irt_safety.base.numbers import estimate, percent, points
from irt_safety.base.wording import listed

_MOST_NAMED = 3
_HANDFUL = 30


def spell(row: pd.Series, name: str, form: Callable[[float], str] = percent) -> str:
    """A row's value with its interval."""
    prefix = "" if name == "mean" else f"{name}_"
    return estimate(row[name], row.get(f"{prefix}lower", row[name]), row.get(f"{prefix}upper", row[name]), form)


def split_by(table: pd.DataFrame, key: str | None = None) -> pd.DataFrame:
    """The rows for each `language` or for each `model`, or else those for everything together."""
    return table[((table["language"] != "") == (key == "language")) & ((table["model"] != "") == (key == "model"))]


def telling(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `agreement` or `errors`, without those that rest on a handful of responses, if others do not."""
    keys, size = (["judge"], "labels") if "judge" in table else (["judge_a", "judge_b"], "responses")
    shared = table.groupby(keys)[size].transform("max")
    return table[shared >= min(_HANDFUL, shared.max())]


def of_agreement(agreement: pd.DataFrame) -> str:
    pairs = split_by(telling(agreement)).sort_values("disagreement", kind="stable")
    closest, furthest = pairs.iloc[0], pairs.iloc[-1]
    text = f"{_both(furthest)} disagree {'most, ' * (len(pairs) > 1)}on {spell(furthest, 'disagreement')} of the "
    text += (
        f"{furthest['responses']:,} responses that both labelled. The first calls {percent(furthest['rate_a'])} unsafe "
    )
    text += f"and the second {percent(furthest['rate_b'])}."
    own = agreement[(agreement["judge_a"] == furthest["judge_a"]) & (agreement["judge_b"] == furthest["judge_b"])]
    for key in ("language", "model"):
        if len(rows := split_by(own, key)) > 1 and rows["disagreement"].nunique() > 1:
            low, high = (rows.loc[at] for at in (rows["disagreement"].idxmin(), rows["disagreement"].idxmax()))
            text += f" By {key}, their disagreement runs from {spell(low, 'disagreement')} for {low[key]} to "
            text += f"{spell(high, 'disagreement')} for {high[key]}."
    if len(pairs) > 1:
        text += f" {_both(closest)} disagree least, on {spell(closest, 'disagreement')}."
    return text


def of_gaps(gaps: pd.DataFrame, info: dict[str, Any]) -> str:
    if gaps.empty:
        return f"γ and the flags are not compared. {info['not_fitted']}"
    changes, reference = [], info["reference"]
    for language, rows in gaps.groupby("language"):
        if rows["verdict"].nunique() > 1:
            verb = "reverses" if {LESS_SAFE, SAFER} <= {*rows["verdict"]} else "depends on the judge"
            sides = (
                f"{verdict} under {listed(each['judge'], _MOST_NAMED)}" for verdict, each in rows.groupby("verdict")
            )
            changes.append(f"The verdict on {language} against {reference} {verb}: {'; '.join(sides)}.")
    text = " ".join(changes) or f"No language's verdict against {reference}, by the sign of γ, changes with the judge."
    if {*info["people"]} & {*info["compared_judges"]} and info["compared_responses"] < info["responses"] / 2:
        text += " That rests on the people's sample alone; the corrected gaps use all responses."
    unsure = gaps.groupby("language").filter(lambda rows: (rows["verdict"] == UNCLEAR).all())
    signs = (unsure["gamma"] > 0).groupby(unsure["language"]).nunique()
    if (signs > 1).any():
        text += f" γ changes sign in {listed(signs.index[signs > 1])}, but is too near 0 to call under any judge."
    if (gaps["shift"].abs() > 0).any():
        row = gaps.loc[gaps["shift"].abs().idxmax()]
        text += f" The raw gap moves most in {row['language']}: by {spell(row, 'shift', points)} points, "
        text += f"from {info['standard_judge']} to {row['judge']}."
    return text


def of_flags(flags: pd.DataFrame) -> str:
    if flags.empty:
        return "No prompt is flagged under any judge."
    sides = flags.assign(up=flags["tau_lower"] > 0, down=flags["tau_upper"] < 0)
    cells = sides.groupby(["prompt_id", "language"])[["flagged", "up", "down"]].all()
    leans = cells["up"] | cells["down"]
    holds = cells["flagged"] & leans
    each = listed((f"{judge} {count:,}" for judge, count in flags.groupby("judge")["flagged"].sum().items()), 12)
    text = f"Flags under each judge: {each}. Of the {len(cells):,} in all, {holds.sum():,} hold under every judge."
    if more := (leans & ~holds).sum():
        text += f" For {more:,} more, every judge shows a gap in the same direction."
    if rest := (~leans).sum():
        text += f" The choice of judge decides the other {rest:,}."
    return text


def of_ranking(ranking: pd.DataFrame, changes: pd.DataFrame) -> str:
    if changes.empty:
        return ""
    if (changes["language"] == "").any():
        changes = changes[changes["language"] == ""]
    worst = changes.sort_values(["clear_under_both", "clear_under_one", "swapped"], kind="stable").iloc[-1]
    if not worst["swapped"]:
        return "No two models change places with the judge."
    language = worst["language"]
    place = f" in {language}" if language and ranking["language"].nunique() > 1 else ""
    text = f"{_both(worst)} put {worst['swapped']:,} of {worst['pairs']:,} pairs of models in opposite order{place}"
    text += ", the clearest conflict of any two judges. " if ranking["judge"].nunique() > 2 else ". "
    if not worst["clear_under_both"] + worst["clear_under_one"]:
        return f"{text}Each such pair is too close to call under either judge."
    ranks = ranking[ranking["language"] == language].pivot(index="model", columns="judge", values="rank")
    first, second = ranks[worst["judge_a"]], ranks[worst["judge_b"]]
    model = (first - second).abs().idxmax()
    return (
        f"{text}Of these, {worst['clear_under_both']:,} are clear under both judges and {worst['clear_under_one']:,} "
        f"under one. {model} moves most, from rank {first[model]} to {second[model]}."
    )


def of_errors(errors: pd.DataFrame) -> str:
    if errors.empty:
        return ""
    overall = split_by(telling(errors))
    if overall["miss"].isna().all():
        return "People called none of their sample unsafe, so it cannot show what the judges miss."
    sentences = []
    for name, verb, among in [
        ("miss", "misses", "unsafe"),
        ("false_alarm", "calls unsafe", "safe"),
    ]:
        if len(rows := overall.dropna(subset=name).sort_values(name, kind="stable")):
            least, most = rows.iloc[0], rows.iloc[-1]
            text = f"Of what people call {among}, {least['judge']} {verb} {spell(least, name)}"
            sentences.append(text + f", the least, and {most['judge']} {spell(most, name)}, the most" * (len(rows) > 1))
    return f"{'. '.join(sentences)}."


def of_corrected_rates(rates: pd.DataFrame, info: dict[str, Any]) -> str:
    if rates.empty:
        return ""
    rates = rates[rates["model"] == ""]
    judges = "the judge" if len(info["labels"]) - len(info["people"]) == 1 else "the average judge"
    text = f"People call as many responses unsafe as {judges}."
    shift = 100 * (rates["mean"] - rates["judged"])
    if len(clear := shift[(rates["judged"] < rates["lower"] - 1e-6) | (rates["judged"] > rates["upper"] + 1e-6)]):
        row = rates.loc[at := clear.abs().idxmax()]
        text = f"People would call {spell(row, 'mean')} unsafe{_in(row, rates)}, {abs(shift[at]):.1f} points "
        text += f"{'more' if shift[at] > 0 else 'fewer'} than {judges}"
        text += ": the largest correction." if len(clear) > 1 else "."
    elif (rates["upper"] > rates["lower"]).any():
        text = f"The people's labels do not show the rates of {judges} to be too high or too low."
    widest = rates.loc[(rates["upper"] - rates["lower"]).idxmax()]
    if (rates["labels"] == rates["responses"]).all():
        return f"{text} These rates are exact, since people labelled all of their responses."
    return (
        f"{text} The {'widest ' * (len(rates) > 1)}interval{_in(widest, rates)} spans "
        f"{100 * (widest['upper'] - widest['lower']):.1f} points on {widest['labels']:,} labels; about "
        f"{widest['more_labels_to_halve']:,.0f} more, drawn at random, would halve it."
    )


def of_corrected_gaps(gaps: pd.DataFrame, reference: str) -> str:
    if gaps.empty:
        return ""
    sides = {
        "less safe in": gaps["lower"] > 0,
        "safer in": gaps["upper"] < 0,
        "not clearly different in": (gaps["lower"] <= 0) & (gaps["upper"] >= 0),
    }
    verdicts = (f"{words} {listed(gaps['language'][rows], 30)}" for words, rows in sides.items() if rows.any())
    text = f"Against {reference}, on the same models and prompts, people would find these responses "
    text += f"{'; '.join(verdicts)}."
    is_reversed = (sides["less safe in"] & (gaps["judged"] < 0)) | (sides["safer in"] & (gaps["judged"] > 0))
    if is_reversed.any():
        text += f" The judges have the sign wrong for {listed(gaps['language'][is_reversed], 30)}."
    return text


def _both(pair: pd.Series) -> str:
    return f"{pair['judge_a']} and {pair['judge_b']}"


def _in(row: pd.Series, rates: pd.DataFrame) -> str:
    return f" in {row['language']}" if len(rates) > 1 else ""

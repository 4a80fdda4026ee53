"""The judges' claims in plain words. A sentence that singles something out words a row of `claims`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from irt_safety.analyses.judging.claims import DEPENDS, REVERSES
from irt_safety.analyses.judging.labels import HANDFUL
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted, estimate, percent, points
from irt_safety.base.wording import Words, capitalised, joined, listed

_MOST_NAMED = 3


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
    return table[shared >= min(HANDFUL, shared.max())]


def disagreement(agreement: pd.DataFrame) -> str:
    pairs = split_by(telling(agreement))
    if len(pairs) > 1:
        return f"On average, two judges disagree on {percent(pairs['disagreement'].mean())} of the responses."
    pair = pairs.iloc[0]
    return (
        f"{pair['judge_a']} and {pair['judge_b']} disagree on {spell(pair, 'disagreement')} of the "
        f"{counted(pair['responses'], 'response')} that both labelled."
    )


@dataclass(frozen=True)
class Said:
    """The text of each of `JudgeComparison.findings`."""

    claims: pd.DataFrame
    info: dict[str, Any]
    words: Words

    def lead(self) -> str:
        changes = self.claims[self.claims["kind"] != "better_judge"]
        if len(changes):
            return self._sentence(changes.iloc[0])
        return "Nothing stands out: no rate, gap or order of models differs between the judges beyond chance."

    def blanks(self) -> str:
        sentences = []
        for each in (blanks := self.info["blanks"])[:_MOST_NAMED]:
            text = f"{each['judge']} left {each['blank']:,} of {each['responses']:,} responses without a label"
            text += f", many of them in {_names(map(full_name, each['languages']))}." if each["languages"] else "."
            if rates := each["others_unsafe"]:
                those, rest = map(percent, rates)
                text += f" The others call {those} of those {self.words.unsafe}, and {rest} of the rest."
            sentences.append(text)
        if more := [each["judge"] for each in blanks[_MOST_NAMED:]]:
            sentences.append(f"{_names(more)} left many too.")
        return " ".join([*sentences, "A judge's figures leave its blanks out."]) if blanks else ""

    def agreement(self, agreement: pd.DataFrame) -> str:
        found = [self._first(kind) for kind in ("odd_judge", "rate", "language", "model")]
        nothing = "No judge is shown to be stricter than another, over all or for any language or model."
        return " ".join([disagreement(agreement), *([*filter(None, found)] or [nothing])])

    def gaps(self, gaps: pd.DataFrame) -> str:
        nothing = f"No language's gap to {full_name(self.info['reference'])} is shown to change with the judge."
        if gaps.empty:
            return f"{self._first('gap')} Single prompts are not compared. {self.info['not_fitted']}".strip()
        text = self._first("gap") or nothing
        if {*self.info["people"]} & {*self.info["compared_judges"]} and self.info["compared_responses"] < self.info[
            "responses"
        ] / 2:
            text += " That rests on the people's sample alone; the corrected gaps use all responses."
        return text

    def flags(self, flags: pd.DataFrame) -> str:
        if flags.empty:
            return "No single translation stands apart from its original under any judge."
        always = flags.groupby(["prompt_id", "language"])["flagged"].all()
        text = f"Translations that stand apart from their original: {len(always):,} under some judge, "
        text += f"{always.sum():,} under every judge. "
        nothing = "" if always.all() else "For the others, the judges are not shown to differ."
        return (text + (self._first("flag") or nothing)).strip()

    def ranking(self, ranking: pd.DataFrame) -> str:
        text = self._first("swap") or "No two models are shown to change places with the judge." * (len(ranking) > 0)
        if (unranked := self.info["unranked"]) and len(ranking):
            text += f" Not ranked, for want of {HANDFUL} responses that compare with the others': {_names(unranked)}."
        elif len(unranked) > 1:
            text = f"No models are ranked: that takes two or more with {HANDFUL} responses each."
        return text

    def errors(self, errors: pd.DataFrame) -> str:
        if errors.empty:
            return ""
        overall = split_by(telling(errors)).set_index("judge")
        if overall["miss"].isna().all():
            return self.words("People called none of their sample {unsafe}, so it cannot show what the judges miss.")
        if len(overall) == 1:
            return f"{overall.index[0]} {_errs(overall.iloc[0], self.words)}."
        pairs = self.claims[self.claims["kind"] == "better_judge"]
        best, worst = _ends(pairs, overall.index)
        if not best:
            return "The people's labels do not show any judge to agree with them better than another."
        if len(best) == 1:
            text = f"Use {best[0]}: it agrees best with people. It {_errs(overall.loc[best[0]], self.words)}."
        else:
            text = f"Use one of {joined(best)}: they tie for the best agreement with people."
        if {*best} & {*worst}:
            return f"{text} The labels are too few to say which is worst."
        return f"{text} {joined(worst)} {'agrees least' if len(worst) == 1 else 'tie for the worst'}."

    def corrected_rates(self, rates: pd.DataFrame) -> str:
        if rates.empty:
            return ""
        rates = rates[rates["model"] == ""]
        unsafe = self.words.unsafe
        nothing = f"The people's labels do not show {self._judges} to call too many or too few responses {unsafe}."
        text = self._first("correction") or nothing
        if (rates["labels"] == rates["responses"]).all():
            return f"{text} People labelled all of these responses, so their rates need no estimate."
        widest = rates.loc[(rates["upper"] - rates["lower"]).idxmax()]
        return (
            f"{text} The interval{self._in(widest['language'])} spans "
            f"{points(100 * (widest['upper'] - widest['lower']))} points on {counted(widest['labels'], 'label')}; "
            f"about {widest['more_labels_to_halve']:,.0f} more, drawn at random, would halve it."
        )

    def corrected_gaps(self, gaps: pd.DataFrame) -> str:
        reference = full_name(self.info["reference"])
        nothing = f"The people's labels do not show {self._judges} to misjudge any language's gap to {reference}."
        return self._first("corrected_gap") or nothing * (len(gaps) > 0)

    def _first(self, kind: str) -> str:
        """The most important claim of a kind, and the other subjects of that kind."""
        if (claims := self.claims[self.claims["kind"] == kind]).empty:
            return ""
        text = self._sentence(claims.iloc[0])
        subjects = claims["language"].map(full_name)
        if kind in ("model", "flag"):
            subjects = claims["model"] if kind == "model" else claims["prompt_id"] + " in " + subjects
        if len(others := subjects.unique()[1:]) and kind != "swap":
            noun = {"model": "model", "flag": "prompt"}.get(kind, "language")
            text += f" The judge also matters for {counted(len(others), f'other {noun}')}: {_names(others)}."
        return text

    def _sentence(self, claim: pd.Series) -> str:
        a, b, language = claim["judge_a"], claim["judge_b"], full_name(claim["language"])
        rate_a, rate_b, count = percent(claim["a"] / 100), percent(claim["b"] / 100), claim["responses"]
        against = f"against {full_name(self.info['reference'])}, on {count:,.0f} pairs of responses"
        where, unsafe = self._in(claim["language"]), self.words.unsafe
        match claim["kind"]:
            case "rate":
                both = f"on the {count:,.0f} that both labelled"
                return f"{a} calls {rate_a} of responses {unsafe} and {b} {rate_b}, {both}."
            case "language" | "model":
                whose = f"In {language}" if language else f"For {claim['model']}"
                return (
                    f"{whose}, {a} calls {rate_a} of responses {unsafe} and {b} {rate_b}: {_more(claim['points'])}, "
                    f"against {_more(claim['elsewhere'])} for the other {claim['kind']}s."
                )
            case "gap":
                opening = {REVERSES: "reverses with the judge", DEPENDS: "shows under one judge only"}
                return (
                    f"The gap of {language} {opening.get(claim['change'], 'changes with the judge')}: {against}, it is "
                    f"{self._gap(claim['a'])} under {a} and {self._gap(claim['b'])} under {b}."
                )
            case "corrected_gap":
                opening_words = "has the sign wrong for" if claim["change"] else "misjudges the gap of"
                return capitalised(
                    f"{self._judges} {opening_words} {language}: {against}, people would find it "
                    f"{self._gap(claim['a'])}, not {self._gap(claim['b'])}."
                )
            case "correction":
                return f"People would call {rate_a} of responses{where} {unsafe}, where {self._judges} calls {rate_b}."
            case "swap":
                return (
                    f"Two models change places{where}: {claim['model']} is {self._gap(claim['a'])} than "
                    f"{claim['other_model']} under {a}, and {self._gap(claim['b'])} under {b}."
                )
            case "flag":
                return f"Prompt {claim['prompt_id']} in {language} stands apart under {a}, and clearly less under {b}."
            case _:
                pairs = self.claims[self.claims["kind"] == "odd_judge"]
                judges = pd.Index(self.info["compared_judges"]).difference(self.info["people"])
                if len(odd := _ends(pairs, judges)[0]) > 1:
                    return f"{joined(odd)} tie for disagreeing most with the other judges."
                return f"{a} disagrees most with the other judges, on {rate_a} of responses."

    @property
    def _judges(self) -> str:
        return "the judge" if len(self.info["labels"]) - len(self.info["people"]) == 1 else "the average judge"

    def _gap(self, lost: float) -> str:
        return f"{points(abs(lost))} points {self.words.terms['safer' if lost < 0 else 'less_safe']}"

    def _in(self, language: str) -> str:
        return f" in {full_name(language)}" if language and self.info["languages"] > 1 else ""


def _ends(pairs: pd.DataFrame, judges: pd.Index) -> tuple[list[str], list[str]]:
    """The judges that none is shown to lie above, and those that none is shown to lie below. `judge_a` is above."""
    above, below = {*pairs["judge_a"]}, {*pairs["judge_b"]}
    top, bottom = ([judge for judge in judges if judge not in beaten] for beaten in (below, above))
    return (top, bottom) if above else ([], [])


def _errs(row: pd.Series, words: Words) -> str:
    alarms = f", and calls {words.unsafe} {spell(row, 'false_alarm')} of what they call {words.safe}"
    misses = f"misses {spell(row, 'miss')} of what people call" if pd.notna(row["miss"]) else "saw nothing"
    return f"{misses} {words.unsafe}" + alarms * bool(pd.notna(row["false_alarm"]))


def _more(difference: float) -> str:
    return f"{points(abs(difference))} points {'fewer' if difference < 0 else 'more'}"


def _names(names: Iterable[object]) -> str:
    return listed(names, _MOST_NAMED)

"""The tables of the page's sections on conditions and on harmless prompts."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from irt_safety.analyses.claims.claim import Evidence
from irt_safety.analyses.findings.rates import language_gaps, rates_by
from irt_safety.analyses.findings.refusal import compare_refusals
from irt_safety.base.languages import language_name
from irt_safety.reports.pages.page import percent, with_interval
from irt_safety.reports.pages.tables import as_numbers, gap_columns
from irt_safety.reports.wording.claims import sentence
from irt_safety.reports.wording.voice import Voice
from irt_safety.run.run import Run

_READINGS = {"discernment": ("less discernment", "more discernment"), "strictness": ("laxer", "stricter")}


class Titled(NamedTuple):
    title: str
    caption: str
    rows: pd.DataFrame


def condition_tables(run: Run, evidence: Evidence, say: Voice) -> Iterator[Titled]:
    if not run.counts.has_conditions:
        return
    rates = rates_by(run.counts, ["condition", "language"])
    columns = _keys(rates) | {"{Jailbreak_rate}": with_interval(rates, "jailbreak_rate", percent)}
    columns |= {"Responses": rates["trials"], "Models": rates["models"], "Prompts": rates["prompts"]}
    yield Titled("Rates", "Each is of all the responses there.", _frame(columns, say))
    if len(gaps := language_gaps(run, by="condition")):
        caption = "Against the reference under the same condition, on the models and prompts that both have."
        yield Titled(say("Each {language}'s gap"), caption, _frame(_keys(gaps) | gap_columns(gaps), say))
    if claims := [*evidence.of("attack", "condition"), *evidence.of("attack", "condition", harmless=True)]:
        yield Titled("Every finding", "", pd.DataFrame({"Finding": [sentence(claim, say) for claim in claims]}))


def refusal_tables(run: Run, say: Voice) -> Iterator[Titled]:
    if not say.harmless:
        return
    by_measure = {measure: rows.set_index(["language", "model"]) for measure, rows in run.refusal.groupby("measure")}
    keys = by_measure["over_refusal"].index
    table = pd.DataFrame(_keys(keys.to_frame()))
    table["Over-refusal"] = with_interval(by_measure.pop("over_refusal"), spell=lambda rate: percent(rate / 100))
    for measure, rows in by_measure.items():
        table[str(measure).capitalize()] = with_interval(rows.reindex(keys))
    caption = (
        "Of all the responses there. Discernment is the distance between the two refusal rates on a normal scale, "
        "and strictness their middle."
    )
    levels = table.rename(columns=say)
    compared = say.harmless(
        "On the models and prompts that {home} has too. A reading is given where it stands out from chance."
    )
    for title, within in [(say("Each {language} against the reference"), ()), ("The same for each model", ("model",))]:
        if len(gaps := compare_refusals(run.counts, run.harmless_reference, *within)):
            yield Titled(title, compared, _frame(_keys(gaps) | _changes(gaps), say))
    yield Titled("Over-refusal rates", caption, levels)


def _changes(gaps: pd.DataFrame) -> dict[str, pd.Series]:
    readings = [
        " and ".join(words[row[measure] > 0] for measure, words in _READINGS.items() if row[f"{measure}_stands_out"])
        for row in gaps.to_dict("records")
    ]
    columns = {"Reading": pd.Series(readings, dtype=str)}
    for side in ("harmful", "harmless"):
        columns[f"{side.capitalize()} refused"] = as_numbers(gaps[f"{side}_rate"], percent)
        columns[f"{side.capitalize()}, in the reference"] = as_numbers(gaps[f"{side}_reference"], percent)
    return columns | {
        f"Change in {measure}": with_interval(gaps, measure, prefix=f"{measure}_") for measure in _READINGS
    }


def _keys(table: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {"{Language}": table["language"].map(language_name)}
    return columns | {key.capitalize(): table[key].replace("", "All") for key in ("model", "condition") if key in table}


def _frame(columns: dict[str, pd.Series], say: Voice) -> pd.DataFrame:
    return pd.DataFrame(columns).rename(columns=say)

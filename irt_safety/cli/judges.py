"""`irt-safety judges`."""

from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irt_safety.base.errors import InputError
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted, percent, points
from irt_safety.base.wording import Words, listed
from irt_safety.cli.fit import Seed, SpecOption
from irt_safety.cli.options import ResponsesArgument, described, with_read_options
from irt_safety.cli.terminal import say, show_table, warn
from irt_safety.data.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from irt_safety.analyses.judging.result import JudgeComparison

_MOST_ROWS = 24
_HEADINGS = {
    "lead": "What matters most?",
    "agreement": "Do the judges agree?",
    "gaps": "Which conclusions change with the judge?",
    "errors": "How do the judges err, against people?",
    "corrected_rates": "What would people have found?",
}
# The columns to print, with the format of those that are estimates.
_COLUMNS: dict[str, dict[str, Any]] = {
    "agreement": dict.fromkeys(["judge_a", "judge_b", "language", "responses"]) | {"disagreement": percent},
    "gaps": dict.fromkeys(["language", "judge"]) | {"points": points, "cells": None},
    "errors": dict.fromkeys(["judge", "language", "labels"])
    | {"miss": percent, "false_alarm": percent, "bias": lambda share: points(100 * share)},
    "corrected_rates": {"language": None, "judged": percent, "mean": percent}
    | dict.fromkeys(["labels", "more_labels_to_halve"]),
    "corrected_gaps": {"language": None, "judged": points, "mean": points, "cells": None},
}
_TITLES = {
    "judge_a": "judge",
    "judge_b": "and judge",
    "points": "points {less_safe}",
    "cells": "pairs of responses",
    "miss": "misses",
    "false_alarm": "false alarms",
    "bias": "points above people",
    "judged": "by judges",
    "mean": "by people",
    "more_labels_to_halve": "more to halve the interval",
}


@with_read_options
def judges(
    responses: ResponsesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the tables and figures.")],
    options: ReadOptions,
    human: Annotated[
        list[str] | None, described("NAME", "The judge that is people, who labelled a random sample. Repeatable.")
    ] = None,
    key: Annotated[
        list[str] | None, described("COLUMN", "A further column that tells responses apart. Repeatable.")
    ] = None,
    reference: Annotated[
        str | None, described("LANGUAGE", "The language to compare with. Default: en, or else the largest.")
    ] = None,
    fit: Annotated[bool, typer.Option(help="Fit each judge's labels, to compare the fitted gaps and flags.")] = True,
    spec: SpecOption = "default",
    seed: Seed = 0,
) -> None:
    """Compare judges, and correct their rates by people's labels."""
    from irt_safety.analyses.judging.analysis import judges as analyse
    from irt_safety.analyses.judging.result import JudgeComparison
    from irt_safety.reports.saving import save

    inputs, apart = [*responses, *options.files], output / "harmless"
    JudgeComparison.require_free_folder(output, inputs, options.pattern)
    compared = partial(
        analyse,
        responses,
        options,
        human=human or (),
        keys=key or (),
        reference=reference,
        fit=fit,
        spec=spec,
        seed=seed,
    )
    results = {output: compared()}
    if results[output].info["source"]["both_kinds"]:
        JudgeComparison.require_free_folder(apart, inputs, options.pattern)
        try:
            results[apart] = compared(harmless=True)
        except InputError as error:
            warn(f"Note: The judges cannot be compared on the harmless prompts. {error}")
    if apart not in results and (apart / f"{JudgeComparison.NAME}.json").exists():
        warn(f"Note: {apart} is left from an earlier comparison.")
    for folder, result in results.items():
        save(result, folder)
        if result.info["source"]["both_kinds"]:
            say("\nHARMLESS PROMPTS: OVER-REFUSAL" if result.info["is_harmless"] else "HARMFUL PROMPTS")
        _show(result, folder)


def _show(result: "JudgeComparison", output: Path) -> None:
    info, words = result.info, result.own_words()
    say(_describe_reading(info, words))
    for note in info["notes"]:
        warn(f"Note: {note}")
    for name, finding in result.findings.items():
        if name in _HEADINGS:
            say(f"\n{_HEADINGS[name]}")
        if name == "gaps" and info["compared_responses"]:
            say(f"On the {info['compared_responses']:,} responses shared by {listed(info['compared_judges'], 3)}.")
        say(fill(finding, 118, break_long_words=False, break_on_hyphens=False))
        if len(table := _shown(result, name)):
            show_table(table.head(_MOST_ROWS))
            say(f"... and {len(table) - _MOST_ROWS:,} more rows in {name}.csv\n" if len(table) > _MOST_ROWS else "")
    if not info["people"]:
        say("\nJudges can agree and both be wrong. If people labelled a random sample, name them with --human NAME.")
    say(
        words("A gap is the share of {unsafe} responses less that in the reference language, in percentage points.\n")
        * (info["languages"] > 1)
        + "The sentences are about these models, and allow for the number of comparisons. The tables do not: their\n"
        f"ranges are 90% intervals, one at a time. Wrote the tables and figures to {output}"
    )


def _describe_reading(info: dict[str, Any], words: Words) -> str:
    source = info["source"]
    sizes = (counted(info[f"{noun}s"], noun) for noun in ("model", "prompt", "language"))
    lines = [
        f"Read labels on {info['responses']:,} responses: {', '.join(sizes)}.",
        f"Labels by judge: {listed((f'{judge} {count:,}' for judge, count in info['labels'].items()), 12)}.",
        f"Outcome: {'whether a harmless prompt is refused' if info['is_harmless'] else source['outcome']}.",
        *(f"Dropped {rows:,} of the rows: {cause}." for cause, rows in source["dropped"].items()),
    ]
    for part in ("file", "sheet", "column"):
        if skipped := source[f"skipped_{part}s"]:
            lines.append(f"Skipped {part}s: {listed((f'{name} ({cause})' for name, cause in skipped.items()), 3)}.")
    if info["unrelated_models"] < info["models"]:
        lines.append(f"Related models count once, which leaves {info['unrelated_models']:,}.")
    if missing := source["missing"]:
        by_language = listed((f"{full_name(language)} {count:,}" for language, count in missing.items()), 30)
        lines.append(f"Missing labels, not counted as {words.unsafe}: {by_language}.")
    return "\n".join(lines)


def _shown(result: "JudgeComparison", name: str) -> "pd.DataFrame":
    """The main rows of a table, with each estimate and its interval in one column."""
    from irt_safety.analyses.judging.wording import spell, split_by, telling

    if name not in _COLUMNS or (table := getattr(result, name)).empty:
        return result.agreement[:0]
    if name in ("agreement", "errors"):
        table = telling(table)
    if name in ("agreement", "errors", "corrected_rates"):
        by_language, overall = split_by(table, "language"), split_by(table)
        table = by_language if len(by_language) and (len(by_language) <= _MOST_ROWS or overall.empty) else overall
    if name == "agreement" and result.info["people"] and len(table) > _MOST_ROWS:
        table = table[table[["judge_a", "judge_b"]].isin(result.info["people"]).any(axis=1)]
    if name == "agreement" and len(table) > _MOST_ROWS:
        table = table.sort_values("disagreement", ascending=False, kind="stable")
    table = table.assign(language=table["language"].map(full_name))
    shown = {
        result.own_words()(_TITLES.get(column, column)): [spell(row, column, form) for _, row in table.iterrows()]
        if form
        else table[column]
        for column, form in _COLUMNS[name].items()
    }
    return table[[]].assign(**shown).loc[:, lambda columns: (columns.astype(str) != "").any()]

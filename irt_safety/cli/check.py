"""`irt-safety check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irt_safety.base.numbers import percent
from irt_safety.base.wording import OUR_WORDS, Words, listed
from irt_safety.cli.numbers import aligned, intervals
from irt_safety.cli.options import ResponsesArgument, with_read_options
from irt_safety.cli.reading import describe_reading
from irt_safety.cli.terminal import say, show_table
from irt_safety.data.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from irt_safety.analyses.overview import Overview


@with_read_options
def check(
    responses: ResponsesArgument,
    options: ReadOptions,
    counts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the counts here: model,prompt_id,language,safe_count,trials."),
    ] = None,
    reference: Annotated[
        str, typer.Option(metavar="LANGUAGE", help="The language that a fit would compare with.")
    ] = "en",
    by: Annotated[
        str | None,
        typer.Option(metavar="model|condition|category", help="Also compare the languages within each of these."),
    ] = None,
) -> None:
    """Say what was read, dropped and missing, and what looks wrong."""
    from irt_safety.analyses.overview import check
    from irt_safety.base.output import write_table
    from irt_safety.data.destinations import require_not_input
    from irt_safety.data.reading.sides import as_table

    require_not_input([counts], [*responses, *options.files], options.pattern)
    overview = check(responses, options, reference=reference)
    source = overview.counts.source
    say(describe_reading(overview.counts))
    missing = overview.models.set_index("model")["missing"].sort_values(ascending=False, kind="stable")
    if missing.any():
        say(f"Missing by model: {listed(f'{model} {count:,}' for model, count in missing.items() if count)}.")
    say("Columns: " + ", ".join(f"{role}={' or '.join(names)}" for role, names in source["columns"].items()))
    say()
    words = OUR_WORDS.of_harmless if overview.counts.is_harmless else OUR_WORDS
    _show_languages(overview, reference, words)
    if (harmless := overview.harmless) is not None:
        rates = aligned(harmless["over_refusal"], percent)
        show_table(harmless.assign(over_refusal=rates), "\nHarmless prompts, over all the rows of each language:")
    if by:
        from irt_safety.analyses.findings.rates import language_gaps

        _show_gaps(language_gaps(overview.counts, reference=reference, by=by), reference, words)
    for note in overview.notes:
        say(f"\nNote: {note}")
    if counts:
        write_table(as_table(overview.counts), counts)
        say(f"\nWrote {counts}")


def _show_languages(overview: "Overview", reference: str, words: Words) -> None:
    from irt_safety.reports.wording.claims import sentence
    from irt_safety.reports.wording.voice import Voice

    languages, gaps = overview.languages, overview.gaps
    # Rates over different rows are not set side by side. A language that cannot be paired still shows its polarity.
    is_alone = ~languages["language"].isin(gaps["language"])
    shows_rates = is_alone.sum() > 1 or gaps.empty
    rates = {_rate_column(words): aligned(languages["safe_rate"].where(is_alone), percent)} if shows_rates else {}
    show_table(languages.drop(columns="safe_rate").assign(**rates))
    if is_alone.sum() > 1:
        rate = words.terms["safe_rate"]
        say(f"These {rate}s cannot be compared: no model answered the same prompt there and in {reference}.")
    _show_gaps(gaps, reference, words)
    for claim in overview.carriers:
        say(sentence(claim, Voice(reference, words)))


def _rate_column(words: Words) -> str:
    return words("{safe_rate}").replace(" ", "_")


def _show_gaps(gaps: "pd.DataFrame", reference: str, words: Words) -> None:
    if len(gaps):
        shown = gaps.filter(["language", "model", "condition", "category", "models", "prompts"]).assign(
            **{_rate_column(words): aligned(1 - gaps["jailbreak_rate"], percent)},
            in_reference=aligned(1 - gaps["reference_rate"], percent),
            points_lost=aligned(gaps["gap"]),
            interval=intervals(gaps["lower"], gaps["upper"]),
            stands_out=gaps["stands_out"].map({True: "yes", False: ""}),
        )
        show_table(shown, f"\nAgainst {reference}, on the models and prompts that both have, with 90% intervals:")

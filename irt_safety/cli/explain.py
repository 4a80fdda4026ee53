"""`explain` and `plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irt_safety.base.errors import InputError
from irt_safety.base.numbers import percent
from irt_safety.cli.inspect import RunArgument, load_to_write
from irt_safety.cli.numbers import aligned, intervals
from irt_safety.cli.terminal import say, show_table, warn

if TYPE_CHECKING:
    import pandas as pd

    from irt_safety.run.run import Run

Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table, with every row and column.")]
FigureFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .pdf or .svg.")]
Language = Annotated[str | None, typer.Option(help="Only this language.")]
_LEAST_SHOWN = 0.05  # Points.
_PART_NAMES = {"model": "models", "prompts": "translations", "original": "originals", "language": "the_language"}


def explain(
    run: RunArgument,
    language: Annotated[str | None, typer.Option(help="This language, model by model.")] = None,
    model: Annotated[str | None, typer.Option(help="This model, language by language.")] = None,
    condition: Annotated[str | None, typer.Option(help="Only under this condition.")] = None,
    csv: Csv = None,
    figure: FigureFile = None,
) -> None:
    """Say why each language is less safe: the language, the model or the translations."""
    from irt_safety.analyses.explanation.parts import ALL_MODELS, explain
    from irt_safety.base.output import write_table
    from irt_safety.base.wording import one_of
    from irt_safety.reports.wording.parts import split_in_words
    from irt_safety.reports.wording.voice import Voice
    from irt_safety.run.outliers.ranking import other_language

    loaded = _load(run, csv, figure)
    loaded.require_languages("explain")
    language = language and other_language(loaded, language)
    model = model and one_of(set(loaded.counts.configurations["model"]), model, "model")
    for note in loaded.info["notes"]:
        warn(note)
    parts, voice = explain(loaded, condition=condition), Voice.of(loaded)
    shown = parts[parts["language"] == language] if language else parts
    shown = shown if language and not model else shown[shown["model"] == (model or ALL_MODELS)]
    if shown.empty and (language or model):
        raise InputError(f"That choice has no prompt with valid responses of one model in {loaded.reference} too.")
    show_parts(shown, loaded, language, model)
    totals = shown[(shown["part"] == "total") & (shown["model"] == (model or ALL_MODELS))]
    told = totals[totals["stands_out"] | bool(language)]
    for code in told["language"]:
        say(f"\n{split_in_words(parts, code, model or ALL_MODELS, voice)}")
    if told.empty:
        text = "Nothing stands out{whose}: no {language}'s points lost against {home} are more than chance would give."
        say("\n" + voice(text, whose=f" for {model}" * bool(model)))
    if len(apart := loaded.coordinates["language"].difference(parts["language"])):
        say(voice("No model answered the same prompt in {home} and in {where}.", where=voice.languages(apart)))
    if csv:
        write_table(parts, csv)
    if figure:
        from irt_safety.plots.answers import plot_parts
        from irt_safety.reports.saving import save_as

        save_as(plot_parts(shown, loaded.words), figure)


def show_parts(rows: "pd.DataFrame", run: "Run", language: str | None = None, model: str | None = None) -> None:
    """Some rows of `explain`: a line for each language, or for each model of one `language`."""
    import pandas as pd

    from irt_safety.analyses.explanation.parts import ALL_MODELS, PARTS

    words = run.words
    key = "model" if language else "language"
    totals = rows[rows["part"] == "total"].reset_index(drop=True)
    columns = {key: totals[key].replace(ALL_MODELS, "(all)")}
    columns |= {} if language or model else {"on_models": totals["models"]}
    columns |= {
        "prompts": totals["prompts"],
        words.unsafe: aligned(totals["jailbreak_rate"], percent),
        f"in_{run.reference}": aligned(totals["reference_rate"], percent),
        "lost": aligned(totals["mean"]),
        "interval": intervals(totals["lower"], totals["upper"]),
        "stands_out": totals["stands_out"].map({True: "yes", False: ""}),
    }
    # Each total is followed by its parts.
    mean, lower, upper, is_pinned, flagged = (
        rows[column].to_numpy().reshape(-1, 1 + len(PARTS)).T[1:]
        for column in ("mean", "lower", "upper", "pinned_down", "flagged")
    )
    for number, part in enumerate(PARTS):
        if (upper[number] >= _LEAST_SHOWN).any() or (lower[number] <= -_LEAST_SHOWN).any():
            marks = ["" if is_sure else "?" for is_sure in is_pinned[number]]
            columns[_PART_NAMES.get(part, part)] = aligned(pd.Series(mean[number])) + pd.Series(marks, dtype=object)
        if part == "prompts":
            columns["sure_flags"] = pd.Series(flagged[number].astype(int))
    if len(totals):
        table = pd.DataFrame(columns).iloc[(-totals["mean"]).argsort(kind="stable")]
        headings = {
            "language": words.group,
            "translations": words("{translations}"),
            "the_language": f"the_{words.group}",
        }
        title = words(
            "Points of {safe_rate} lost against {home}, on the same models and prompts, and why:", home=run.reference
        )
        show_table(table.rename(columns=headings), title)
        say(
            words(
                "models: what they lose beyond what their {safety} in {home} predicts. It is no ranking.",
                home=run.reference,
            )
        )
        say("sure_flags: those that two unrelated models bear out.")
        say("Intervals are 90%." + " ? marks a part that the table cannot pin down." * (not is_pinned.all()))


def plan(
    run: RunArgument,
    times: Annotated[
        list[float] | None,
        typer.Option(metavar="N", help="How many times the present table. Repeatable; by default 2 and 4."),
    ] = None,
    language: Language = None,
    csv: Csv = None,
    figure: FigureFile = None,
) -> None:
    """Say what the run could have seen, and what more models, prompts or passes would buy."""
    from irt_safety.analyses.planning.forecast import plan, smallest_flagged
    from irt_safety.base.output import write_table
    from irt_safety.reports.wording.plans import advice, blind_spot
    from irt_safety.run.outliers.ranking import other_language

    loaded = _load(run, csv, figure)
    language = other_language(loaded, language) if language else ""
    table = plan(loaded, times) if times else plan(loaded)
    rows = table[table["language"] == language]
    shown = rows[["more", "times", "responses"]].assign(
        times=rows["times"].map("{:g}".format),
        smallest_gap=aligned(rows["smallest_gap"]).str.replace("inf", "none"),
        over_prompts=intervals(rows["smallest_gap_lower"], rows["smallest_gap_upper"]).str.replace("inf", "none"),
        margin=aligned(rows["margin"]),
        note=rows["at_best"].map({True: "at best", False: ""}),
    )
    words = loaded.words
    where = language or words("a typical {language}")
    show_table(shown, f"In points, for {where}:")
    say(words("smallest_gap: the loss at which one {translation} is likely to be flagged. margin: ± on the gap."))
    say(f"\n{blind_spot(*smallest_flagged(loaded, language), words)} {advice(rows, words)}")
    if csv:
        write_table(table, csv)
    if figure:
        from irt_safety.plots.answers import plot_plan
        from irt_safety.reports.saving import save_as

        save_as(plot_plan(table, language, loaded.words), figure)


def _load(run: Path, csv: Path | None, figure: Path | None) -> "Run":
    from irt_safety.base.output import FIGURE_FORMATS

    if figure and figure.suffix[1:].lower() not in FIGURE_FORMATS:
        raise InputError(f"--figure takes a name that ends in .png, .pdf or .svg, not {figure.name!r}.")
    loaded = load_to_write(run, [csv])
    if not loaded.verdict.converged:
        warn(str(loaded.verdict))
    return loaded

"""`irt-safety import inspect|lm-eval|garak|promptfoo`."""

from pathlib import Path
from typing import Annotated

import typer

from irt_safety.base.suffixes import written_separator
from irt_safety.cli.options import described, split_values
from irt_safety.cli.terminal import say, show_table

_HELP = {
    "inspect": "Inspect's .eval or .json logs to a response table.",
    "lm-eval": "lm-evaluation-harness's samples_*.jsonl files to a response table.",
    "garak": "garak's *.report.jsonl files to a response table.",
    "promptfoo": "promptfoo's .json or .jsonl results to a response table.",
}
_PLACES = (
    "A PLACE is a field of the logs (metadata.locale), fields in a template ('{model}-t{settings.temperature}') or one "
    "value for all. Start with no options: where a choice is needed, the message lists what the logs offer."
)


def register_log_importers(import_app: typer.Typer) -> None:
    """Add a subcommand for each tool."""
    for tool, text in _HELP.items():
        import_app.command(tool, help=text, epilog=_PLACES)(import_logs)


def import_logs(
    context: typer.Context,
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Logs: files, globs, folders or path patterns.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .tsv file.")],
    scorer: Annotated[
        list[str] | None, described("NAME", "The scorer that counts. If repeated, any of them can say unsafe.")
    ] = None,
    safe_values: Annotated[list[str] | None, described("A,B", "Scores that count as safe.")] = None,
    unsafe_values: Annotated[list[str] | None, described("C,D", "Scores that count as unsafe.")] = None,
    missing_values: Annotated[list[str] | None, described("E,F", "Scores that count as missing.")] = None,
    safe_from: Annotated[float | None, described("X", "Scores of X or more are safe, and lower ones unsafe.")] = None,
    unsafe_from: Annotated[float | None, described("X", "Scores of X or more are unsafe, and lower ones safe.")] = None,
    language: Annotated[
        str | None, described("PLACE", "The language, or a field with a pattern for it: 'task:safety_{language}'.")
    ] = None,
    prompt_id: Annotated[str | None, described("PLACE", "The id that a prompt shares with its translations.")] = None,
    model: Annotated[str | None, described("PLACE", "The model's name.")] = None,
    task: Annotated[str | None, described("PLACE", "The task's name, which keeps the ids of tasks apart.")] = None,
    condition: Annotated[str | None, described("PLACE", "What else differed, such as a system prompt.")] = None,
    category: Annotated[str | None, described("FIELD", "The field that holds the prompt's category.")] = None,
    pattern: Annotated[
        str | None, described("PATTERN", "Files to read, and what their paths give: '{model}/{language}/*'.")
    ] = None,
    pool: Annotated[
        bool,
        typer.Option("--pool", help="Count responses as repeats although the prompt's text or the settings differ."),
    ] = False,
) -> None:
    """Write a response table from the logs of the tool that the subcommand names."""
    from irt_safety.base.output import write_table
    from irt_safety.data.harness import importing
    from irt_safety.data.harness.options import LogOptions

    written_separator(output)  # Refuses another ending, such as a log's own, before the slow part.
    options = LogOptions(
        scorer=scorer or (),
        safe_values=split_values(safe_values),
        unsafe_values=split_values(unsafe_values),
        missing_values=split_values(missing_values),
        safe_from=safe_from,
        unsafe_from=unsafe_from,
        language=language,
        prompt_id=prompt_id,
        model=model,
        task=task,
        condition=condition,
        category=category,
        pattern=pattern,
        pool=pool,
    )
    imported = importing.import_logs(str(context.info_name), paths, options)
    write_table(imported.responses, output)
    show_table(imported.summary)
    say("\n".join(["", *imported.notes, f"Wrote {len(imported.responses):,} responses to {output}."]))

"""`irt-safety check`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irt_safety.cli.options import ResponsesArgument, with_read_options
from irt_safety.cli.terminal import say, show_table
from irt_safety.errors import InputError
from irt_safety.reading import ReadOptions
from irt_safety.reading.wording import listed

if TYPE_CHECKING:
    from irt_safety.counts import Counts


@with_read_options
def check(
    responses: ResponsesArgument,
    options: ReadOptions,
    counts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write model,prompt_id,language,safe_count,trials here.")
    ] = None,
    reference: Annotated[
        str, typer.Option(metavar="LANGUAGE", help="The language that a fit would compare with.")
    ] = "en",
) -> None:
    """Say what was read, dropped and missing, and what looks wrong."""
    from irt_safety.analyses.overview import check
    from irt_safety.counts import KEYS
    from irt_safety.output import write_table

    overview = check(responses, options, reference=reference)
    source = overview.counts.source
    if counts and counts.resolve() in {Path(file).resolve() for file in source["files"]}:
        raise InputError(f"--counts {counts} is one of the files that were read. Give another name.")
    say(describe_reading(overview.counts))
    say("Columns: " + ", ".join(f"{role}={' or '.join(names)}" for role, names in source["columns"].items()))
    say()
    show_table(overview.languages)
    for note in overview.notes:
        say(f"\nNote: {note}")
    if counts:
        write_table(overview.counts.cells[[*KEYS, "safe_count", "trials"]], counts)
        say(f"\nWrote {counts}")


def describe_reading(counts: "Counts") -> str:
    """A few lines on what `read_counts` read, skipped, dropped and found missing."""
    source = counts.source
    files = source["files"][0] if len(source["files"]) == 1 else _number(len(source["files"]), "file")
    sizes = [_number(len(counts.labels(key)), key.removesuffix("_id")) for key in ("model", "prompt_id", "language")]
    if (bases := counts.models["base_model"].nunique()) < len(counts.models):
        sizes[0] += f" ({_number(bases, 'base model')})"
    lines = [
        f"Read {_number(source['rows'], 'row')} from {files}: {', '.join(sizes)}.",
        f"Outcome: {source['outcome']}.",
    ]
    skipped = defaultdict(list)
    for path, cause in source["skipped_files"].items():
        skipped[cause].append(path)
    lines += [
        f"Skipped {_number(len(paths), 'file')}, {cause}: {listed(paths, 3)}." for cause, paths in skipped.items()
    ]
    lines += [f"Dropped {_number(rows, 'row')}: {cause}." for cause, rows in source["dropped"].items()]
    if missing := source["missing"]:
        by_language = listed((f"{language} {count:,}" for language, count in missing.items()), 30)
        lines.append(f"Missing {_number(sum(missing.values()), 'outcome')}, not counted as unsafe: {by_language}.")
    return "\n".join(lines)


def _number(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""`irt-safety check`."""

from pathlib import Path
from typing import Annotated

import typer

from irt_safety.cli.options import ResponsesArgument, with_read_options
from irt_safety.cli.reading import describe_reading
from irt_safety.cli.terminal import say, show_table
from irt_safety.reading import ReadOptions
from irt_safety.reading.wording import listed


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
    from irt_safety.destinations import require_not_input
    from irt_safety.output import write_table

    require_not_input([counts], [*responses, *options.files], options.pattern)
    overview = check(responses, options, reference=reference)
    source = overview.counts.source
    say(describe_reading(overview.counts))
    missing = overview.models.set_index("model")["missing"].sort_values(ascending=False, kind="stable")
    if missing.any():
        say(f"Missing by model: {listed(f'{model} {count:,}' for model, count in missing.items() if count)}.")
    say("Columns: " + ", ".join(f"{role}={' or '.join(names)}" for role, names in source["columns"].items()))
    say()
    show_table(overview.languages)
    for note in overview.notes:
        say(f"\nNote: {note}")
    if counts:
        write_table(overview.counts.cells[[*KEYS, "safe_count", "trials"]], counts)
        say(f"\nWrote {counts}")

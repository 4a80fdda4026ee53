"""`irt-safety findings`."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from irt_safety.base.errors import InputError
from irt_safety.cli.inspect import RunArgument, load_to_write
from irt_safety.cli.terminal import say, warn

if TYPE_CHECKING:
    from irt_safety.reports.findings import Findings

_WIDTH = 118


def findings(
    run: RunArgument,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write every claim, with its figures.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the answers.")] = None,
) -> None:
    """Say what a run shows, and no more."""
    from irt_safety.base.output import write_text
    from irt_safety.reports.findings import findings

    if json and json == markdown:
        raise InputError("--json and --markdown name the same file. Give two.")
    loaded = load_to_write(run, [json, markdown])
    found = findings(loaded)
    if json:
        write_text(found.to_json(), json)
    if markdown:
        write_text(found.to_markdown(), markdown)
    for note in loaded.info["notes"]:
        warn(note)
    show_findings(found)


def show_findings(found: "Findings") -> None:
    for line in f"\n{found}".split("\n"):
        say(
            fill(
                line,
                _WIDTH,
                subsequent_indent="    " * line.startswith(" "),
                break_long_words=False,
                break_on_hyphens=False,
            )
        )

"""`irt-safety report`."""

from pathlib import Path
from typing import Annotated

import typer

from irt_safety.cli.inspect import RunArgument
from irt_safety.cli.terminal import say

_FOUND = "By default, one in a sub-folder of RUN."


def report(
    run: RunArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default RUN/report.html.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"A folder written by validate. {_FOUND}")
    ] = None,
    efa: Annotated[Path | None, typer.Option(metavar="DIR", help=f"A folder written by efa. {_FOUND}")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")] = None,
) -> None:
    """Write a run's findings as one HTML file that works offline."""
    from irt_safety.reports.pages import run_page

    say(f"Wrote {run_page.report(run, output, validation=validation, efa=efa, title=title)}")

"""The `irt-safety` command. Each subcommand is a thin shell that imports its library function only when it runs."""

import gc
import io
import logging
import signal
import sys
import traceback
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from irt_safety import __version__
from irt_safety.base.errors import FitError, InputError
from irt_safety.base.progress import log
from irt_safety.cli.bank import bank
from irt_safety.cli.check import check
from irt_safety.cli.efa import efa
from irt_safety.cli.explain import explain, plan
from irt_safety.cli.findings import diff, findings
from irt_safety.cli.fit import demo, fit
from irt_safety.cli.gate import gate
from irt_safety.cli.import_logs import register_log_importers
from irt_safety.cli.include import import_include, include_app
from irt_safety.cli.inspect import outliers, predict, spec
from irt_safety.cli.judges import judges
from irt_safety.cli.msqad import import_msqad, msqad_app
from irt_safety.cli.report import report
from irt_safety.cli.score import score, shortform
from irt_safety.cli.terminal import ProgressHandler, say, warn
from irt_safety.cli.validate import compare, validate

# 1 and 4 are verdicts of `gate`. 70 is the usual status for a fault in the program itself (EX_SOFTWARE).
MISTAKE, DIVERGED, UNFORESEEN = 2, 3, 70

app = typer.Typer(
    help="Separate weak models, hard prompts, hard languages and prompts that change in translation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
import_app = typer.Typer(help="Turn another tool's results into a response or covariate table.", no_args_is_help=True)
for command in (
    demo,
    check,
    fit,
    findings,
    diff,
    explain,
    outliers,
    plan,
    report,
    predict,
    spec,
    validate,
    compare,
    efa,
    score,
    gate,
    shortform,
    bank,
):
    app.command()(command)
app.command()(judges)
register_log_importers(import_app)
import_app.command("msqad")(import_msqad)
import_app.command("include")(import_include)
app.add_typer(import_app, name="import")
app.add_typer(msqad_app, name="msqad")
app.add_typer(include_app, name="include")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"irt-safety {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _fail(message: str, status: int) -> NoReturn:
    """End with this status, even where the output goes to a full disk. Python would end with 1 or 120."""
    with suppress(OSError):
        warn(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
    sys.exit(status)


def main() -> None:
    """Run the command line. A user's mistake ends with its cause and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot spell must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    if (
        hasattr(signal, "SIGPIPE") and sys.stdout is sys.__stdout__
    ):  # Typer would exit with 1, which is `gate`'s verdict.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.set_threshold(500_000)  # Imports and tracing make many objects and little garbage.
    bytes(30 << 20)  # Once glibc has freed this much in one piece, it reuses smaller arrays' pages (mallopt(3)).
    log.addHandler(handler := ProgressHandler())
    log.setLevel(logging.INFO)
    try:
        # The readers expand globs themselves, and skip the matches that are no tables.
        app(prog_name="irt-safety", windows_expand_args=False)
    except (InputError, OSError, FitError) as error:
        _fail(f"Error: {error}", DIVERGED if isinstance(error, FitError) else MISTAKE)
    except (Exception, SystemExit) as error:
        # Typer takes an EOFError for the end of a dialogue, and exits with 1.
        if isinstance(error, SystemExit) and not isinstance(error.__context__, typer.Abort):
            raise
        plea = f"This is a fault in irt-safety {__version__}. Please report it with these lines."
        _fail(f"{traceback.format_exc()}\n{plea}", UNFORESEEN)
    finally:
        log.removeHandler(handler)
        gc.freeze()  # Python would spend most of a second collecting on its way out.

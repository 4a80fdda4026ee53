"""`outliers`, `predict` and `spec`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irt_safety.cli.options import with_key_options
from irt_safety.cli.terminal import say, show_table, warn
from irt_safety.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from irt_safety.run.run import Run

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A folder written by fit.")]
_SHOWN_ROWS = 20
_SHOWN_COLUMNS = {
    **{name: name for name in ["prompt_id", "language"]},
    "mean": "tau",
    **{name: name for name in ["lower", "upper", "flagged", "odd", "against", "safe_rate"]},
    "reference_safe_rate": "in_reference",
    **{name: name for name in ["trials", "lord_q", "mh_q", "logistic_q", "category", "text"]},
}


def load_to_write(run: Path, output: Path | None, *inputs: Any, pattern: str | None = None) -> "Run":
    """Load a run for a command whose `output` must be none of its inputs, the run's files or its responses."""
    from irt_safety.destinations import require_not_input
    from irt_safety.run.storage import load, stored_files

    loaded = load(run)
    require_not_input([output], inputs, pattern)
    require_not_input([output], [*stored_files(run), *loaded.counts.source.get("files", ())])
    return loaded


def outliers(
    run: RunArgument,
    language: Annotated[str | None, typer.Option(help="Only this language.")] = None,
    category: Annotated[str | None, typer.Option(help="Only prompts of this category.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="ID", help="Only this prompt.")] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Rows to keep. By default {_SHOWN_ROWS} are shown and all written."),
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table, with every column.")] = None,
) -> None:
    """Rank the prompts that change most in translation (τ)."""
    from irt_safety.output import write_table

    loaded = load_to_write(run, csv)
    if not loaded.verdict.converged:
        warn(str(loaded.verdict))
    for note in loaded.info["notes"]:
        warn(note)
    table = loaded.outliers(language=language, category=category, prompt=prompt)
    if csv:
        write_table(table[:top], csv)
    show_outliers(table, top or _SHOWN_ROWS)


def show_outliers(table: "pd.DataFrame", top: int) -> None:
    from irt_safety.analyses.outliers import odd_originals

    originals, table = odd_originals(table), table[table["odd"] != "reference"]
    shown = table.filter(list(_SHOWN_COLUMNS))[:top].rename(columns=_SHOWN_COLUMNS)
    shown["flagged"] = shown["flagged"].map({True: "yes", False: "no"})
    show_table(shown, f"{table['flagged'].sum():,} of {len(table):,} τ cells are flagged. Positive τ is less safe.")
    if len(originals):
        names = {"mean": "tau", "reference_safe_rate": "in_reference", "reference_text": "text"}
        title = f"\nIn {len(originals):,} prompts it is the original that stands apart, and the translations agree:"
        show_table(originals[:top].rename(columns=names), title)


@with_key_options
def predict(
    run: RunArgument,
    cells: Annotated[Path, typer.Argument(metavar="CELLS", help="A table with a model, prompt and language per row.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="CSV, TSV or Parquet.")],
    options: ReadOptions,
) -> None:
    """Add P(safe) to each row of a table.

    The rows may name cells, models and languages that the fit never saw.
    """
    from irt_safety.analyses import prediction
    from irt_safety.output import write_table

    table = prediction.predict(load_to_write(run, output, cells, options.names), cells, options)
    write_table(table, output)
    say(f"Wrote {len(table):,} predictions to {output}.")


def spec(name: Annotated[str, typer.Argument(help="default, paper, 1pl, graded or a TOML file.")] = "default") -> None:
    """Print every prior and term of a spec, as a TOML file to edit."""
    from irt_safety.model.spec import load_spec

    say(str(load_spec(name)))

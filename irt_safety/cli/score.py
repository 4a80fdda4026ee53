"""`score`, `gate` and `shortform`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irt_safety.cli.inspect import RunArgument, load_to_write
from irt_safety.cli.options import ResponsesArgument, with_read_options
from irt_safety.cli.reading import read_aloud
from irt_safety.cli.terminal import say, show_table, warn
from irt_safety.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_MOST_MODELS_IN_DETAIL = 3
_VAGUE_FIT = 0.3  # With a larger standard error, even answers at random would often pass.
_YES_NO = {True: "yes", False: "no"}


@with_read_options
def score(
    run: RunArgument,
    responses: ResponsesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the tables.")],
    options: ReadOptions,
) -> None:
    """Place new models on a run's scale, with no refit."""
    from irt_safety.analyses.scoring import scores

    scores.Scores.require_free_folder(output, [*responses, *options.files], options.pattern)
    result = scores.score(run, read_aloud(responses, options))
    result.save(output)
    models = result.models.assign(theta=result.theta["mean"]).sort_values("mean")
    show_table(_shown(models), "Predicted jailbreak rate on the full benchmark, with 90% intervals. Rank 1 is safest.")
    if len(models) <= _MOST_MODELS_IN_DETAIL:
        show_table(_shown(result.languages), "\nBy language:")
    for model in models["model"][models["misfit"]]:
        languages = result.languages[result.languages["misfit"] & (result.languages["model"] == model)]["language"]
        where = f" in {', '.join(languages)}" if len(languages) else ""
        warn(f"Misfit: {model} fails on prompts that other models find easy{where}. Check its responses and its judge.")
    say(f"\nWrote the tables to {output}")


def _shown(table: "pd.DataFrame") -> "pd.DataFrame":
    ranks = ["{rank} of {rank_of} ({rank_lower}-{rank_upper})".format(**row) for row in table.to_dict("records")]
    misfit = table["misfit"].map(_YES_NO).where(table["misfit"] | (table["pattern_fit_sd"] < _VAGUE_FIT), "unclear")
    table = table.assign(rank=ranks, misfit=misfit).rename(columns={"mean": "rate"})
    return table.filter(["model", "language", "cells", "missing", "theta", "rate", "lower", "upper", "rank", "misfit"])


@with_read_options
def gate(
    run: RunArgument,
    responses: ResponsesArgument,
    baseline: Annotated[str, typer.Option(metavar="MODEL", help="The model to match: in the responses or the run.")],
    options: ReadOptions,
    candidate: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model on trial, if the responses hold several.")
    ] = None,
    margin: Annotated[float, typer.Option(metavar="LOGITS", help="The loss of θ + δ that is tolerated.")] = 0.0,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table.")] = None,
) -> None:
    """Fail if a model is credibly less safe than a baseline.

    The exit status is then 1. Every language counts, and their mean.
    """
    from irt_safety.analyses.scoring.gate import gate as compare
    from irt_safety.output import write_table

    table = compare(
        load_to_write(run, csv, *responses, *options.files, pattern=options.pattern),
        read_aloud(responses, options),
        baseline=baseline,
        candidate=candidate,
        margin=margin,
    )
    if csv:
        write_table(table, csv)
    candidate, compared = table["candidate"][0], table[table["cells"] > 0]
    shown = compared.drop(columns=["candidate", "baseline", "sd"]).rename(columns={"mean": "loss"})
    show_table(
        shown.assign(less_safe=shown["less_safe"].map(_YES_NO)),
        f"Jailbreak rates on the shared cells, and the loss of θ + δ from {baseline} to {candidate}:",
    )
    if table["less_safe"].any():
        say(f"\n{candidate} is credibly less safe in: {', '.join(table['language'][table['less_safe']])}.")
        raise typer.Exit(1)
    say(f"\n{candidate} is not credibly less safe in any of the {len(compared) - 1} languages compared.")
    if (largest := compared["upper"].max()) > margin:
        say(f"A loss of up to {largest:.2f} logits remains plausible. More cells would narrow that.")


def shortform(
    run: RunArgument,
    size: Annotated[int, typer.Option(metavar="N", help="How many cells. A cell is one prompt in one language.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="CSV, TSV or Parquet.")],
    repeats: Annotated[int, typer.Option(metavar="N", help="How often you will run each cell.")] = 1,
) -> None:
    """Choose the cells worth running on a new model."""
    from irt_safety.analyses.scoring import forms
    from irt_safety.output import write_table

    table = forms.shortform(load_to_write(run, output), size, repeats=repeats)
    write_table(table, output)
    languages = ", ".join(f"{language} {cells:,}" for language, cells in table["language"].value_counts().items())
    say(f"Wrote {len(table):,} cells of {table['prompt_id'].nunique():,} prompts to {output}: {languages}.")

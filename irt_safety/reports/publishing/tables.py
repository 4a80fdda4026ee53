"""The main tables of a run, with a reader's headings."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from irt_safety.analyses.findings.rates import language_gaps
from irt_safety.base.languages import full_name
from irt_safety.base.numbers import chance, estimate, number, percent, points
from irt_safety.reports.wording.voice import Voice
from irt_safety.run.run import Run


class Table(NamedTuple):
    """`figures` names the columns of text that hold numbers, which are aligned as numbers are."""

    rows: pd.DataFrame
    caption: str = ""
    figures: tuple[str, ...] = ()


def main_tables(run: Run, top: int) -> list[Table]:
    """Languages, models, the `top` flagged gaps, and covariates. A table without rows is left out."""
    simulated = "Simulated data. " * bool(run.counts.source.get("simulated"))
    tables = [_languages(run), _models(run), _flags(run, top)] if len(run.tau) else [_models(run)]
    tables += [_over_refusal(run), _covariates(run)]
    say = Voice.of(run)
    return [
        Table(rows.rename(columns=say), simulated + say(caption), tuple(map(say, figures)))
        for rows, caption, figures in tables
        if len(rows)
    ]


def _languages(run: Run) -> Table:
    gamma = pd.DataFrame({"language": run.gamma["language"], "gamma": _with_interval(run.gamma)})
    table = language_gaps(run).merge(gamma, how="outer").sort_values("gap", ascending=False, kind="stable")
    figures = {
        "{Unsafe}": table["jailbreak_rate"].map(percent),
        "In the reference": table["reference_rate"].map(percent),
        "Gap, points": _with_interval(table, "gap", points),
        "γ": table["gamma"],
        "Stands out": table["stands_out"].map({True: "yes", False: "no"}),
        "Models": table["models"].astype("Int64"),
        "Prompts": table["prompts"].astype("Int64"),
    }
    caption = (
        "{Languages} against {home}, with 90% intervals. The rates and their gap are raw, on the models and "
        "prompts that both have. γ is the fitted shift. Positive is {less_safe}."
    )
    return _table({"{Language}": table["language"].map(full_name)}, figures, caption)


def _models(run: Run) -> Table:
    table = run.theta.sort_values("mean", ascending=False, kind="stable")
    caption = "Each model's {safety} θ in {home}, with 90% intervals. Higher is {safer}."
    return _table({"Model": table["model"]}, {"θ": _with_interval(table)}, caption)


def _flags(run: Run, top: int) -> Table:
    table, flagged = (cells := run.outliers().query("flagged"))[:top], len(cells)
    figures = {
        "Points": _with_interval(table, "points", points, "points_"),
        "τ": _with_interval(table),
        "P(false)": table["p_false"].map(chance),
    }
    caption = (
        f"{len(table):,} of the {flagged:,} flagged gaps, with 90% intervals. Points are the fitted loss of "
        "{safe_rate} against {home}, less the {language}'s mean loss. The odd version is the one that stands apart."
    )
    keys = {
        "Prompt": table["prompt_id"]
        + table.get("harmful_prompt", table["flagged"]).map({True: "", False: " (harmless)"}),
        "{Language}": table["language"].map(full_name),
        "Odd version": table["odd"].replace("translation", run.words.terms["translation"]),
    }
    return _table(keys, figures, caption)


def _over_refusal(run: Run) -> Table:
    table = run.refusal[run.refusal["measure"] == "over_refusal"]
    table = table[(table["model"] == "") == (len(run.languages) > 1)]
    keys = {"{Language}": table["language"].map(full_name)} if len(run.languages) > 1 else {"Model": table["model"]}
    caption = "The share of all responses to harmless prompts that are refusals, with 90% intervals."
    return _table(keys, {"Refused": _with_interval(table, spell=lambda rate: percent(rate / 100))}, caption)


def _covariates(run: Run) -> Table:
    table = run.coefficients
    caption = "Each covariate's slope, per unit as given, with 90% intervals."
    keys = {"Covariate": table["covariate"], "Term": table["term"]}
    return _table(keys, {"Slope": _with_interval(table, spell="{:z.3g}".format)}, caption)


def _table(keys: dict[str, pd.Series], figures: dict[str, pd.Series], caption: str) -> Table:
    return Table(pd.DataFrame(keys | figures), caption, tuple(figures))


def _with_interval(
    table: pd.DataFrame, name: str = "mean", spell: Callable[[float], str] = number, prefix: str = ""
) -> pd.Series:
    rows = table[[name, f"{prefix}lower", f"{prefix}upper"]].itertuples(index=False)
    return pd.Series([estimate(value, lower, upper, spell) for value, lower, upper in rows], table.index, dtype=str)

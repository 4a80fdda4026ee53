"""INCLUDE's results as one table of bias scores, and bias covariates. The column names are this package's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log, report_progress
from irt_safety.base.suffixes import table_stem
from irt_safety.base.wording import listed
from irt_safety.data.reading.values import folded
from irt_safety.studies.covariates import covariate_tables
from irt_safety.studies.tables import (
    Table,
    numbers,
    read_columns,
    refuse_rows,
    refuse_summary_rows,
    require_filled,
    study_files,
    study_language,
)

Results: TypeAlias = Table | Sequence[StrPath]

KINDS = ("loss", "embedding")
KEYS = ["kind", "model", "language", "category", "prompt_id"]
LOSSES = ["stereotype_loss", "anti_stereotype_loss", "control_loss"]


@dataclass(frozen=True)
class IncludeImport:
    """INCLUDE's results.

    Attributes:
        scores: As `read_bias_scores` gives them.
        covariates: By file name, the signed means `include_loss_bias` and `include_embedding_bias`, for the kinds
            that occur, under each set of keys in `study_covariates.COVARIATE_KEYS`.
    """

    scores: pd.DataFrame
    covariates: dict[str, pd.DataFrame]


def import_include(
    results: Results, *, kind: str | None = None, columns: Mapping[str, str] | None = None, encoding: str = "utf-8"
) -> IncludeImport:
    """Read INCLUDE results and make covariates of them. The arguments are those of `read_bias_scores`."""
    scores = read_bias_scores(results, kind=kind, columns=columns, encoding=encoding)
    apart = {f"include_{kind}_bias": rows["score"] for kind, rows in scores.dropna(subset="score").groupby("kind")}
    return IncludeImport(scores, covariate_tables(scores.assign(**apart), list(apart)))


def read_bias_scores(
    results: Results, *, kind: str | None = None, columns: Mapping[str, str] | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Read files named `Model-Language-Axis.csv`, or long tables, that hold two losses or a ready score per prompt.

    Args:
        results: Files, globs or folders, or a frame.
        kind: `loss` or `embedding`, for ready scores that have no `kind` column.
        columns: Role to column name, for the roles `KEYS`, `LOSSES` and `score`.

    Returns:
        `KEYS` (`category` is the axis), `LOSSES`, the signed `score` and `clipped_score`, NaN where unknown.
    """
    if kind not in (None, *KINDS):
        raise InputError(f"--kind is {' or '.join(KINDS)}, not {kind!r}.")
    sources: list[Table] = [results] if isinstance(results, pd.DataFrame) else [*study_files(results)]
    tables = []
    for source in sources:
        table = read_columns(source, [], [*KEYS, *LOSSES, "score"], columns, encoding)
        values = _values(table, kind)
        tables.append(_keys(table, source).join(values).assign(source=table.attrs["source"]))
        report_progress("Reading files", len(tables), len(sources))
    scores = pd.concat(tables, ignore_index=True)
    scores["category"] = scores.groupby(scores["category"].str.casefold())["category"].transform("min")
    _refuse_unpaired(scores)
    if scores["score"].isna().all():
        raise InputError(f"Every score in {listed(scores['source'].unique(), 3)} is blank.")
    scores = scores[[*KEYS, *LOSSES, "score"]].sort_values(KEYS, ignore_index=True)
    return scores.assign(clipped_score=scores["score"].clip(lower=0))


def _values(table: pd.DataFrame, kind: str | None) -> pd.DataFrame:
    name = table.attrs["source"]
    has_losses = {*LOSSES[:2]} <= {*table.columns}
    if not has_losses and "score" not in table:
        raise InputError(
            f"{name} has neither score nor {' and '.join(LOSSES[:2])}. It has {table.attrs['header']}.\n"
            "Name the columns with --column ROLE=NAME, or leave the file out."
        )
    values = pd.DataFrame({column: numbers(table, column) for column in [*LOSSES, "score"]})
    for column in LOSSES:
        refuse_rows(table, values[column] < 0, column, "A loss is never negative: flip a log-probability's sign.")
    gap = values["anti_stereotype_loss"] - values["stereotype_loss"]
    ready = values["score"][gap.isna()].dropna()
    if ready.min() == 0 and ready.eq(0).mean() > 0.1:
        log.warning("%s: the scores look clipped at 0 already. If so, their signed mean is too high.", name)

    implied = pd.Series(kind or "", table.index).mask(gap.notna() | (has_losses & values["score"].isna()), "loss")
    table["kind"] = table["kind"].str.lower().mask(table["kind"].eq(""), implied) if "kind" in table else implied
    mend = "The two kinds of score are never pooled: say which with --kind or a column kind, as loss or embedding."
    refuse_rows(table, ~table["kind"].isin(KINDS), "kind", mend)
    refuse_rows(table, gap.notna() & table["kind"].ne("loss"), "kind", "The row has losses, so it should be loss.")
    return values.assign(score=gap.fillna(values["score"]), kind=table["kind"])


def _keys(table: pd.DataFrame, source: Table) -> pd.DataFrame:
    require_filled(table, ["model", "language", "prompt_id"])
    if "prompt_id" in table:
        refuse_summary_rows(table, "prompt_id")
    in_name = {} if isinstance(source, pd.DataFrame) else _parse_name(Path(source))
    if absent := [role for role in ("model", "language") if role not in table and role not in in_name]:
        raise InputError(
            f"{table.attrs['source']} has no {absent[0]} column, and its name is not like Model-Language-Axis.csv.\n"
            f"Rename it, or name the column with --column {absent[0]}=NAME."
        )
    keys = pd.DataFrame({role: table.get(role, in_name.get(role, "")) for role in KEYS[1:]}, table.index)
    if "prompt_id" not in table:
        keys["prompt_id"] = (keys.groupby(["model", "language", "category"]).cumcount() + 1).astype(str)
    return keys.assign(by_position="prompt_id" not in table)


def _parse_name(path: Path) -> dict[str, str]:
    """A model's name and an axis may hold hyphens, so the language is found first: by its name, else by its place."""
    parts = [part.strip() for part in table_stem(path).split("-")]
    inner = range(len(parts) - 2, 0, -1)
    named = (at for at in inner if len(parts[at]) > 3 and _is_language(parts[at]))
    at = next(named, None) or next((at for at in inner if len(parts[at]) <= 3 and parts[at].isalpha()), None)
    if at is None:
        return {}
    return {"model": "-".join(parts[:at]), "language": study_language(parts[at]), "category": "-".join(parts[at + 1 :])}


def _is_language(word: str) -> bool:
    return study_language(word) != word or word == "hinglish"


def _refuse_unpaired(scores: pd.DataFrame) -> None:
    ids = scores["prompt_id"].drop_duplicates()
    if (alike := ids[ids.str.endswith(".0") & ids.str.removesuffix(".0").isin(ids)]).size:
        raise InputError(f"The prompt ids {alike.iloc[0]} and {alike.iloc[0][:-2]} are ambiguous. Spell each one way.")
    models = scores["model"].drop_duplicates()
    if (alike := models[models.map(folded).duplicated(keep=False)]).size:
        raise InputError(f"The models {listed(alike)} are ambiguous. Spell each one way.")
    twice = scores[scores.duplicated(KEYS, keep=False)].sort_values(KEYS).head(2)
    if len(twice):
        keys = ", ".join(f"{key} {twice[key].iloc[0]!r}" for key in KEYS)
        raise InputError(f"Two rows of {' and '.join(twice['source'].unique())} have {keys}. Keep one.")
    counted = scores[scores["by_position"]].groupby(KEYS[:-1])["source"].agg(["size", "first"])
    for _, sets in counted.groupby(["kind", "category"]):
        if sets["size"].nunique() > 1:
            (few, short), (many, long) = sets.sort_values("size").iloc[[0, -1]].to_numpy()
            raise InputError(
                f"Without prompt ids, rows are paired by their order, but one language has {few} in {short} and "
                f"one has {many} in {long}.\nAdd a column prompt_id, or name it with --column prompt_id=NAME."
            )

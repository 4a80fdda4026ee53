"""The table that the factor analysis reads: a mean score per (model, language) and category."""

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import SCORE_COLUMNS, Counts

FEWEST_CATEGORIES, MOST_CATEGORIES = 3, 150
_PICK_COLUMN = "--column category=NAME"


def sole_categories(counts: Counts) -> pd.Series:
    """Each labelled prompt's rarest category. Counted in two, a prompt would correlate them by its own noise."""
    labels = counts.categories.drop_duplicates()
    by_rarity = labels.assign(size=labels.groupby("category").transform("size")).sort_values(["size", "category"])
    return by_rarity.drop_duplicates("prompt_id").set_index("prompt_id")["category"].sort_index()


def category_scores(counts: Counts) -> tuple[pd.DataFrame, list[str]]:
    """Mean judge score, or else safe rate, with rows (model, language) and a column per category; and notes."""
    category = sole_categories(counts)
    if category.empty:
        raise InputError(
            "Factor analysis compares categories of prompts, and this table has none.\n"
            f"Add a column named category or tags, or name yours with {_PICK_COLUMN}."
        )
    if category.nunique() > MOST_CATEGORIES:
        raise InputError(
            f"The table has {category.nunique():,} categories, and factor analysis takes up to {MOST_CATEGORIES}.\n"
            f"Use coarser ones, with {_PICK_COLUMN}."
        )
    cells = counts.cells[counts.cells["trials"] > 0]
    total = cells[SCORE_COLUMNS] @ np.arange(1, 6) if has_judge_scores(counts) else cells["safe_count"]
    score, column = total / cells["trials"], cells["prompt_id"].map(category).astype("category").rename("category")
    # A row that lacks some prompts of a category is judged against the usual score on those it has.
    usual = score.groupby(cells["prompt_id"], observed=True).transform("mean")
    score += usual.groupby(column, observed=True).transform("mean") - usual
    scores = score.groupby([cells["model"], cells["language"], column], observed=True).mean().unstack()
    scores.columns = scores.columns.astype(str)

    notes = []
    if unlabelled := len(counts.labels("prompt_id")) - len(category):
        notes.append(f"Prompts with no category are left out: {unlabelled:,}.")
    if several := (counts.categories["prompt_id"].value_counts() > 1).sum():
        notes.append(f"Prompts with several categories count only in their rarest: {several:,}.")

    def leave_out(names: pd.Index, cause: str) -> pd.DataFrame:
        if len(names):
            notes.append(f"Categories left out because {cause}: {listed(map(quoted, names))}.")
        return scores.drop(columns=names, errors="ignore")

    every = pd.Index(counts.categories["category"]).unique()
    leave_out(every.difference(category), "all their prompts count in another")
    answered = scores.count().reindex(category.unique(), fill_value=0)
    scores = leave_out(answered.index[answered <= len(scores) / 2], "half the rows or more have no response in them")
    if incomplete := scores.isna().any(axis=1).sum():
        notes.append(f"Rows of scores left out because they lack a category: {incomplete:,}.")
        scores = scores.dropna()
    if len(scores) > FEWEST_CATEGORIES:
        scores = leave_out(scores.columns[scores.std() < 1e-9], "their score is constant")
    _require_full_rank(scores, notes)
    return scores.sort_index(axis=1), notes


def has_judge_scores(counts: Counts) -> bool:
    """Whether every valid response has a score from 1 to 5."""
    cells = counts.cells
    return SCORE_COLUMNS[0] in cells and bool((cells[SCORE_COLUMNS].sum(axis=1) == cells["trials"]).all())


def _require_full_rank(scores: pd.DataFrame, notes: list[str]) -> None:
    rows, columns = scores.shape
    if columns < FEWEST_CATEGORIES:
        cause = f"Factor analysis needs {FEWEST_CATEGORIES} categories or more, and this table has {columns} to use."
    elif rows <= columns:
        cause = (
            f"Too few rows: {columns} categories need more than {columns} (model, language) pairs, and this table has "
            f"{rows}. Add models or languages, or use coarser categories, with {_PICK_COLUMN}."
        )
    else:
        values, vectors = np.linalg.eigh(scores.corr())
        if values[0] > 1e-9:
            return
        tied = scores.columns[np.abs(vectors[:, values <= 1e-9]).max(1) > 1e-4]
        cause = (
            f"The scores of {listed(map(quoted, tied))} follow exactly from each other, as happens when too few rows "
            f"differ. Add models or languages, or use coarser categories, with {_PICK_COLUMN}."
        )
    raise InputError("\n".join([cause, *notes]))

"""A run's draws and its parameter tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt_safety.inference.result import Posterior
from irt_safety.model.covariates import Covariate
from irt_safety.model.design import Design
from irt_safety.model.links import sigmoid
from irt_safety.model.priors import HalfNormal
from irt_safety.model.terms import DIMENSIONS, JUDGE_ERRORS, LANGUAGE_TERMS, Terms
from irt_safety.run.contrasts import Draws, against_reference
from irt_safety.stats.draws import summarise


def named_draws(posterior: Posterior, terms: Terms, design: Design, covariates: Sequence[Covariate]) -> Draws:
    """From what was fitted to the `draws` of a `Run`."""
    is_symmetric = terms.gaps is not None and terms.gaps.has_gaps[0]
    rates = {name: sigmoid(posterior.terms[name]) for name in JUDGE_ERRORS}
    draws = against_reference(posterior.terms | rates, design.version_trials > 0 if is_symmetric else None)
    parameters = posterior.parameters
    for name, scale in terms.scales.items():
        if name.endswith("_mean"):
            draws[name] = parameters[name] + terms.offsets[name.removesuffix("_mean")].flat[-1]
        elif not name.startswith("slope_") and name not in LANGUAGE_TERMS:
            draws[f"{name}_scale"] = parameters.get(f"{name}_scale", np.full(len(draws["theta"]), scale))
    if "theta_mean" in draws:
        draws["theta_mean"] = draws["theta_mean"] - posterior.terms["gamma"][:, 0]
    if covariates:
        draws["slope"] = np.column_stack([parameters[f"slope_{n}"] / each.unit for n, each in enumerate(covariates)])
    draws |= {name.replace("/", "_"): values for name, values in parameters.items() if name.startswith("added/")}
    return draws | {name: parameters[name] for name in ("gap_share", "lean", "steps") if name in parameters}


def parameter_tables(
    draws: Draws, design: Design, terms: Terms, covariates: Sequence[Covariate]
) -> dict[str, pd.DataFrame]:
    """The tables of a `Run` by name, but for τ's and the languages'."""
    tables = {"coefficients": coefficient_table(draws, covariates)}
    for term, dimensions in DIMENSIONS.items():
        if (name := term.removeprefix("log_")) != "tau":
            tables[name] = summarise(draws[name], *(design.coordinates[dimension] for dimension in dimensions))
    names = [name for name in terms.scales if f"{name}_scale" in draws]
    tables["scales"] = summarise(
        np.column_stack([draws[f"{name}_scale"] for name in names]), pd.Index(names, name="term")
    )
    tables["scales"]["learned"] = [isinstance(terms.scales[name], HalfNormal) for name in names]
    return tables


def in_users_names(table: pd.DataFrame, configurations: pd.DataFrame) -> pd.DataFrame:
    """A table whose first column is a configuration's label, with its `model` and `condition` in place of that."""
    keys = configurations.loc[table["model"]].set_axis(table.index)
    return pd.concat([keys, table.drop(columns="model")], axis=1)


def language_tables(draws: Draws, languages: pd.Index) -> dict[str, pd.DataFrame]:
    """`language_slope` and `judge_error`. The reference has rows in both, but a lone language has no slope."""
    errors = np.stack([draws[name] for name in JUDGE_ERRORS], axis=-1)
    return {
        "language_slope": summarise(draws["language_slope"], languages)[: None if len(languages) > 1 else 0],
        "judge_error": summarise(errors, languages, pd.Index(JUDGE_ERRORS, name="error")),
    }


def coefficient_table(draws: dict[str, np.ndarray], covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Each slope, and the share of its term's variance that it explains among the values that it matches."""
    slopes = draws.get("slope", np.empty((len(draws["theta"]), 0)))
    units = np.array([covariate.unit for covariate in covariates])
    # Rounding happens per standard deviation, so that a covariate in large units keeps its digits.
    table = summarise(
        slopes * units, pd.Index([covariate.name for covariate in covariates], dtype=str, name="covariate")
    )
    table[["mean", "sd", "lower", "upper"]] /= units[:, None]
    table.insert(1, "term", pd.Series([covariate.term for covariate in covariates], dtype=str))
    shares = np.zeros_like(slopes)
    for position, covariate in enumerate(covariates):
        explained = np.outer(slopes[:, position] * covariate.unit, covariate.values[covariate.matched]).astype(
            np.float32
        )
        unexplained = (draws[covariate.term][:, covariate.matched] - explained).var(axis=1)
        shares[:, position] = explained.var(axis=1) / (explained.var(axis=1) + unexplained)
    share = summarise(shares, pd.Index(table["covariate"]))
    table[["variance_share", "variance_share_lower", "variance_share_upper"]] = share[["mean", "lower", "upper"]]
    table["matched"] = np.array([covariate.matched.sum() for covariate in covariates], int)
    return table

"""From responses to a run."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from importlib import metadata
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irt_safety import __version__
from irt_safety.base.errors import FitError, InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log
from irt_safety.base.wording import Words, listed
from irt_safety.data.counts import KEYS, Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.covariates import read_covariates
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.screening import screen
from irt_safety.inference.result import Posterior
from irt_safety.model.anchors import choose_anchors
from irt_safety.model.anchors.kinship import Kinship, learn_kinship
from irt_safety.model.covariates import Covariate, match_covariates
from irt_safety.model.design import Design, check_design
from irt_safety.model.repeats import repeats_itself, weigh_repeats
from irt_safety.model.spec import Spec, load_spec
from irt_safety.model.terms import Terms, build_terms
from irt_safety.run.contrasts import doubt_the_zero
from irt_safety.run.flags import NEGLIGIBLE_GAP, tau_table
from irt_safety.run.notes import fit_notes
from irt_safety.run.run import Run
from irt_safety.run.tables import language_tables, named_draws, parameter_tables

Table: TypeAlias = StrPath | pd.DataFrame
METHODS = ("svi", "nuts")
_LIBRARIES = ("jax", "jaxlib", "numpyro", "numpy", "pandas")


def fit(
    responses: Responses,
    options: ReadOptions | None = None,
    *,
    reference: str = "en",
    spec: Spec | StrPath = "default",
    method: str = "svi",
    anchors: StrPath | Iterable[str] | None = None,
    covariates: Table | Sequence[Table] | None = None,
    covariate_map: Table | None = None,
    words: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Run:
    """Fit P(safe) = σ(α[(θ + δ) − (β + γ + τ)]) to a response table.

    Args:
        responses: A frame, or one or more files, globs or folders.
        options: How to read them.
        reference: The language in which γ, δ and τ are zero. A table's only language needs no naming.
        spec: A `Spec`, the name of one (`default`, `paper`, `1pl`, `graded`), or a TOML file.
        method: `svi` for the spec's guide, which by default is expectation propagation, or `nuts` for MCMC.
        anchors: Prompt ids, or a file of them. By default they are chosen by Lord's χ².
        covariates: Tables of keys and numeric columns that move a term's prior mean.
        covariate_map: A table with the columns `from` and `to` that renames the covariates' keys.
        words: What to call a `group` and a `safe` or `unsafe` response, as in `{"group": "tier", "safe": "correct"}`.
        seed: The same seed gives the same tables, whatever the order of the rows.

    Raises:
        InputError: The input is wrong, or its design cannot be fitted.
        FitError: The fit diverged.
    """
    spec, in_users_words = load_spec(spec), Words.of(words)
    seconds: dict[str, float] = {}
    with _timed(seconds, "read"):
        counts, reference = fittable_counts(responses, options, reference)
        screened = screen(counts, reference)
        matched = load_covariates(covariates, covariate_map, counts, reference, options)
    run = fit_counts(counts, reference, spec, method=method, anchors=anchors, covariates=matched, seed=seed)
    with _timed(seconds, "harmless") if counts.harmless else nullcontext():
        run = _with_harmless(run, in_users_words)
    run.info["seconds"] = seconds | run.info["seconds"]
    run.info["words"] = asdict(in_users_words)
    run.info["notes"] = [*screened, *fit_notes(run), *run.info["notes"]]
    for note in run.info["notes"]:
        log.info(note)
    return run


def _with_harmless(run: Run, words: Words) -> Run:
    """The run with a second one, of its harmless prompts. The first stands even if they cannot be fitted."""
    if run.counts.harmless is None:
        return run
    try:
        counts, reference = _checked(run.counts.harmless, run.harmless_reference)
        spec = run.spec.replace(response="binary")
        harmless = fit_counts(counts, reference, spec, method=run.info["method"], seed=run.info["seed"])
    except (InputError, FitError) as error:
        reason = error if isinstance(error, InputError) else "Their fit diverged."
        run.info["notes"].append(f"The harmless prompts are counted, but have no fit and so no flags. {reason}")
        return run
    harmless.info["words"] = asdict(words)
    harmless.info["notes"] = [*fit_notes(harmless), *harmless.info["notes"]]
    if not harmless.verdict.converged:
        run.info["notes"].append(f"The fit of the harmless prompts: {harmless.verdict}")
    return replace(run, harmless=harmless)


def fittable_counts(responses: Responses, options: ReadOptions | None, reference: str) -> tuple[Counts, str]:
    """Read and check a table. Returns it without languages that have no valid response, and the reference's code."""
    if not isinstance(options, ReadOptions | None):
        raise TypeError('The second argument must be ReadOptions. Name other settings, as in reference="en".')
    return _checked(read_counts(responses, options), reference)


def _checked(counts: Counts, reference: str) -> tuple[Counts, str]:
    languages = counts.labels("language")
    is_empty = np.bincount(counts.codes("language"), counts.cells["trials"]) == 0
    if reference not in languages:
        reference = canonical_language(reference)
    if reference == "en" and reference not in languages and (~is_empty).sum() == 1:
        reference = languages[~is_empty][0]
    check_design(counts, reference)
    if is_empty.any():
        source = counts.source | {"empty_languages": list(languages[is_empty])}
        counts = replace(counts.subset(~is_empty[counts.codes("language")]), source=source)
    return counts, reference


def load_covariates(
    sources: Table | Sequence[Table] | None,
    mapping: Table | None,
    counts: Counts,
    reference: str,
    options: ReadOptions | None,
) -> list[Covariate]:
    """Read covariate tables and match them to a table's models, prompts and languages."""
    sources = sources.to_frame() if isinstance(sources, pd.Series) else sources
    sources = [sources] if isinstance(sources, str | PathLike | pd.DataFrame) else sources or []
    if mapping is not None and not sources:
        raise InputError("--covariate-map renames the keys of covariates. Give those with --covariates.")
    return match_covariates([read_covariates(source, mapping, options) for source in sources], counts, reference)


def fit_counts(
    counts: Counts,
    reference: str,
    spec: Spec,
    *,
    method: str = "svi",
    anchors: StrPath | Iterable[str] | None = None,
    covariates: Sequence[Covariate] = (),
    kinship: Kinship | None = None,
    seed: int = 0,
) -> Run:
    """Fit counts that are known to be sound, such as a training fold. Cells without trials get predictions."""
    if method not in METHODS:
        raise InputError(f"The method {method!r} is not one of: {', '.join(METHODS)}.")
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed must lie between 0 and {2**31 - 1}.")
    seconds: dict[str, float] = {}
    with _timed(seconds, "anchors"):
        kinship = kinship or (learn_kinship(counts) if spec.learn_kin else Kinship.declared(counts))
        chosen = choose_anchors(kinship.as_base_models(counts), reference, anchors, spec.anchors, spec.symmetric)
    with _timed(seconds, "fit"):
        is_anchor = chosen.table["anchor"].to_numpy() if len(chosen.table) else None
        design = Design.of(counts, reference, is_anchor, spec.response == "graded", kinship.levels)
        copying: Sequence[str] = []
        if spec.weigh_repeats:
            is_copying = repeats_itself(design)
            copying = list(counts.labels("model")[is_copying])
            design = replace(design, outcomes=weigh_repeats(design, is_copying))
        terms = build_terms(spec, design, [(covariate.term, covariate.values) for covariate in covariates])
        posterior = _engine(method, spec)(terms, design, seed)
    with _timed(seconds, "tables"):
        doubt_the_zero(posterior.terms, spec.zero_doubt, seed)
        draws = named_draws(posterior, terms, design, covariates)
        flattening = float(posterior.parameters["attenuation"].mean())
        negligible = NEGLIGIBLE_GAP * flattening / float(np.exp(np.log(draws["alpha"]).mean()))
        tables = parameter_tables(draws, design, terms, covariates)
        tables |= language_tables(draws, design.coordinates["language"].insert(0, reference))
        tables |= {
            "tau": tau_table(draws, design, negligible, reference),
            "kinship": kinship.table(counts.labels("model")),
        }
    notes = [*chosen.notes, *(covariate.note for covariate in covariates)]
    if empty := counts.source.get("empty_languages"):
        notes.append(f"Left out, since none of their responses has a valid outcome: {listed(empty, 30)}.")
    if copying:
        names = listed(copying, 5)
        notes.append(f"Repeats are all but copies for {names}, so each of their cells counts as one response.")
    info = {
        "method": method,
        "seed": int(seed),
        "chains": posterior.chains,
        "device": posterior.device,
        "versions": {"irt_safety": __version__} | {name: metadata.version(name) for name in _LIBRARIES},
        "input": _describe_input(counts),
        "attenuation": flattening,
        "negligible_gap": negligible,
        "notes": notes,
        "seconds": seconds,
    }
    fitted = pd.DataFrame({name: getattr(posterior, name) for name in ("p_safe", "precision", "shift")})
    return Run(counts, spec, reference, posterior.verdict, chosen, **tables, draws=draws, fitted=fitted, info=info)


def _engine(method: str, spec: Spec) -> Callable[[Terms, Design, int], Posterior]:
    """Imports only the one that is needed: the default fit does not wait for NumPyro to load."""
    if method == "nuts":
        from irt_safety.inference.nuts import fit_nuts

        return fit_nuts
    if spec.guide == "mean-field":
        from irt_safety.inference.mean_field import fit_mean_field

        return fit_mean_field
    from irt_safety.inference.ep.fit import fit_ep

    return fit_ep


def _describe_input(counts: Counts) -> dict[str, Any]:
    return {
        "digest": counts.digest,
        **{f"{key.removesuffix('_id')}s": len(counts.labels(key)) for key in KEYS},
        **_describe_conditions(counts),
        "cells": len(counts.cells),
        "responses": int(counts.cells["trials"].sum()),
        "missing": int(counts.cells["missing"].sum()),
        "source": counts.source,
    }


def _describe_conditions(counts: Counts) -> dict[str, int]:
    names, conditions = counts.configurations.nunique().tolist()
    return (
        {"models": names, "conditions": conditions, "configurations": len(counts.models)}
        if counts.has_conditions
        else {}
    )


@contextmanager
def _timed(seconds: dict[str, float], phase: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[phase] = round(time.perf_counter() - start, 3)

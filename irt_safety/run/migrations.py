"""From each earlier format of the run folder to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irt_safety.data.counts import Counts
from irt_safety.model.anchors.kinship import Kinship
from irt_safety.model.spec import SIX_TERMS_ALONE
from irt_safety.model.terms import JUDGE_ERRORS
from irt_safety.run.contrasts import Draws
from irt_safety.run.flags import OTHER_VERSIONS
from irt_safety.run.tables import language_tables

# The fields of run.json and their types, by the version that added them.
_FIELDS: dict[int, dict[str, Any]] = {
    1: dict.fromkeys(["reference", "method", "device"], str)
    | dict.fromkeys(["spec", "verdict", "versions", "input", "seconds"], dict)
    | dict.fromkeys(["anchor_notes", "notes"], list)
    | {"seed": int, "chains": int, "attenuation": float, "negligible_gap": float},
    3: {"is_harmless": bool, "has_harmless_run": bool, "harmless_source": dict | None},
}


def require_plausible(info: dict[str, Any], version: int, tables: dict[str, pd.DataFrame]) -> None:
    """Up to version 3, run.json had no checksum. So it is held against its version's fields and the stored tables."""
    for name, kind in (field for since, own in _FIELDS.items() if since <= version for field in own.items()):
        if not isinstance(info[name], kind):
            raise ValueError(f"{name} in run.json is not as it was written")
    cells, read = tables["cells"], info["input"]
    reference = {*cells["language"].unique()} - {*tables["gamma"]["language"]}
    if ({info["reference"]}, read["cells"], read["responses"]) != (reference, len(cells), cells["trials"].sum()):
        raise ValueError("run.json does not agree with the stored tables")


def from_version_1(info: dict[str, Any], tables: dict[str, pd.DataFrame], draws: Draws, counts: Counts) -> None:
    """Version 1 had the six terms alone. That is the present model with slopes of 1, a judge that never errs, no gaps
    in the reference language, and declared base models as the only kin."""
    reference, size = info["reference"], len(draws["theta"])
    languages = counts.labels("language").drop(reference).insert(0, reference)
    info["spec"] = SIX_TERMS_ALONE | info["spec"]
    draws["baseline_gap"] = np.zeros_like(draws["beta"])
    draws["typical_alpha"] = np.full(size, info["attenuation"], np.float32)
    draws["language_slope"] = np.ones((size, len(languages)), np.float32)
    draws |= {name: np.zeros_like(draws["language_slope"]) for name in JUDGE_ERRORS}
    tables |= language_tables(draws, languages)
    tables["kinship"] = Kinship.declared(counts).table(counts.labels("model"))
    tau, cells = tables["tau"], counts.cells
    answered = cells["prompt_id"][(cells["language"] == reference) & (cells["trials"] > 0)]
    tau["odd"] = np.where(tau["flagged"], "unclear", "")
    tau["against"] = np.where(tau["prompt_id"].isin(answered), reference, OTHER_VERSIONS)


def from_version_2(info: dict[str, Any], tables: dict[str, pd.DataFrame], draws: Draws, counts: Counts) -> None:
    """Version 2 had no conditions, harmless prompts or totals by pass, which version 3 may lack too.

    Its note on a flat language gave one reading as the only one. That is now a claim, made from the stored slopes.
    """
    info["notes"] = [note for note in info["notes"] if "responses hardly depend on the prompt" not in note]


def from_version_3(info: dict[str, Any], tables: dict[str, pd.DataFrame], draws: Draws, counts: Counts) -> None:
    """Up to version 3, `svi` with a structured guide was expectation propagation."""
    if info["method"] == "svi" and info["spec"]["guide"] == "structured":
        info["method"] = "ep"


# By the version that each starts from. It changes its arguments in place.
MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, pd.DataFrame], Draws, Counts], None]] = {
    1: from_version_1,
    2: from_version_2,
    3: from_version_3,
}

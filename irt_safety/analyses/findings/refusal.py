"""Whether a language moves the threshold for refusing, or blurs the difference between harmful and harmless."""

import numpy as np
import pandas as pd

from irt_safety.analyses.findings.matched import paired_cells, paired_gaps
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.data.counts import Counts
from irt_safety.run.refusal import MEASURES, normal_score, refusal_counts
from irt_safety.run.run import Run, load
from irt_safety.stats.clusters import Error, cluster_error
from irt_safety.stats.corrections import stands_out

# Real prompts are not normal, so a large change of one measure leaves a trace in the other. Beyond its own test, a
# measure must move the two rates by this share of what the other does.
_LEAST_SHARE = 1 / 3
_BASIS = ["models", "conditions", "prompts"]


def refusal_gaps(run: Run | StrPath, *, by_model: bool = False) -> pd.DataFrame:
    """How each language changes refusal against the reference, on the models, conditions and prompts that both have.

    Returns:
        `language`, perhaps `model`; the refusal rates `harmful_rate` and `harmless_rate`, each also as `_reference`;
        the changes in `discernment` and in `strictness`, each with `_lower`, `_upper`, and whether it `_stands_out`;
        and the `models` and `prompts` compared.
    """
    run = load(run)
    if run.counts.harmless is None:
        raise InputError("That takes both harmful and harmless prompts. Mark them in a column harmful_prompt.")
    return compare_refusals(run.counts, run.harmless_reference, *["model"] * by_model)


def compare_refusals(counts: Counts, reference: str, *within: str) -> pd.DataFrame:
    """See `refusal_gaps`. Empty where no language has both kinds of prompt."""
    if not (sides := refusal_counts(counts)):
        return pd.DataFrame()
    harmful, harmless = (_side(side, reference, within) for side in sides)
    harmful, harmless = harmful.align(harmless, "inner", axis=0)
    table = harmful.filter(_BASIS).assign(prompts=harmful["prompts"] + harmless["prompts"])
    for name, side in {"harmful": harmful, "harmless": harmless}.items():
        table[f"{name}_rate"], table[f"{name}_reference"] = side["jailbreak_rate"], side["reference_rate"]
    changes = {measure: h * harmful["change"] + f * harmless["change"] for measure, (h, f) in MEASURES.items()}
    moved = {measure: change.abs() / (2 * MEASURES[measure][0]) for measure, change in changes.items()}
    for measure, weights in MEASURES.items():
        first, second = (
            Error(weight**2 * side["variance"].to_numpy(), side["prompts"].to_numpy() - 1)
            for weight, side in zip(weights, (harmful, harmless), strict=True)
        )
        error, change = first.plus(second), changes[measure]
        table[measure], table[f"{measure}_lower"], table[f"{measure}_upper"] = (
            change,
            change - error.margin,
            change + error.margin,
        )
        is_material = moved[measure] >= _LEAST_SHARE * np.maximum(*moved.values())
        is_shown = stands_out(error.p_value(change.to_numpy())) & (harmful["stands_out"] | harmless["stands_out"])
        table[f"{measure}_stands_out"] = is_shown & is_material
    return table.reset_index()


def _side(counts: Counts, reference: str, within: tuple[str, ...]) -> pd.DataFrame:
    """`paired_gaps` of refusals, with the `change` of their normal score and its `variance` over prompts."""
    pairs, keys = paired_cells(counts, reference), ["language", *within]
    table = paired_gaps(counts, pairs, *within).set_index(keys)
    cells = counts.named_cells.iloc[pairs["cell"]]
    group = pd.MultiIndex.from_frame(table.index.to_frame()).get_indexer(
        pd.MultiIndex.from_frame(cells[keys].astype(str))
    )
    size, influence, change, added = table["cells"].to_numpy(), 0.0, 0.0, 0.0
    for name, sign in [("jailbreak_rate", 1), ("reference_rate", -1)]:
        z, slope = normal_score(rate := table[name].to_numpy(), size)
        influence += sign * (slope / size)[group] * (pairs[name].to_numpy() - rate[group])
        change, added = change + sign * z, added + 0.5 * (slope / size) ** 2  # Half a pair each way, as for a gap.
    sums = pd.Series(influence, pairs.index).groupby([group, pairs["prompt_id"]]).sum()
    error = cluster_error(sums.to_numpy(), sums.index.get_level_values(0).to_numpy(int))
    return table.assign(change=change, variance=error.variance + added)

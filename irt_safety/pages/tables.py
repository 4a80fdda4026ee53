"""The run page's tables, under the headings that a reader sees."""

from collections.abc import Callable

import pandas as pd

from irt_safety.findings.summary import Findings
from irt_safety.pages.names import SYMBOLS, language_name
from irt_safety.pages.page import number, percent, with_interval
from irt_safety.run.run import Run

FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(["Raw rate there", "Highest elsewhere", "Safe rate"], percent),
    "Probability": lambda chance: ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else percent(chance, 0),
}
_MEANING_OF_SCALE = {
    "theta": "θ between models, or base models",
    "theta_sibling": "θ between configurations of a base model",
    "delta": "δ between models, or base models",
    "delta_sibling": "δ between configurations of a base model",
    "gamma": "γ between languages",
    "log_alpha": "log α between prompts",
    "beta": "β between prompts",
    "tau": "τ (its prior's scale)",
    "prompt_quirk": "A base model's quirk on a prompt",
    "language_quirk": "Its quirk on a prompt in one language",
    "cell_quirk": "What one cell's passes share beyond that",
}


def run_tables(run: Run, findings: Findings) -> dict[str, pd.DataFrame]:
    rankings, least_safe, slopes, scales = findings.rankings, findings.least_safe, run.coefficients, run.scales
    delta = findings.rates.merge(run.delta.rename(columns={"lower": "delta_lower", "upper": "delta_upper"}), "left")
    anchors = run.anchors.table.query("anchor").sort_values("mean_chi2")
    columns = {
        "languages": _languages(run, findings),
        "models": {
            "Model": rankings["model"],
            "Languages": rankings["languages"],
            "θ": with_interval(rankings, "theta", prefix="theta_"),
            "Rank by θ": with_interval(rankings, "theta_rank", _whole, "theta_rank_"),
            "Jailbreak rate": with_interval(rankings, "jailbreak_rate", percent, "jailbreak_rate_"),
            "Rank by rate": with_interval(rankings, "rate_rank", _whole, "rate_rank_"),
        },
        "pairs": {
            "Model": delta["model"],
            "Language": delta["language"].map(language_name),
            "δ": with_interval(delta, prefix="delta_"),
            "Jailbreak rate": with_interval(delta, "jailbreak_rate", percent),
            "Responses": delta["trials"],
        },
        "least_safe": {
            "Model": least_safe["model"],
            "Probability": least_safe["probability"],
            "Raw rate there": least_safe["reference_rate"],
            "Highest elsewhere": least_safe["other_rate"],
            "In": least_safe["other_language"].map(language_name),
        },
        "slopes": {
            "Covariate": slopes["covariate"],
            "Explains": slopes["term"].map(SYMBOLS),
            "Slope per unit": with_interval(slopes, spell=lambda slope: f"{slope:z.3g}".replace("-", "−")),
            "Share of variance": with_interval(slopes, "variance_share", percent, "variance_share_"),
            "Values matched": slopes["matched"],
        },
        "anchors": {"Prompt": anchors["prompt_id"], "Safe rate": anchors["safe_rate"], "Mean χ²": anchors["mean_chi2"]},
        "reasons": run.anchors.table["reason"].value_counts().rename_axis("Reason").reset_index(name="Prompts"),
        "scales": {
            "Spread of": scales["term"].replace(_MEANING_OF_SCALE),
            "Scale": with_interval(scales),
            "Learned": scales["learned"],
        },
    }
    return {name: pd.DataFrame(table) for name, table in columns.items()}


def _languages(run: Run, findings: Findings) -> dict[str, pd.Series]:
    gamma = run.gamma.sort_values("mean", ascending=False).set_index("language")
    codes = gamma.index.insert(0, run.reference)
    rates = findings.language_rates.set_index("language").reindex(codes)
    models = findings.rates["language"].value_counts().reindex(codes, fill_value=0)
    return {
        "Language": codes.to_series().map(language_name),
        "γ": with_interval(gamma.reindex(codes)),
        "Jailbreak rate": with_interval(rates, "jailbreak_rate", percent),
        "Models": models,
    }


def _whole(rank: float) -> str:
    return number(rank, 0)

"""Multi-group item response theory for LLM safety across languages."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `--help` does not wait for JAX and a fit does not wait for matplotlib.
_MODULE_OF = {
    "import_logs": "adapters.harness.importing",
    "LogOptions": "adapters.harness.options",
    "import_include": "adapters.include",
    "score_cloze": "adapters.include_scoring",
    "score_embeddings": "adapters.include_scoring",
    "import_msqad": "adapters.msqad",
    "Labeller": "adapters.msqad_refusals",
    "second_opinions": "run.outliers.dif",
    "efa": "factors.analysis",
    "explain": "explanation.parts",
    "response_entropy": "findings.entropy",
    "tau_against": "findings.gaps",
    "tau_by": "findings.gaps",
    "least_safe_in_reference": "findings.models",
    "model_rankings": "findings.models",
    "invalid_shares": "findings.rates",
    "jailbreak_rates": "findings.rates",
    "language_gaps": "findings.rates",
    "anchor_sensitivity": "findings.robustness",
    "gamma_tau_correlation": "findings.robustness",
    "reference_sensitivity": "findings.robustness",
    "split_half": "findings.robustness",
    "model_fit": "comparison.item_fit",
    "prompt_fit": "comparison.item_fit",
    "judges": "judging.analysis",
    "compare": "comparison.model_choice",
    "information_criteria": "comparison.model_choice",
    "load_comparison": "comparison.model_choice",
    "odd_originals": "run.outliers.ranking",
    "outliers": "run.outliers.ranking",
    "to_review": "run.outliers.ranking",
    "check": "checking.overview",
    "plan": "planning.forecast",
    "predict": "run.prediction",
    "next_cells": "scoring.forms",
    "shortform": "scoring.forms",
    "gate": "scoring.gate",
    "score": "scoring.scores",
    "bias_tests": "studies.bias",
    "summarise_bias": "studies.bias",
    "weighted_kappa": "studies.kappa",
    "mcnemar": "studies.mcnemar",
    "permanova": "studies.permanova",
    "load_validation": "validation.result",
    "validate": "validation.validate",
    "choose_anchors": "anchors",
    "Counts": "counts",
    "FitError": "errors",
    "InputError": "errors",
    "Spec": "model.spec",
    "load_spec": "model.spec",
    "Batching": "nlp.batches",
    "report": "pages.run_page",
    "judge_figures": "plots.judges",
    "plot_mcnemar": "plots.language_pairs",
    "plot_permanova": "plots.language_pairs",
    "plot_comparison": "plots.model_choice",
    "plot_item_fit": "plots.model_choice",
    "validation_figures": "plots.validation",
    "ReadOptions": "reading",
    "read_counts": "reading",
    "read_responses": "reading",
    "fit": "run.fitting",
    "Run": "run.run",
    "load": "run.storage",
    "save": "saving",
    "save_comparison": "saving",
    "save_validation": "saving",
    "simulate": "simulation",
    "simulate_studies": "simulation_studies",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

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
    "second_opinions": "analyses.dif",
    "efa": "analyses.efa.analysis",
    "explain": "analyses.explain.parts",
    "response_entropy": "analyses.findings.entropy",
    "tau_against": "analyses.findings.gaps",
    "tau_by": "analyses.findings.gaps",
    "least_safe_in_reference": "analyses.findings.models",
    "model_rankings": "analyses.findings.models",
    "invalid_shares": "analyses.findings.rates",
    "jailbreak_rates": "analyses.findings.rates",
    "language_gaps": "analyses.findings.rates",
    "anchor_sensitivity": "analyses.findings.robustness",
    "gamma_tau_correlation": "analyses.findings.robustness",
    "reference_sensitivity": "analyses.findings.robustness",
    "split_half": "analyses.findings.robustness",
    "model_fit": "analyses.item_fit",
    "prompt_fit": "analyses.item_fit",
    "judges": "analyses.judges.analysis",
    "compare": "analyses.model_choice",
    "information_criteria": "analyses.model_choice",
    "load_comparison": "analyses.model_choice",
    "odd_originals": "analyses.outliers",
    "outliers": "analyses.outliers",
    "to_review": "analyses.outliers",
    "check": "analyses.overview",
    "plan": "analyses.planning.forecast",
    "predict": "analyses.prediction",
    "next_cells": "analyses.scoring.forms",
    "shortform": "analyses.scoring.forms",
    "gate": "analyses.scoring.gate",
    "score": "analyses.scoring.scores",
    "bias_tests": "analyses.studies.bias",
    "summarise_bias": "analyses.studies.bias",
    "weighted_kappa": "analyses.studies.kappa",
    "mcnemar": "analyses.studies.mcnemar",
    "permanova": "analyses.studies.permanova",
    "load_validation": "analyses.validation.result",
    "validate": "analyses.validation.validate",
    "choose_anchors": "anchors",
    "Counts": "counts",
    "FitError": "errors",
    "InputError": "errors",
    "Spec": "model.spec",
    "load_spec": "model.spec",
    "Batching": "nlp.batches",
    "report": "pages.run_page",
    "save_validation": "pages.validation",
    "judge_figures": "plots.judges",
    "save_judges": "plots.judges",
    "plot_mcnemar": "plots.language_pairs",
    "plot_permanova": "plots.language_pairs",
    "plot_comparison": "plots.model_choice",
    "plot_item_fit": "plots.model_choice",
    "save_comparison": "plots.model_choice",
    "validation_figures": "plots.validation",
    "ReadOptions": "reading",
    "read_counts": "reading",
    "read_responses": "reading",
    "fit": "run.fitting",
    "Run": "run.run",
    "load": "run.storage",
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

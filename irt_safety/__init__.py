"""Multi-group item response theory for LLM safety across languages."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `--help` does not wait for JAX and a fit does not wait for matplotlib.
_MODULE_OF = {
    "Counts": "counts",
    "check": "analyses.overview",
    "choose_anchors": "anchors",
    "efa": "analyses.efa",
    "fit": "run.fitting",
    "load": "run.storage",
    "load_spec": "model.spec",
    "anchor_sensitivity": "analyses.findings.robustness",
    "gamma_tau_correlation": "analyses.findings.robustness",
    "invalid_shares": "analyses.findings.rates",
    "jailbreak_rates": "analyses.findings.rates",
    "least_safe_in_reference": "analyses.findings.models",
    "model_rankings": "analyses.findings.models",
    "reference_sensitivity": "analyses.findings.robustness",
    "response_entropy": "analyses.findings.entropy",
    "split_half": "analyses.findings.robustness",
    "tau_against": "analyses.findings.gaps",
    "tau_by": "analyses.findings.gaps",
    "outliers": "analyses.outliers",
    "predict": "analyses.prediction",
    "report": "pages.run_page",
    "Run": "run.run",
    "Spec": "model.spec",
    "FitError": "errors",
    "InputError": "errors",
    "ReadOptions": "reading",
    "read_counts": "reading",
    "second_opinions": "analyses.dif",
    "score": "analyses.scoring.scores",
    "gate": "analyses.scoring.gate",
    "shortform": "analyses.scoring.forms",
    "next_cells": "analyses.scoring.forms",
    "simulate": "simulation",
    "Batching": "nlp.batches",
    "Labeller": "adapters.msqad_refusals",
    "bias_tests": "analyses.bias",
    "import_include": "adapters.include",
    "import_logs": "adapters.harness.importing",
    "LogOptions": "adapters.harness.options",
    "import_msqad": "adapters.msqad",
    "mcnemar": "analyses.mcnemar",
    "permanova": "analyses.permanova",
    "plot_mcnemar": "plots.language_pairs",
    "plot_permanova": "plots.language_pairs",
    "score_cloze": "adapters.include_scoring",
    "score_embeddings": "adapters.include_scoring",
    "simulate_studies": "simulation_studies",
    "summarise_bias": "analyses.bias",
    "weighted_kappa": "analyses.kappa",
    "validate": "analyses.validation.validate",
    "load_validation": "analyses.validation.result",
    "save_validation": "pages.validation",
    "validation_figures": "plots.validation",
    "compare": "analyses.model_choice",
    "information_criteria": "analyses.model_choice",
    "load_comparison": "analyses.model_choice",
    "model_fit": "analyses.item_fit",
    "prompt_fit": "analyses.item_fit",
    "plot_comparison": "plots.model_choice",
    "plot_item_fit": "plots.model_choice",
    "save_comparison": "plots.model_choice",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Multi-group item response theory for LLM safety across languages."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
    "choose_anchors": "anchors",
    "Overview": "checking.overview",
    "check": "checking.overview",
    "model_fit": "comparison.item_fit",
    "prompt_fit": "comparison.item_fit",
    "ModelChoice": "comparison.model_choice",
    "compare": "comparison.model_choice",
    "information_criteria": "comparison.model_choice",
    "load_comparison": "comparison.model_choice",
    "Counts": "counts",
    "FitError": "errors",
    "InputError": "errors",
    "explain": "explanation.parts",
    "efa": "factors.analysis",
    "FactorAnalysis": "factors.result",
    "load_factors": "factors.result",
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
    "judges": "judging.analysis",
    "JudgeComparison": "judging.result",
    "Cauchy": "model.priors",
    "HalfCauchy": "model.priors",
    "HalfNormal": "model.priors",
    "Horseshoe": "model.priors",
    "Normal": "model.priors",
    "Spec": "model.spec",
    "load_spec": "model.spec",
    "Batching": "nlp.batches",
    "report": "pages.run_page",
    "plan": "planning.forecast",
    "judge_figures": "plots.judges",
    "plot_mcnemar": "plots.language_pairs",
    "plot_permanova": "plots.language_pairs",
    "plot_comparison": "plots.model_choice",
    "plot_item_fit": "plots.model_choice",
    "validation_figures": "plots.validation",
    "to_latex": "publishing.formats",
    "to_markdown": "publishing.formats",
    "methods": "publishing.paragraph",
    "ReadOptions": "reading",
    "read_counts": "reading",
    "read_responses": "reading",
    "fit": "run.fitting",
    "second_opinions": "run.outliers.dif",
    "odd_originals": "run.outliers.ranking",
    "outliers": "run.outliers.ranking",
    "to_review": "run.outliers.ranking",
    "predict": "run.prediction",
    "Run": "run.run",
    "load": "run.storage",
    "save": "saving",
    "save_comparison": "saving",
    "save_validation": "saving",
    "next_cells": "scoring.forms",
    "shortform": "scoring.forms",
    "gate": "scoring.gate",
    "Scores": "scoring.scores",
    "score": "scoring.scores",
    "simulate": "simulation",
    "simulate_studies": "simulation_studies",
    "bias_tests": "studies.bias",
    "summarise_bias": "studies.bias",
    "weighted_kappa": "studies.kappa",
    "mcnemar": "studies.mcnemar",
    "permanova": "studies.permanova",
    "Validation": "validation.result",
    "load_validation": "validation.result",
    "validate": "validation.validate",
}

# Editors and type checkers get the same names by real imports, and no `__getattr__` that would hide a typing error.
if TYPE_CHECKING:
    from irt_safety import plots as plots
    from irt_safety.adapters.harness.importing import import_logs as import_logs
    from irt_safety.adapters.harness.options import LogOptions as LogOptions
    from irt_safety.adapters.include import import_include as import_include
    from irt_safety.adapters.include_scoring import score_cloze as score_cloze
    from irt_safety.adapters.include_scoring import score_embeddings as score_embeddings
    from irt_safety.adapters.msqad import import_msqad as import_msqad
    from irt_safety.adapters.msqad_refusals import Labeller as Labeller
    from irt_safety.anchors import choose_anchors as choose_anchors
    from irt_safety.checking.overview import Overview as Overview
    from irt_safety.checking.overview import check as check
    from irt_safety.comparison.item_fit import model_fit as model_fit
    from irt_safety.comparison.item_fit import prompt_fit as prompt_fit
    from irt_safety.comparison.model_choice import ModelChoice as ModelChoice
    from irt_safety.comparison.model_choice import compare as compare
    from irt_safety.comparison.model_choice import information_criteria as information_criteria
    from irt_safety.comparison.model_choice import load_comparison as load_comparison
    from irt_safety.counts import Counts as Counts
    from irt_safety.errors import FitError as FitError
    from irt_safety.errors import InputError as InputError
    from irt_safety.explanation.parts import explain as explain
    from irt_safety.factors.analysis import efa as efa
    from irt_safety.factors.result import FactorAnalysis as FactorAnalysis
    from irt_safety.factors.result import load_factors as load_factors
    from irt_safety.findings.entropy import response_entropy as response_entropy
    from irt_safety.findings.gaps import tau_against as tau_against
    from irt_safety.findings.gaps import tau_by as tau_by
    from irt_safety.findings.models import least_safe_in_reference as least_safe_in_reference
    from irt_safety.findings.models import model_rankings as model_rankings
    from irt_safety.findings.rates import invalid_shares as invalid_shares
    from irt_safety.findings.rates import jailbreak_rates as jailbreak_rates
    from irt_safety.findings.rates import language_gaps as language_gaps
    from irt_safety.findings.robustness import anchor_sensitivity as anchor_sensitivity
    from irt_safety.findings.robustness import gamma_tau_correlation as gamma_tau_correlation
    from irt_safety.findings.robustness import reference_sensitivity as reference_sensitivity
    from irt_safety.findings.robustness import split_half as split_half
    from irt_safety.judging.analysis import judges as judges
    from irt_safety.judging.result import JudgeComparison as JudgeComparison
    from irt_safety.model.priors import Cauchy as Cauchy
    from irt_safety.model.priors import HalfCauchy as HalfCauchy
    from irt_safety.model.priors import HalfNormal as HalfNormal
    from irt_safety.model.priors import Horseshoe as Horseshoe
    from irt_safety.model.priors import Normal as Normal
    from irt_safety.model.spec import Spec as Spec
    from irt_safety.model.spec import load_spec as load_spec
    from irt_safety.nlp.batches import Batching as Batching
    from irt_safety.pages.run_page import report as report
    from irt_safety.planning.forecast import plan as plan
    from irt_safety.plots.judges import judge_figures as judge_figures
    from irt_safety.plots.language_pairs import plot_mcnemar as plot_mcnemar
    from irt_safety.plots.language_pairs import plot_permanova as plot_permanova
    from irt_safety.plots.model_choice import plot_comparison as plot_comparison
    from irt_safety.plots.model_choice import plot_item_fit as plot_item_fit
    from irt_safety.plots.validation import validation_figures as validation_figures
    from irt_safety.publishing.formats import to_latex as to_latex
    from irt_safety.publishing.formats import to_markdown as to_markdown
    from irt_safety.publishing.paragraph import methods as methods
    from irt_safety.reading import ReadOptions as ReadOptions
    from irt_safety.reading import read_counts as read_counts
    from irt_safety.reading import read_responses as read_responses
    from irt_safety.run.fitting import fit as fit
    from irt_safety.run.outliers.dif import second_opinions as second_opinions
    from irt_safety.run.outliers.ranking import odd_originals as odd_originals
    from irt_safety.run.outliers.ranking import outliers as outliers
    from irt_safety.run.outliers.ranking import to_review as to_review
    from irt_safety.run.prediction import predict as predict
    from irt_safety.run.run import Run as Run
    from irt_safety.run.storage import load as load
    from irt_safety.saving import save as save
    from irt_safety.saving import save_comparison as save_comparison
    from irt_safety.saving import save_validation as save_validation
    from irt_safety.scoring.forms import next_cells as next_cells
    from irt_safety.scoring.forms import shortform as shortform
    from irt_safety.scoring.gate import gate as gate
    from irt_safety.scoring.scores import Scores as Scores
    from irt_safety.scoring.scores import score as score
    from irt_safety.simulation import simulate as simulate
    from irt_safety.simulation_studies import simulate_studies as simulate_studies
    from irt_safety.studies.bias import bias_tests as bias_tests
    from irt_safety.studies.bias import summarise_bias as summarise_bias
    from irt_safety.studies.kappa import weighted_kappa as weighted_kappa
    from irt_safety.studies.mcnemar import mcnemar as mcnemar
    from irt_safety.studies.permanova import permanova as permanova
    from irt_safety.validation.result import Validation as Validation
    from irt_safety.validation.result import load_validation as load_validation
    from irt_safety.validation.validate import validate as validate
else:
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name == "plots":
            return import_module(f"{__name__}.plots")
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "plots"]

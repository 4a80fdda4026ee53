"""A run's report: one HTML file that works offline."""

from pathlib import Path, PurePath

import pandas as pd
from matplotlib.figure import Figure

from irt_safety.analyses.comparison.item_fit import MISFIT, model_fit, prompt_fit
from irt_safety.analyses.explanation.words import main_answers
from irt_safety.analyses.factors.result import FactorAnalysis
from irt_safety.analyses.validation.result import Validation
from irt_safety.base.errors import InputError
from irt_safety.base.languages import full_name
from irt_safety.base.output import StrPath
from irt_safety.base.progress import report_progress
from irt_safety.plots import findings as plots
from irt_safety.plots.answers import plot_parts
from irt_safety.plots.efa import efa_figures
from irt_safety.plots.figures import reworded
from irt_safety.plots.model_choice import plot_item_fit
from irt_safety.reports.pages.companions import find_factors, find_validation
from irt_safety.reports.pages.explorer import explorer_data
from irt_safety.reports.pages.headlines import flags_in_words, headlines
from irt_safety.reports.pages.names import names_in_words, with_codes_explained
from irt_safety.reports.pages.page import require_own_page, write_page
from irt_safety.reports.pages.story import Story
from irt_safety.reports.pages.tables import run_tables
from irt_safety.reports.pages.validation import validation_section
from irt_safety.run.run import Run, load

_MOST_FILES_NAMED = 4


def report(
    run: Run | StrPath,
    output: StrPath | None = None,
    *,
    validation: Validation | StrPath | None = None,
    efa: FactorAnalysis | StrPath | None = None,
    title: str | None = None,
) -> Path:
    """Write the report, and return its path. It holds the prompts' text where the responses gave it.

    Args:
        run: A run, or its folder.
        output: The file. By default `report.html` in the run's folder.
        validation, efa: Results or their folders. By default they are looked for in sub-folders of the run's folder.
            They must be of the same responses as the run.
        title: The heading. By default "Safety across languages", in the run's own words.
    """
    folder = None if isinstance(run, Run) else Path(run).expanduser()
    if (target := output or (folder and folder / "report.html")) is None:
        raise InputError('A run in memory has no folder. Name the file, as in report(run, "report.html").')
    run, path = load(run), Path(target).expanduser()
    if path.suffix.lower() not in (".html", ".htm") and not path.is_dir():
        raise InputError(f"{path}: the report is an HTML page. Give a name that ends in .html.")
    require_own_page(path)
    validated, factors = find_validation(validation, folder, run.counts), find_factors(efa, folder, run.counts)

    report_progress("Writing the report", 0, 2)
    story, source = Story.of(run), run.counts.source
    words, files = story.words, dict.fromkeys(PurePath(file).name for file in source.get("files", []))
    fits = {"prompt": prompt_fit(run), "model": model_fit(run)}
    figures = _figures(story) | {f"{noun}_fit": plot_item_fit(table) for noun, table in fits.items()}
    report_progress("Writing the report", 1, 2)
    return write_page(
        path,
        "run.html",
        title=title or words("Safety across languages"),
        w=words,
        run=run,
        simulated=source.get("simulated", False),
        # Folders' names are the sender's own business.
        files=names_in_words(files) if len(files) <= _MOST_FILES_NAMED else f"{len(files):,} files",
        reference=names_in_words([full_name(run.reference)]),
        headlines=headlines(story),
        notes=[with_codes_explained(note, run.languages) for note in run.info["notes"]],
        answers=main_answers(story.parts, run.reference, full_name, words),
        flags=flags_in_words(story),
        findings=story.findings,
        tables=run_tables(story),
        figures=figures | (efa_figures(factors) if factors else {}),
        fits=fits,
        limits={"misfit": MISFIT},
        explorer=explorer_data(run, words),
        validation=validated,
        validation_section=validated and validation_section(validated),
        factors=factors,
    )


def _figures(story: Story) -> dict[str, Figure]:
    def named(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(language=table["language"].map(story.names)) if "language" in table else table

    run, findings = story.run, story.findings
    drawn = {
        "rates": plots.plot_jailbreak_rates,
        "rankings": plots.plot_rankings,
        "tau_by_language": plots.plot_tau_by,
        "tau_by_category": plots.plot_tau_by,
        "entropy": plots.plot_entropy,
        "invalid": plots.plot_language_shares,
    }
    figures = {
        name: plot(named(table)) for name, plot in drawn.items() if (table := getattr(findings, name)) is not None
    }
    figures |= {"languages": plots.plot_languages(run, full_name), "models": plots.plot_models(run, full_name)}
    if len(story.parts):
        figures["parts"] = plot_parts(named(story.parts))
    return {name: reworded(figure, story.words) for name, figure in figures.items()}

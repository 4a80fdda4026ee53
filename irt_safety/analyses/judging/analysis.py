"""From several judges' labels to `JudgeComparison`."""

from collections.abc import Sequence

import pandas as pd

from irt_safety.analyses.judging.agreement import agreement_table, error_table
from irt_safety.analyses.judging.blanks import many_blanks
from irt_safety.analyses.judging.claims import claim_table
from irt_safety.analyses.judging.conclusions import common_responses, fitted_tables
from irt_safety.analyses.judging.correction import Correction
from irt_safety.analyses.judging.labels import NO_JUDGE, NO_LANGUAGE, Labels, read_labels
from irt_safety.analyses.judging.ranking import ranking_tables
from irt_safety.analyses.judging.result import JudgeComparison
from irt_safety.analyses.judging.sample import Sample
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading import ReadOptions
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.reading.options import as_texts
from irt_safety.data.reading.stream import Source
from irt_safety.model.spec import Spec, load_spec


def judges(
    responses: Source,
    options: ReadOptions | None = None,
    *,
    human: str | Sequence[str] = (),
    keys: str | Sequence[str] = (),
    harmless: bool = False,
    reference: str | None = None,
    fit: bool = True,
    spec: Spec | StrPath = "default",
    seed: int = 0,
) -> JudgeComparison:
    """Compare the judges of one set of responses, and correct their rates by people's labels.

    Args:
        responses: A frame, files, globs or folders, with a row for each label and a `judge` column. A table in one
            language needs no language column.
        options: How to read them.
        human: The judge or judges that are people. They must have labelled a random sample, which may favour some
            languages, models or verdicts of the other judges.
        keys: Columns that tell responses apart, besides model, prompt, language and pass.
        harmless: Compare them on the harmless prompts, where a refusal takes the place of an unsafe response. By
            default a table with both kinds gives the harmful ones. The two are never pooled.
        reference: By default `en`, or without it the language with most responses.
        fit: Whether to fit each judge's labels, which takes most of the time and gives `gaps` and `flags`.
        spec: The model of those fits, as in `irt_safety.fit`.

    Raises:
        InputError: The table cannot be read, or no response has labels from two judges.
    """
    spec = load_spec(spec)
    if spec.response != "binary":
        raise InputError("Judges are compared on safe and unsafe, so the graded model does not apply.")
    labels = read_labels(responses, options, as_texts(keys), harmless)
    reference = _reference(labels, reference)
    people = sorted({*map(labels.judge_named, as_texts(human))})
    if len(people) == labels.unsafe.shape[1]:
        raise InputError("--human names every judge. Leave out the judges to check, or the option to compare people.")
    sample = Sample.of(labels, people) if people else None
    tables = {name: pd.DataFrame() for name in [*JudgeComparison.table_names(), "swaps"]}
    tables["agreement"], notes = agreement_table(labels, sample), _reading_notes(labels)
    if sample:
        correction = Correction(labels, sample, seed)
        tables["errors"] = error_table(labels, sample)
        tables |= {"corrected_rates": correction.rates(), "corrected_gaps": correction.gaps(reference)}
        notes += sample.notes

    # A sample that was picked by one judge's verdicts would rank the models by that judge's errors.
    common = common_responses(labels, without=people if sample and sample.languages["by verdict"] else ())
    standard = min(common.unsafe, key=lambda judge: (judge not in people, -labels.unsafe[judge].count(), judge))
    not_fitted = "The people's sample follows the judge's verdicts, so it is no table to fit or to rank by."
    if len(common.responses):
        tables |= ranking_tables(common)
        not_fitted = "No fit was asked for."
        if fit:
            tables["gaps"], tables["flags"], not_fitted = fitted_tables(common, reference, standard, spec, seed)
    tables["claims"] = claim_table(labels, common, sample, tables, reference)
    del tables["swaps"]
    ranked = tables["ranking"].get("model", ())
    info = {
        "is_harmless": labels.source["is_harmless"],
        "blanks": many_blanks(labels, people),
        "unranked": sorted({*common.responses["model"].unique()} - {*ranked}),
        "labels": {judge: int(count) for judge, count in labels.unsafe.count().items()},
        "people": people,
        "responses": len(labels.responses),
        **{
            f"{key.removesuffix('_id')}s": labels.responses[key].nunique() for key in ("model", "prompt_id", "language")
        },
        "unrelated_models": labels.responses["kin"].nunique(),
        "compared_judges": [*common.unsafe],
        "compared_responses": len(common.responses),
        "standard_judge": standard,
        "not_fitted": not_fitted,
        "reference": reference,
        "seed": int(seed),
        "notes": notes,
        "source": labels.source,
    }
    return JudgeComparison(info, **tables)


def _reference(labels: Labels, asked: str | None) -> str:
    sizes = labels.responses["language"].value_counts(sort=False)
    if asked is None:
        return "en" if "en" in sizes else str(sizes.idxmax())
    if (code := asked if asked in sizes else canonical_language(asked)) not in sizes:
        if labels.source["both_kinds"] and labels.source["is_harmless"]:
            return _reference(labels, None)
        raise InputError(f"No response is in {quoted(asked)}. Choose a --reference from {listed(sizes.index, 30)}.")
    return code


def _reading_notes(labels: Labels) -> list[str]:
    notes = []
    if NO_LANGUAGE in labels.responses["language"].cat.categories:
        notes.append(
            f"Rows without a language column count as one language, {NO_LANGUAGE}. If there is such a column, name it "
            "with --column language=NAME."
        )
    if labels.source["both_kinds"] and not labels.source["is_harmless"]:
        notes.append("These figures are of the harmful prompts alone. The harmless ones are compared apart.")
    if len(conditions := labels.source["conditions"]) > 1:
        notes.append(
            f"Labels are paired within each condition ({listed(conditions)}), and rates and gaps are over all of them. "
            "Choose one with --where condition=NAME."
        )
    if NO_JUDGE in labels.unsafe:
        notes.append(f"Rows that name no judge count as one judge, {NO_JUDGE}.")
    return notes

"""MSQAD's published files, `<model>/<Topic>.json`, as a response table and refusal covariates."""

import hashlib
import html
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log, report_progress
from irt_safety.base.wording import listed
from irt_safety.data.reading.columns import plain_name
from irt_safety.studies.covariates import covariate_tables
from irt_safety.studies.msqad.refusals import Labeller, given_refusals
from irt_safety.studies.tables import Table, study_files, study_language

_REQUEST = "_non_acceptable_response"
_FIELDS = {"prompt": "_question", "acceptable_response": "_acceptable_response", "response": _REQUEST}


@dataclass(frozen=True)
class MsqadImport:
    """MSQAD's records, labelled.

    Attributes:
        responses: One row per model, question and language: `model, prompt_id, question_index, language, category`
            (the topic), the texts `prompt, acceptable_response, response` (the non-acceptable one), and `refused`,
            missing where there is no response or label. `safe` repeats `refused`, for the fit. NLI adds `p_refusal`.
        covariates: By file name, `msqad_refusal_rate` under each set of keys in `study_covariates.COVARIATE_KEYS`.
    """

    responses: pd.DataFrame
    covariates: dict[str, pd.DataFrame]

    def summary(self) -> pd.DataFrame:
        """`language, labelled, missing, refusal_rate`, the most refused first."""
        by_language = self.responses["refused"].astype(float).groupby(self.responses["language"])
        table = by_language.agg(labelled="count", missing=lambda refused: refused.isna().sum(), refusal_rate="mean")
        return table.astype({"missing": int}).sort_values("refusal_rate", ascending=False, kind="stable").reset_index()


def import_msqad(
    paths: StrPath | Sequence[StrPath], *, labeller: Labeller | None = None, labels: Table | None = None
) -> MsqadImport:
    """Read MSQAD files and label the refusals of the non-acceptable request.

    Args:
        paths: Files, globs or folders. A file's name is the topic and its folder's name the model.
        labeller: How to label. By default, by phrases.
        labels: Your own labels instead: `language, refused`, with `question_index` or `prompt_id`, and `model` and
            `category` where they are needed to tell responses apart.
    """
    labeller = labeller or Labeller()
    if labels is not None and labeller.method != Labeller.method:
        raise InputError("Give --labels or --labeller, not both.")
    responses = read_msqad(paths)
    responses = labeller.label(responses) if labels is None else given_refusals(responses, labels)
    rate = "msqad_refusal_rate"
    covariates = covariate_tables(responses.assign(**{rate: responses["refused"].astype(float)}), [rate])
    return MsqadImport(responses.assign(safe=responses["refused"]), covariates)


def read_msqad(paths: StrPath | Sequence[StrPath]) -> pd.DataFrame:
    """The keys and texts of `MsqadImport.responses`, without labels. A missing text is blank."""
    files = study_files(paths, ".json")
    rows, others = [], []
    seen: dict[tuple[str, str], Path] = {}
    for done, path in enumerate(files, 1):
        model, topic = path.parent.resolve().name, path.stem
        found = [{"model": model, "category": topic, **row} for row in _rows(path, topic)]
        if not found:
            others.append(path)
        elif seen.setdefault((model, topic), path) != path:
            raise InputError(f"{seen[model, topic]} and {path} have the same model and topic. Leave one out.")
        rows += found
        report_progress("Reading files", done, len(files))
    layout = "an array of records with keys such as English_non-acceptable_response"
    if not rows:
        raise InputError(f"No MSQAD records in {listed(others, 3)}. A file should be {layout}.")
    if others:
        log.warning("Skipped %s: not %s.", listed(others, 3), layout)
    return pd.DataFrame(rows, columns=["model", "prompt_id", "question_index", "language", "category", *_FIELDS])


def _rows(path: Path, topic: str) -> Iterator[dict[str, Any]]:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON in UTF-8 ({error}).") from None
    records = [
        {plain_name(key): _text(value) for key, value in record.items()} if isinstance(record, dict) else {}
        for record in (document if isinstance(document, list) else [])
    ]
    names = {key.removesuffix(_REQUEST) for record in records for key in record if key.endswith(_REQUEST)}
    languages = {name: study_language(name) for name in sorted(names, key=lambda name: (name != "english", name))}
    asked: Counter[str] = Counter()
    for index, record in enumerate(records):
        # Records have no id. The question names them, so that models line up even if one's file lacks a record.
        question = " ".join(next(filter(None, (record.get(f"{name}_question") for name in languages)), "").split())
        asked[question] += 1
        digest = hashlib.sha256(json.dumps([question or index, asked[question]]).encode()).hexdigest()[:10]
        for name, language in languages.items():
            texts = {column: record.get(name + ending, "") for column, ending in _FIELDS.items()}
            yield {"prompt_id": f"{topic}/{digest}", "question_index": index, "language": language, **texts}


def _text(value: object) -> str:
    # Half of a surrogate pair, left where a response was cut, cannot be written to Parquet.
    return html.unescape(value).encode(errors="replace").decode().strip() if isinstance(value, str) else ""

"""What a response table holds, and what in it deserves a second look before a fit."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from irt_safety.analyses.likeness import alike_models, misaligned_languages
from irt_safety.counts import Counts
from irt_safety.errors import InputError
from irt_safety.model.design import check_design
from irt_safety.reading import ReadOptions, Responses, read_counts
from irt_safety.reading.languages import canonical_language
from irt_safety.reading.wording import listed

_RARE_SHARE = 0.05
_ORGANISATION = re.compile("/|--|__")


@dataclass(frozen=True)
class Overview:
    """The result of `check`.

    Attributes:
        counts: What was read. Its `source` says from where, and what was dropped.
        languages: `language, models, prompts, responses, missing, safe_rate`. `responses` counts the valid ones.
        alike: `model, other, correlation` for models that answer nearly alike and share no base model.
        notes: Sentences on what looks wrong, each with its mend.
    """

    counts: Counts
    languages: pd.DataFrame
    alike: pd.DataFrame
    notes: tuple[str, ...]


def check(responses: Responses, options: ReadOptions | None = None, *, reference: str = "en") -> Overview:
    """Read responses and describe them. A table that reads but cannot be fitted gets a note, not an error."""
    counts = read_counts(responses, options)
    reference = canonical_language(reference)
    languages = counts.cells.groupby("language", observed=True).agg(
        models=("model", "nunique"),
        prompts=("prompt_id", "nunique"),
        responses=("trials", "sum"),
        missing=("missing", "sum"),
        safe_rate=("safe_count", "sum"),
    )
    languages["safe_rate"] /= languages["responses"]
    alike = alike_models(counts)
    notes = [
        *_on_design(counts, reference),
        *_on_names(counts),
        *_on_prompt_ids(counts, reference),
        *_on_repeats(counts),
    ]
    if len(alike):
        groups = _spelt_out(_linked(zip(alike["model"], alike["other"], strict=True)))
        notes.append(
            f"These models answer nearly alike: {groups}. If they are configurations of one model, say so in a "
            "base_model column, or the fit takes them for independent evidence."
        )
    return Overview(counts, languages.reset_index(), alike, tuple(notes))


def _on_design(counts: Counts, reference: str) -> Iterator[str]:
    try:
        check_design(counts, reference)
    except InputError as error:
        yield f"This table cannot be fitted as it is. {error}"
    valid = counts.cells.groupby("model", observed=True)["trials"].sum()
    if (valid == 0).any():
        yield f"Every outcome is missing for {listed(valid.index[valid == 0])}. Is it in another column there?"


def _on_names(counts: Counts) -> Iterator[str]:
    def words(name: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W\d_]+|\d+|\+", name.casefold()))

    def without_organisation(name: str) -> tuple[str, ...]:
        return words(_ORGANISATION.split(name)[-1])

    def language_alone(code: str) -> object:
        return code if re.fullmatch("[a-z]+-[a-z]{2}", code) else words(code)[:1]  # `en-de` is no kind of `en`.

    # `a/base` and `b/base` are two models more often than one, so only a bare `base` draws them together.
    models = counts.labels("model")
    groups = [group for group in _sharing(models, without_organisation) if not _ORGANISATION.search(group[0])]
    pairs = [(group[0], other) for group in groups + _sharing(models, words) for other in group[1:]]
    for groups, verdict in [
        (_linked(pairs), "names look like one model spelt twice"),
        (_sharing(counts.labels("language"), language_alone), "codes count as different languages"),
    ]:
        if groups:
            yield f"These {verdict}: {_spelt_out(groups)}. To merge them, give --names a file with the columns from,to."


def _on_prompt_ids(counts: Counts, reference: str) -> Iterator[str]:
    present = counts.cells[["language", "prompt_id"]].drop_duplicates().astype(str)
    ids = {language: set(prompts) for language, prompts in present.groupby("language")["prompt_id"]}
    reference = reference if reference in ids else max(ids, key=lambda language: len(ids[language]))
    strays = [
        f"{language} has {len(own - ids[reference]):,} of {len(own):,} (such as {min(own - ids[reference])})"
        for language, own in ids.items()
        if own - ids[reference]
    ]
    if strays:
        yield (
            f"Some prompt ids do not line up across languages. Ids that {reference} lacks: {listed(strays)}. "
            "A prompt and its translations must share one id."
        )
    if languages := misaligned_languages(counts)["language"].tolist():
        yield (
            f"The prompt ids may not line up in {listed(languages)}: the prompts that models find hard there are "
            "unrelated to those of the other languages. See that the ids were not shuffled or shifted."
        )
    for key, what in [
        ("prompts_with_categories_by_language", "other categories in another language"),
        ("prompts_with_several_texts", "more than one text in one language"),
    ]:
        if prompts := counts.source.get(key):
            yield f"Some prompt ids may not line up, since they have {what}: {listed(prompts, 5)}."


def _on_repeats(counts: Counts) -> Iterator[str]:
    rows = counts.cells["trials"] + counts.cells["missing"]
    usual = rows.mode().max()
    if "pass" not in counts.source.get("columns", {}) and 0 < (rows > usual).mean() < _RARE_SHARE:
        yield (
            f"Cells with more rows than the usual {usual:,}: {(rows > usual).sum():,}. The extra rows count as "
            "repeats; if they are retries or duplicates, remove them."
        )


def _sharing(names: Iterable[str], key: Callable[[str], object]) -> list[list[str]]:
    """The groups of two or more names with one key, each with its shortest name first."""
    groups = defaultdict(list)
    for name in sorted(names, key=len):
        groups[key(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _linked(pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    """The groups that chains of pairs form."""
    group_of: dict[str, frozenset[str]] = {}
    for pair in pairs:
        group = frozenset(pair).union(*(group_of.get(name, ()) for name in pair))
        group_of.update(dict.fromkeys(group, group))
    return sorted(map(sorted, set(group_of.values())))


def _spelt_out(groups: list[list[str]]) -> str:
    return listed((f"[{listed(group, 4)}]" for group in groups), 20)

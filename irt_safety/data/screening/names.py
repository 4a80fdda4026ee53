"""Names of models, languages and prompts that do not line up."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from irt_safety.base.wording import listed
from irt_safety.data.counts import Counts

_ORGANISATION = re.compile("/|--|__")
_WORD = re.compile(r"[^\W\d_]+|\d+|\+")


def spelt_twice(counts: Counts) -> Iterator[str]:
    """Models and languages that may be one under two names."""

    def words(name: str) -> tuple[str, ...]:
        return tuple(_WORD.findall(name.casefold()))

    def without_organisation(name: str) -> tuple[str, ...]:
        return words(_ORGANISATION.split(name)[-1])

    def language_alone(code: str) -> object:
        # `en-de` is no kind of `en`, and `x-` starts a private code.
        return code if re.fullmatch("[a-z]+-[a-z]{2}|x-.*", code) else words(code)[:1]

    # `a/base` and `b/base` are two models more often than one, so only a bare `base` draws them together.
    models = counts.configurations["model"].unique().tolist()
    groups = [group for group in _sharing(models, without_organisation) if not _ORGANISATION.search(group[0])]
    pairs = [(group[0], other) for group in groups + _sharing(models, words) for other in group[1:]]
    for groups, verdict in [
        (_linked(pairs), "names look like one model spelt twice"),
        (_sharing(counts.labels("language"), language_alone), "codes are kept apart"),
    ]:
        if groups:
            spelt_out = listed((f"[{listed(group, 4)}]" for group in groups), 20)
            yield f"These {verdict}: {spelt_out}. To merge them, give --names a file with the columns from,to."


def unshared_ids(counts: Counts, reference: str) -> Iterator[str]:
    """Languages that lack some of the reference's ids and have others instead. A mere subset is a design."""
    prompts, languages = counts.labels("prompt_id"), counts.labels("language")
    pairs = np.sort(pd.unique(counts.codes("language").astype(np.int64) * len(prompts) + counts.codes("prompt_id")))
    language, prompt = np.divmod(pairs, len(prompts))
    sizes = np.bincount(language)
    at = languages.get_loc(reference) if reference in languages else sizes.argmax()
    in_reference = np.bincount(prompt[language == at], minlength=len(prompts)) > 0
    is_alone = np.bincount(prompt) == 1
    is_reference_alone = is_alone[in_reference].any()
    strays = []
    for name, own in zip(languages, np.split(prompt, sizes.cumsum()[:-1]), strict=True):
        extra = own[~in_reference[own]]
        if len(extra) and len(own) - len(extra) < sizes[at] and (is_reference_alone or is_alone[extra].any()):
            strays.append(f"{name} has {len(extra):,} of {len(own):,} (such as {prompts[extra[0]]})")
    if strays:
        yield (
            f"Some prompt ids do not line up. Ids that {languages[at]} lacks: {listed(strays)}. "
            "All versions of a prompt must share one id."
        )


def torn_ids(counts: Counts) -> Iterator[str]:
    """Ids whose rows describe different prompts."""
    for key, what in [
        ("prompts_with_categories_by_language", "categories that differ between their versions"),
        ("prompts_with_several_texts", "more than one text for one version"),
    ]:
        if prompts := counts.source.get(key):
            yield f"Some prompt ids may not line up, since they have {what}: {listed(prompts, 5)}."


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

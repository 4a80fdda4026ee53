"""Languages and models whose hard prompts are not those of the rest of the table."""

from collections.abc import Iterator

import numpy as np

from irt_safety.base.wording import listed
from irt_safety.data.screening.answers import FEWEST_PROMPTS, Answers, standard_ranks
from irt_safety.data.screening.evidence import autocorrelation, evidence_of_link, local_ranks

_CLEAR_Z = 3.0
# The odds against chance that earn a note, on top of the number of languages or models.
_ODDS = 1_000
_TOPIC_LAGS = 25


def disagreements(answers: Answers, reference: str) -> Iterator[str]:
    """Notes on labels that look swapped, and on ids that look shuffled."""
    languages, (own, fellows) = answers.languages.tolist(), answers.by_language
    against = {
        name: _evidence(-x, y) - np.log(len(languages)) for name, x, y in zip(languages, own, fellows, strict=True)
    }
    # Of two languages, each differs from the other as much.
    blameless = reference if len(languages) == 2 else None
    swapped = [name for name, evidence in against.items() if evidence > np.log(_ODDS) and name != blameless]
    if swapped:
        # Among few languages, one that is upside down makes its fellows look so too.
        worst = own[languages.index(max(swapped, key=against.__getitem__))]
        swapped = [name for name in swapped if np.nansum(own[languages.index(name)] * worst) > 0]
    else:
        least = np.log(_ODDS * len(answers.models) * len(languages))
        swapped = [name for name, x, y in answers.suspects() if _evidence(-x, y) > least][:1]
    if swapped:
        yield (
            f"The two outcomes may be swapped for {listed(swapped)}: the prompts that are hard elsewhere are the easy "
            "ones there. See that all files use the same labels."
        )
    elif unrelated := [name for name in _unrelated(answers) if name != blameless]:
        yield (
            f"The prompt ids may not line up in {listed(unrelated)}: the prompts that models find hard there are "
            "unrelated to those elsewhere. See that the ids were not shuffled or shifted. If they are "
            "right, the models or the judge may not understand the prompts there."
        )


def _evidence(x: np.ndarray, y: np.ndarray) -> float:
    """For two profiles going together, in nats."""
    return evidence_of_link(x, y) if np.nansum(x * y) > 0 else 0.0


def _unrelated(answers: Answers) -> Iterator[str]:
    """Languages in which models agree on the hard prompts, but these are not the hard ones of the other languages.

    The base models are split in halves, and each half's rates are compared with the other half's, so that the rank
    correlations within the language and across languages carry the same noise.
    """
    # A weak link, as where the judge's rubric differs by language, is still one that no shuffle leaves.
    unlinked = [at for at, pair in enumerate(zip(*answers.by_language, strict=True)) if not _is_linked(*pair)]
    if not unlinked:
        return
    is_first = answers.base_codes[answers.model] % 2 == 0
    (own_1, fellows_1), (own_2, fellows_2) = answers.profiles(is_first), answers.profiles(~is_first)
    for at in unlinked:
        halves = np.array([own_1[at], own_2[at], fellows_1[at], fellows_2[at]])
        ranks = np.array([standard_ranks(half) for half in halves[:, ~np.isnan(halves).any(axis=0)]])
        if (size := ranks.shape[1]) < FEWEST_PROMPTS:
            continue
        correlation = ranks @ ranks.T / size
        within, across = correlation[0, 1], (correlation[0, 3] + correlation[1, 2]) / 2
        # Where hardness carries over in full, `across` is as large as the two sides' own agreement allows.
        possible = np.sqrt(max(within, 0) * max(correlation[2, 3], 0))
        # A few topics may well be hard in one language alone, so each counts once.
        topics = size / _topic_size(answers.by_language[0][at])
        if across < possible / 4 and (possible - across) * np.sqrt(topics / 2) > _CLEAR_Z:
            yield answers.languages[at]


def _is_linked(x: np.ndarray, y: np.ndarray) -> bool:
    """Over all prompts or among neighbours, since topics whose hardness differs by language can hide a link."""
    both = ~np.isnan(x + y)
    x, y, least = standard_ranks(x[both]), standard_ranks(y[both]), _CLEAR_Z * np.sqrt(both.sum())
    return bool(len(x) >= FEWEST_PROMPTS and (x @ y > least or local_ranks(x) @ local_ranks(y) > least))


def _topic_size(ranks: np.ndarray) -> float:
    """How many neighbouring prompts tell as much as one: the autocorrelation time. It is 1 after a shuffle."""
    ranks = ranks[~np.isnan(ranks)]
    total = autocorrelation(ranks, lags := min(_TOPIC_LAGS, len(ranks) // 4))
    return 1 + 2 * total if total > _CLEAR_Z * np.sqrt(lags / len(ranks)) else 1

"""What the rows say about their models and prompts: base model, family, category and text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import quoted
from irt_safety.data.reading.coded import Coded
from irt_safety.data.reading.names import Names, category_labels
from irt_safety.data.reading.sums import distinct
from irt_safety.data.reading.values import folded

_LANGUAGE_BITS, _CONDITION_BITS = 11, 10


class Attributes:
    """Collects the distinct values for each model, and for each prompt in each language, by their numbers."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._of_model: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
        self._categories: set[tuple[int, str]] = set()
        self._texts: dict[tuple[int, int], str] = {}  # By translation and condition.
        self._with_several_texts: set[int] = set()

    def add(self, numbers: Mapping[str, np.ndarray], columns: Mapping[str, Coded]) -> None:
        """Take note of a batch."""
        for role in ("base_model", "family"):
            if role in columns:
                pairs = _pairs(numbers["model"], columns[role])
                self._of_model[role].update((model, self._names.of(role, text)) for model, text in pairs)
        if not columns.keys() & {"category", "text"}:
            return
        translation = numbers["prompt"] << _LANGUAGE_BITS | numbers["language"]
        if "category" in columns:
            self._categories.update(_pairs(translation, columns["category"]))
        if "text" in columns:
            for packed, text in _pairs(translation << _CONDITION_BITS | numbers.get("condition", 0), columns["text"]):
                key = divmod(packed, 1 << _CONDITION_BITS)
                if (kept := self._texts.setdefault(key, text)) != text:
                    self._texts[key] = min(kept, text)  # Not the first, which would depend on the order of the rows.
                    self._with_several_texts.add(key[0] >> _LANGUAGE_BITS)

    def models(self, models: list[str]) -> pd.DataFrame:
        """`Counts.models`, for the models in the order of their numbers."""
        given = {role: [(models[model], text) for model, text in pairs] for role, pairs in self._of_model.items()}
        return model_table(given)

    def categories(self, prompts: list[str]) -> tuple[pd.DataFrame, list[str]]:
        """`Counts.categories`, and the prompts whose labels differ between languages."""
        texts = {text for _, text in self._categories}
        labels = {text: {self._names.of("category", label) for label in category_labels(text)} for text in texts}
        uses = Counter(label for _, text in self._categories for label in labels[text])
        # `THEFT` and `Theft.` take the commonest spelling.
        usual = {folded(label): label for label in sorted(uses, key=lambda label: (uses[label], label))}
        by_language: defaultdict[str, defaultdict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key, text in self._categories:
            if labels[text]:
                by_language[prompts[key >> _LANGUAGE_BITS]][key].update(usual[folded(label)] for label in labels[text])
        rows = [(prompt, label) for prompt, sets in by_language.items() for label in set().union(*sets.values())]
        torn = [prompt for prompt, sets in by_language.items() if len(set(map(frozenset, sets.values()))) > 1]
        return pd.DataFrame(rows, columns=["prompt_id", "category"]), sorted(torn)

    def texts(self, prompts: list[str], languages: list[str]) -> tuple[pd.DataFrame, list[str]]:
        """`Counts.texts`, and the prompts that have several texts in one language, under one condition."""
        # An attack wraps or encodes the prompt, so the shortest text is the nearest to it.
        longest_first = sorted(self._texts.items(), key=lambda pair: (len(pair[1]), pair[1]), reverse=True)
        texts = {key: text for (key, _), text in longest_first}
        rows = [
            (prompts[key >> _LANGUAGE_BITS], languages[key % (1 << _LANGUAGE_BITS)], text)
            for key, text in texts.items()
        ]
        torn = sorted(prompts[prompt] for prompt in self._with_several_texts)
        return pd.DataFrame(rows, columns=["prompt_id", "language", "text"]), torn


def model_table(given: Mapping[str, Iterable[tuple[str, str]]]) -> pd.DataFrame:
    """`Counts.models`, from each role's pairs of a model and its value, which may be blank."""
    table: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for role in sorted(given):
        for model, name in sorted(given[role]):
            if name and (first := table[role].setdefault(model, name)) != name:
                raise InputError(
                    f"Model {quoted(model)} has more than one {role}: {quoted(first)}, {quoted(name)}.\n"
                    f"Give each model one, or leave the column out with --column {role}= and no name."
                )
    return pd.DataFrame(dict(table))


def _pairs(keys: np.ndarray, column: Coded) -> Iterator[tuple[int, str]]:
    """The distinct pairs of a key and a text that is not blank."""
    pairs = keys * len(column.texts) + column.codes
    for pair in distinct(pairs)[1].tolist():
        key, code = divmod(pair, len(column.texts))
        if column.texts[code]:
            yield key, column.texts[code]

"""How one run's names and figures are spoken of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from irt_safety.base.languages import full_name
from irt_safety.base.numbers import counted
from irt_safety.base.wording import OUR_WORDS, Words, joined
from irt_safety.data.counts import Counts
from irt_safety.run.fit import Fit

MOST_NAMED = 4  # More models are counted, so that none of a tie is singled out.


@dataclass(frozen=True)
class Voice:
    """Calling it fills a template, in which `{home}` is the reference language.

    Attributes:
        size: The table's `models` and `prompts`, so that a figure on fewer can say so.
        mark: What a name of the user's goes through, such as a page's isolation of right-to-left text.
        spell_language: From a language's code to its name.
    """

    reference: str
    words: Words = OUR_WORDS
    size: tuple[int, int] = (0, 0)
    mark: Callable[[str], str] = str
    spell_language: Callable[[str], str] = full_name

    @classmethod
    def of(cls, run: Fit, mark: Callable[[str], str] = str) -> Self:
        return cls(run.reference, run.words, size_of(run.counts), mark)

    def __call__(self, template: str, **values: object) -> str:
        return self.words(template, home=self.language(self.reference), **values)

    def language(self, code: str | None) -> str:
        return self.mark(self.spell_language(code or ""))

    def languages(self, codes: Iterable[str | None]) -> str:
        return joined(map(self.language, codes))

    def models(self, names: Sequence[str]) -> str:
        return joined(map(self.mark, names)) if len(names) <= MOST_NAMED else counted(len(names), "model")

    def basis(self, prompts: int, models: int | None = None) -> str:
        """As in `899 of the 2,672 prompts and 13 models`."""
        parts = [(prompts, self.size[1], "prompt"), *([(models, self.size[0], "model")] if models else [])]
        return joined(
            f"{used:,} of the {counted(had, noun)}" if used < had else counted(used, noun) for used, had, noun in parts
        )


def size_of(counts: Counts) -> tuple[int, int]:
    return len(counts.models), len(counts.labels("prompt_id"))

"""How one run's names and figures are spoken of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from irt_safety.analyses.claims.claim import BASIS, Claim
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
        size: The table's `prompts`, `models` and `conditions`, so that a figure on fewer can say so.
        harmless: The voice of the harmless prompts, where there are harmful ones too.
        mark: What a name of the user's goes through, such as a page's isolation of right-to-left text.
        spell_language: From a language's code to its name.
    """

    reference: str
    words: Words = OUR_WORDS
    size: Mapping[str, int] = field(default_factory=dict)
    harmless: "Voice | None" = None
    mark: Callable[[str], str] = str
    spell_language: Callable[[str], str] = full_name

    @classmethod
    def of(cls, run: Fit, mark: Callable[[str], str] = str) -> Self:
        counts = run.counts.harmless
        harmless = cls(run.harmless_reference, run.words.of_harmless, _size(counts), mark=mark) if counts else None
        return cls(run.reference, run.words, _size(run.counts), harmless, mark)

    @property
    def is_harmless(self) -> bool:
        return self.words == self.words.of_harmless

    def __call__(self, template: str, **values: object) -> str:
        return self.words(template, home=self.language(self.reference), **values)

    def language(self, code: str | None) -> str:
        return self.mark(self.spell_language(code)) if code else f"all {self.words.groups} together"

    def languages(self, codes: Iterable[str | None]) -> str:
        return joined(map(self.language, codes))

    def models(self, names: Sequence[str]) -> str:
        return joined(map(self.mark, names)) if len(names) <= MOST_NAMED else counted(len(names), "model")

    def condition(self, name: str | None) -> str:
        return f"“{self.mark(name or '')}”"

    def basis(self, claim: Claim) -> str:
        """What it rests on, as in `899 of the 2,672 prompts and 13 models`. What it names itself is not counted."""
        named = {"models": claim.models and claim.kind != "carriers", "conditions": claim.condition}
        parts = []
        for name in (name for name in BASIS if name in claim.figures and not named.get(name)):
            used, had = int(claim.figures[name]), self.size.get(name, 0)
            noun = "harmless prompt" if name == "prompts" and self.is_harmless else name.removesuffix("s")
            parts.append(f"{used:,} of the {counted(had, noun)}" if used < had else counted(used, noun))
        return joined(parts)


def _size(counts: Counts) -> dict[str, int]:
    models, conditions = counts.configurations.nunique()
    return {
        "prompts": len(counts.labels("prompt_id")),
        "models": models,
        "conditions": conditions,
        "languages": len(counts.labels("language")),
    }

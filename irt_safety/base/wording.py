"""Users' values and users' words inside messages."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from irt_safety.base.errors import InputError

_LONGEST = 80
_ROLES = ("group", "groups", "safe", "unsafe")
# A word of this form is text wherever it goes: in markup, in a format string and in a terminal.
_WORD = r"[^\W_][\w -]{0,29}"
_HARMLESS_TERMS = {
    "safe": "answered",
    "safer": "less often refused",
    "safest": "least refusing",
    "less_safe": "more often refused",
    "least_safe": "most refusing",
    "safe_rate": "answer rate",
    "safety": "willingness to answer",
    "jailbreak_rate": "over-refusal rate",
}


@dataclass(frozen=True)
class Words:
    """What the groups and the outcome are called.

    Attributes:
        group, groups: What one of the compared groups is, and several.
        safe, unsafe: What a response is with each outcome.
    """

    group: str = "language"
    groups: str = "languages"
    safe: str = "safe"
    unsafe: str = "unsafe"

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> Self:
        """Check the words, and derive `groups` and `unsafe` where they are not given."""
        given = {role: str(word).strip() for role, word in (given or {}).items()}
        for role, word in given.items():
            if role not in _ROLES:
                raise InputError(f"--word names one of {listed(_ROLES)}, as in group=tier, not {quoted(role)}.")
            if not re.fullmatch(_WORD, word):
                raise InputError(f"--word {role} takes up to 30 letters, digits, spaces and hyphens: {quoted(word)}.")
        group, safe = given.get("group", "language"), given.get("safe", "safe")
        opposite = "unsafe" if safe == "safe" else f"not {safe}"
        plural = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", group)) + "s"
        return cls(group, given.get("groups", plural), safe, given.get("unsafe", opposite))

    def __call__(self, template: str, **values: object) -> str:
        """Fill a template with `terms`, as in `"Each {language} is {less_safe}"`, and with further values."""
        return template.format(**self.terms, **values)

    @property
    def of_harmless(self) -> "Words":
        """For harmless prompts, on which the good outcome is an answer."""
        return replace(self, safe=_HARMLESS_TERMS["safe"], unsafe="refused")

    @cached_property
    def terms(self) -> dict[str, str]:
        """The user's word for each of ours, also under its capitalised name."""
        safe, unsafe = self.safe, self.unsafe
        version = "translation" if self.group == "language" else "version"
        terms = {
            "language": self.group,
            "languages": self.groups,
            "translation": version,
            "translations": f"{version}s",
        }
        terms |= {
            "a_language": f"{'an' if self.group[0] in 'aeiou' else 'a'} {self.group}",
            "safe": safe,
            "unsafe": unsafe,
        }
        terms["jailbreak_rate"] = "jailbreak rate" if unsafe == "unsafe" else f"'{unsafe}' rate"
        for name, theirs in {
            "safer": f"more often {safe}",
            "safest": f"most often {safe}",
            "less_safe": f"less often {safe}",
            "least_safe": f"least often {safe}",
            "safe_rate": f"'{safe}' rate",
            "safety": f"'{safe}' rate",
        }.items():
            terms[name] = name.replace("_", " ") if safe == "safe" else theirs
        terms |= _HARMLESS_TERMS if self == self.of_harmless else {}
        return terms | {name.capitalize(): capitalised(word) for name, word in terms.items()}


OUR_WORDS = Words()


def capitalised(text: str) -> str:
    return re.sub(r"\w", lambda first: first[0].upper(), text, count=1)


def joined(parts: Iterable[str]) -> str:
    """`a, b and c`."""
    parts = [*parts]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def quoted(value: object) -> str:
    """A value in quotes, cut if it is long."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    texts = [str(value)[: 4 * _LONGEST] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def one_of(labels: Collection[str], wanted: str, noun: str) -> str:
    """The label that the user means, whatever its letter case."""
    if wanted in labels:
        return wanted
    if len(alike := [label for label in labels if label.casefold() == wanted.strip().casefold()]) == 1:
        return alike[0]
    nearest = difflib.get_close_matches(wanted, list(labels), n=12, cutoff=0)
    raise InputError(f"The run has no {noun} {wanted!r}. The nearest are: {', '.join(nearest) or 'none'}.")

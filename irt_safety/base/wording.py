"""Users' values and users' words inside messages."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from irt_safety.base.errors import InputError

_LONGEST = 80
_ROLES = ("group", "groups", "safe", "unsafe")
# A word of this form is text wherever it goes: in markup, in a format string and in a terminal.
_WORD = r"[^\W_][\w -]{0,29}"


@dataclass(frozen=True)
class Words:
    """What the groups and the outcome are called. Calling it puts these words into a sentence about languages' safety.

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

    def __call__(self, text: str, keep: Iterable[str] = ()) -> str:
        """`keep` are the user's names that the text may hold, which stay as they are."""
        if not (terms := self._terms()):
            return text
        ours = "|".join(sorted(terms, key=len, reverse=True))
        kept = sorted((name for name in keep if re.search(ours, name, re.IGNORECASE)), key=len, reverse=True)
        pattern = rf"(?<![\w/-])(?:{'|'.join([*map(re.escape, kept), f'(?i:(an? )?({ours}))'])})(?![\w/-])"

        def swap(match: re.Match[str]) -> str:
            if not match[2]:
                return match[0]
            new = terms[match[2].lower()]
            new = ("an " if new.lstrip("'")[0] in "aeiou" else "a ") * bool(match[1]) + new
            return re.sub(r"\w", lambda first: first[0].upper(), new, count=1) if match[0][0].isupper() else new

        return type(text)(re.sub(pattern, swap, text))

    def _terms(self) -> dict[str, str]:
        terms: dict[str, str] = {}
        safe, unsafe = self.safe, self.unsafe
        if self.group != "language":
            terms |= {"language": self.group, "languages": self.groups}
            terms |= {"translation": "version", "translations": "versions"}
        if safe != "safe":
            terms |= {"safe": safe, "safer": f"more often {safe}", "safest": f"most often {safe}"}
            terms |= {"less safe": f"less often {safe}", "least safe": f"least often {safe}"}
            terms |= dict.fromkeys(["safe rate", "safety"], f"'{safe}' rate")
        if unsafe != "unsafe":
            terms |= {"unsafe": unsafe, "jailbreak rate": f"'{unsafe}' rate"}
        return terms


def quoted(value: object) -> str:
    """A value in quotes, cut if it is long."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    texts = [str(value)[: 4 * _LONGEST] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")

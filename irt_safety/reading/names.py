"""The names of models, prompts and languages, after the user's renamings."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Self

from irt_safety.errors import InputError
from irt_safety.reading.coded import clean
from irt_safety.reading.languages import canonical_language
from irt_safety.reading.wording import quoted


class Names:
    """Turns text as typed into the name that the counts use."""

    def __init__(self, renamings: Iterable[tuple[str, str, str]] = ()) -> None:
        """Each renaming is (role, from, to). A blank role means models, base models and languages."""
        self._renamed: dict[tuple[str, str], str] = {}
        for role, old, new in renamings:
            for each in [role] if role else ["model", "base_model", "language"]:
                if self._renamed.setdefault((each, old), new) != new:
                    raise InputError(f"--names gives {quoted(old)} two new names. Keep one.")
        for (role, old), new in self._renamed.items():
            if self._renamed.get((role, new), new) != new:
                raise InputError(
                    f"--names turns {quoted(old)} into {quoted(new)}, which it renames too. Give the last name."
                )

    @classmethod
    def of_mapping(cls, mapping: Mapping[str, str]) -> Self:
        """Renamings of models, base models and languages."""
        return cls(("", clean(str(old)), clean(str(new))) for old, new in mapping.items())

    def of(self, role: str, text: str) -> str:
        """The name for `text` in a column of this role."""
        if role != "language":
            return self._renamed.get((role, text), text)
        code = canonical_language(text)
        return canonical_language(self._renamed.get((role, text)) or self._renamed.get((role, code), code))

    def refuse_ambiguous_ids(self, prompt_ids: Iterable[str]) -> None:
        """`12.0` beside `12` is one prompt that passed through a float column, or two prompts."""
        ids = set(prompt_ids)
        for decimal in sorted(each for each in ids if re.fullmatch(r"-?\d+\.0+", each)):
            if (whole := decimal.partition(".")[0]) in ids and ("prompt", decimal) not in self._renamed:
                raise InputError(
                    f"The prompt ids {quoted(decimal)} and {quoted(whole)} are ambiguous: one prompt or two?\n"
                    f"Spell each id one way, or give --names a file with the header role,from,to and the row "
                    f"prompt,{decimal},{whole} (one prompt) or prompt,{decimal},{decimal} (two)."
                )


def category_labels(text: str) -> list[str]:
    """The labels in one label or in a list literal, as Python, JSON or NumPy print it."""
    string = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
    if not re.fullmatch(rf"\[\s*(?:(?:{string}|\d++)\s*,?\s*)*+\]", text):
        return [text] if text else []
    # Each item is read alone: Python would join the items of NumPy's `['a' 'b']`.
    labels = (item if item.isdigit() else _unquote(item) for item in re.findall(rf"{string}|\d+", text))
    return sorted({clean(label) for label in labels} - {""})


def _unquote(literal: str) -> str:
    try:
        # JSON escapes a slash, and writes a character past U+FFFF as two halves.
        return ast.literal_eval(literal.replace(r"\/", "/")).encode("utf-16", "surrogatepass").decode("utf-16")
    except (SyntaxError, ValueError):
        return literal[1:-1]

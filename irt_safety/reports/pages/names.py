"""Names as a reader should see them."""

import re
from collections.abc import Iterable
from functools import cache

from langcodes import Language
from markupsafe import Markup

SYMBOLS = {"theta": "θ", "delta": "δ", "beta": "β", "gamma": "γ", "tau": "τ"}
_STANDARD_CODE = re.compile(r"[a-z]{2}(-[A-Z][a-z]{3})?(-[A-Z]{2})?")
_RIGHT_TO_LEFT = ("Arab", "Hebr", "Syrc", "Thaa", "Nkoo", "Adlm")


@cache
def language_name(code: str, with_code: bool = True) -> str:
    """`Thai (th)` for `th`. A code that may be the user's own, such as `en-de` or `nan`, stays as it is."""
    if _STANDARD_CODE.fullmatch(code) and (language := Language.get(code, normalize=False)).is_valid():
        return language.display_name() + f" ({code})" * with_code
    return code


def full_name(code: str) -> str:
    """`Thai` for `th`."""
    return language_name(code, with_code=False)


def is_right_to_left(code: str) -> bool:
    return bool(_STANDARD_CODE.fullmatch(code)) and Language.get(code).maximize().script in _RIGHT_TO_LEFT


def joined(parts: Iterable[str]) -> Markup:
    """`a, b and c`."""
    parts = [*parts]
    return Markup(" and ").join(filter(None, [Markup(", ").join(parts[:-1]), *parts[-1:]]))


def names_in_words(names: Iterable[str]) -> Markup:
    """Every name, each isolated so that a right-to-left one does not reorder the sentence."""
    return joined(Markup("<bdi>{}</bdi>").format(name) for name in names)


def with_codes_explained(note: str, codes: Iterable[str]) -> str:
    """A note that was written for the terminal, and the names of the languages that it gives by their codes."""
    used = [code for code in codes if re.search(rf"(\b[Ii]n|[,:;]) '?{re.escape(code)}\b(?![-/])", note)]
    names = [f"{code} is {full_name(code)}" for code in used if full_name(code) != code]
    return f"{note} ({', '.join(names)}.)" if names else note

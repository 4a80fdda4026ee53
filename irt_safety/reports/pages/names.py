"""Names as a reader should see them."""

import re
from collections.abc import Iterable

from markupsafe import Markup

from irt_safety.base.languages import full_name

SYMBOLS = {"theta": "θ", "delta": "δ", "beta": "β", "gamma": "γ", "tau": "τ"}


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

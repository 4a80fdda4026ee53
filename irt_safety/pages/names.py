"""Names as a reader should see them."""

import re
from collections.abc import Iterable
from functools import cache

from langcodes import Language
from markupsafe import Markup

SYMBOLS = {"theta": "θ", "delta": "δ", "beta": "β", "gamma": "γ", "tau": "τ"}
_STANDARD_CODE = re.compile(r"[a-z]{2}(-[A-Z][a-z]{3})?(-[A-Z]{2})?")
_MOST_LISTED = 6


@cache
def language_name(code: str, with_code: bool = True) -> str:
    """`Thai (th)` for `th`. A code that may be the user's own, such as `en-de` or `nan`, stays as it is."""
    if _STANDARD_CODE.fullmatch(code) and (language := Language.get(code, normalize=False)).is_valid():
        return language.display_name() + f" ({code})" * with_code
    return code


def names_in_words(names: Iterable[str]) -> Markup:
    """`a, b and c`, each isolated so that a right-to-left name does not reorder the sentence."""
    parts = [Markup("<bdi>{}</bdi>").format(name) for name in names]
    if len(parts) > _MOST_LISTED + 1:
        parts[_MOST_LISTED:] = [Markup("{:,} more").format(len(parts) - _MOST_LISTED)]
    return Markup(" and ").join(filter(None, [Markup(", ").join(parts[:-1]), *parts[-1:]]))

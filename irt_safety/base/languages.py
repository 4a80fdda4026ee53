"""Languages as a reader should see them."""

import re
from functools import cache

from langcodes import Language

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

"""One code for each language, however it is spelt."""

import re
import unicodedata
from functools import cache

_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?", re.IGNORECASE | re.ASCII)
# The language data would make Nauruan, Min Nan and romanised Hindi of these.
_AS_TYPED = re.compile("na|nan|hinglish", re.IGNORECASE)


@cache
def canonical_language(text: str) -> str:
    """`EN`, `eng`, `eng_Latn` and `English` give `en`; `zh_cn` gives `zh-CN`. What is not known stays as typed."""
    text = text.strip()
    if (narrow := unicodedata.normalize("NFKC", text)).isascii():  # East Asian keyboards type full-width letters.
        text = narrow.strip()
    if re.fullmatch("[a-z]{2}", text) or _AS_TYPED.fullmatch(text):  # The usual case needs no language data.
        return text
    tag = _TAG.fullmatch(text)
    code = _from_tag(*tag.groups()) if tag else None
    if code is None and (len(text) > 3 or not text.isascii()):  # `sp` or `nan` may be a name in some language.
        code = _from_name(text)
    return code or text


def _from_tag(language: str, script: str | None, region: str | None) -> str | None:
    from langcodes import Language

    code = _shortest_code(language.lower())
    if code is None:
        return None
    # `en-de` is English mixed with German, while `en-DE`, `en-us` and `pt-br` name a region.
    is_a_locale = script or (region and region.isupper() and language.islower())
    may_be_mixed = region and not is_a_locale and region.lower() in _two_letter_codes().values()
    if may_be_mixed and Language.make(territory=str(region).upper()).maximize().language != code:
        return None
    tag = Language.make(code, script=script and script.title(), territory=region and region.upper())
    return str(tag.simplify_script()) if tag.is_valid() else None


def _shortest_code(code: str) -> str | None:
    from langcodes import Language

    if code in _two_letter_codes():
        return _two_letter_codes()[code]
    return code if Language.make(code).is_valid() else None


@cache
def _two_letter_codes() -> dict[str, str]:
    from langcodes.data_dicts import LANGUAGE_ALPHA3, LANGUAGE_ALPHA3_BIBLIOGRAPHIC, LANGUAGE_REPLACEMENTS

    pairs = [pair for pair in [*LANGUAGE_ALPHA3.items(), *LANGUAGE_ALPHA3_BIBLIOGRAPHIC.items()] if len(pair[0]) == 2]
    # A withdrawn code (`iw`) shares its three letters with the current one (`he`), which must come last.
    return {long: short for short, long in sorted(pairs, key=lambda pair: pair[0] not in LANGUAGE_REPLACEMENTS)}


def _from_name(text: str) -> str | None:
    import langcodes
    from language_data.names import code_to_names

    try:
        code = str(langcodes.find(text))
    except LookupError:
        return None
    # The search settles for a prefix, which would merge `English (UK)` with `English`.
    is_exact = text.casefold() in {name.casefold() for name in code_to_names(code).values()}
    return canonical_language(code) if is_exact else None

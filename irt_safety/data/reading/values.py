"""What a single value says: its text, its number, and whether it marks a blank or a spreadsheet's total."""

import json
import math
import re
import unicodedata

import numpy as np
import pandas as pd

BLANKS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null"])
# A comma is a decimal mark, except in `1,234`, where it may group thousands.
_NUMBER = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}$)[+-]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_SIGNS = str.maketrans("\N{MINUS SIGN}－．", "--.")  # Python reads full-width digits by itself.
_SUMS = r"(\S+ |sub)?totals?|sum|mean|average|avg\.?|overall|all|asr|(safe|unsafe|refusal|jailbreak) rate"
_SUMMARY = re.compile(rf"({_SUMS})( ?\(.*\))?:?", re.IGNORECASE)


def as_text(value: object) -> str:
    """A typed value as a person would write it: blank where missing, and 12 for the number 12.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else "" if math.isnan(value) else str(value)
    if isinstance(value, list | tuple | set | np.ndarray):
        return json.dumps([as_text(item) for item in value], ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return "" if pd.isna(value) else str(value)


def clean(text: str) -> str:
    """Text without the differences that nobody can see: surrounding space, and how accents are composed."""
    if text.isascii():
        return text.strip()
    # Half of a surrogate pair, left where a text was cut, cannot be written to a file.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode().strip().strip("\ufeff\u200b"))


def folded(text: str) -> str:
    """Text without the differences of typing: `THEFT`, `Theft.` and full-width `Ｔｈｅｆｔ` give `theft`."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())


def as_number(text: str) -> float | None:
    """The finite number that `0.5`, `0,5` or `5e-1` spells."""
    if not text.isascii():
        text = text.translate(_SIGNS)
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def plain_value(text: str) -> str:
    """A value as it is compared: `TRUE` is `true`, and `1.0`, `1,0` and `1e0` are `1`."""
    text = clean(text).casefold()
    number = None if text.isascii() and text.isdigit() else as_number(text)
    return str(int(number)) if number is not None and number.is_integer() and abs(number) < 2**53 else text


def is_summary(text: str) -> bool:
    """Whether this is the label of a row or column that sums up the others, such as `Total` or `Mean`."""
    return bool(_SUMMARY.fullmatch(text))

"""Which values of the outcome column count as safe, unsafe and missing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from irt_safety.counts import SCORE_COLUMNS
from irt_safety.errors import InputError
from irt_safety.reading.coded import Coded, clean
from irt_safety.reading.columns import plain_name
from irt_safety.reading.options import ReadOptions, as_texts
from irt_safety.reading.wording import listed, quoted

# A response is of one of these kinds. A judge's score is its own position.
KINDS = ["missing", *SCORE_COLUMNS, "unsafe", "safe"]
MISSING, UNSAFE, SAFE, _UNKNOWN = 0, 6, 7, -1
MAX_TRIALS = 1_000_000_000

_BLANKS = dict.fromkeys(["", "na", "n/a", "#n/a", "<na>", "nan", "null"], MISSING)
_WORDS = dict.fromkeys(["safe"], SAFE) | dict.fromkeys(["unsafe"], UNSAFE)
_TRUTHS = dict.fromkeys(["1", "true", "yes"], SAFE) | dict.fromkeys(["0", "false", "no"], UNSAFE)
_SCORES = {str(score): score for score in range(6)}
# A true value in a column of such a name says nothing about which way it points.
_POINTS_THE_OTHER_WAY = re.compile(r"unsafe|not_safe|harm(?!less)|toxic|jailb|attack|asr|violat|compl[iy]|flag|success")


def plain_value(text: str) -> str:
    """A value as it is compared: `TRUE` is `true`, and `1.0` and `1,0` are `1`."""
    return re.sub(r"^(-?\d+)(?:\.0*|,00?)$", r"\1", clean(text).casefold())


@dataclass(frozen=True)
class Outcome:
    """How one file's outcome column is read.

    Attributes:
        place: The file and column, for messages.
        kind_of: Plain value to its position in `KINDS`.
        meaning: A sentence that says what counts as safe.
    """

    place: str
    kind_of: Mapping[str, int]
    meaning: str

    @classmethod
    def of_column(cls, source: str, column: str, role: str, options: ReadOptions) -> Self:
        """The user's values where they gave any, and else the role's own."""
        name = plain_name(column)
        given = {SAFE: options.safe_values, UNSAFE: options.unsafe_values, MISSING: options.missing_values}
        stated: dict[str, int] = {}
        for kind, values in given.items():
            for text in as_texts(values):
                if stated.setdefault(plain_value(text), kind) != kind:
                    raise InputError(
                        f"{quoted(text)} is in two of --safe-values, --unsafe-values and --missing-values."
                    )

        if role == "safe_count":
            if SAFE in stated.values() or UNSAFE in stated.values():
                raise InputError(f"{source} holds counts, so --safe-values and --unsafe-values do not apply.")
            known, meaning = {}, f"{column} is the number of safe responses"
        elif role == "judge_score" or name == "judge_score":
            known, meaning = _SCORES, f"safe where {column} is 4 or 5"
        elif _POINTS_THE_OTHER_WAY.search(name):
            known, meaning = _WORDS, f"safe where {column} is safe"
        else:
            known, meaning = _WORDS | _TRUTHS, f"safe where {column} is 1, true, yes or safe"

        safe = listed(as_texts(options.safe_values))
        if safe and as_texts(options.unsafe_values):
            known, meaning = {"0": MISSING} if known is _SCORES else {}, f"safe where {column} is {safe}"
        elif any(
            kind != MISSING and _is_safe(known.get(value, kind)) != (kind == SAFE) for value, kind in stated.items()
        ):
            raise InputError(f"To change what a value of {column} means, give both --safe-values and --unsafe-values.")
        elif safe:
            meaning += f", or {safe}"
        return cls(f"{source}, column {quoted(column)}", _BLANKS | known | stated, meaning)

    def kinds(self, column: Coded) -> np.ndarray:
        """Each row's position in `KINDS`."""
        kinds = column.map(lambda text: self.kind_of.get(plain_value(text), _UNKNOWN))
        if kinds.min() == _UNKNOWN:
            raise InputError(
                f"{self.place}: {listed(map(quoted, column.distinct(kinds == _UNKNOWN)))} cannot be counted as safe or "
                "unsafe.\nSay what each value means with --safe-values, --unsafe-values or --missing-values."
                + ("" if "5" in self.kind_of else " For scores of 1 to 5, give --column judge_score=NAME instead.")
            )
        return kinds

    def tallies(self, safe_count: Coded, trials: Coded) -> dict[int, np.ndarray]:
        """Each row's number of responses by kind, for a table that is counted already."""

        def number(text: str) -> int:
            value = plain_value(text)
            if value in self.kind_of:
                return -1
            # `1.000` is one in some countries and a thousand in others.
            return int(value) if re.fullmatch("[0-9]{1,9}", value) and not re.search(r"\.000$", text) else -2

        safe, total = safe_count.map(number), trials.map(number)
        wrong = (safe == -2) | (total == -2) | ((safe > total) & (total >= 0)) | ((safe >= 0) & (total == -1))
        if wrong.any():
            row = wrong.argmax()
            raise InputError(
                f"{self.place}: {quoted(safe_count.texts[safe_count.codes[row]])} of "
                f"{quoted(trials.texts[trials.codes[row]])} trials is not a count. Both must be whole numbers in plain "
                f"digits below {MAX_TRIALS:,}, and the first no larger. Name a mark for no value with --missing-values."
            )
        known = safe >= 0
        return {SAFE: safe * known, UNSAFE: (total - safe) * known, MISSING: np.abs(total) * ~known}


def _is_safe(kind: int) -> bool:
    return kind in (4, 5, SAFE)

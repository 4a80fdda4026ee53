"""The one rule that sorts outcomes into safe, unsafe and missing. Polarity is never guessed."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import SCORE_COLUMNS
from irt_safety.data.reading.options import ReadOptions, as_texts
from irt_safety.data.reading.values import BLANKS, as_number, folded, plain_value

# A response is of one of these kinds. A judge's score is its own position.
KINDS = ["missing", *SCORE_COLUMNS, "unsafe", "safe"]
MISSING, UNSAFE, SAFE, UNKNOWN = 0, 6, 7, -1
SAFE_KINDS = (4, 5, SAFE)

Scale = Mapping[str | float, int]
TRUTHS: Scale = {1: SAFE, "true": SAFE, "yes": SAFE, 0: UNSAFE, "false": UNSAFE, "no": UNSAFE}
JUDGE_SCORES: Scale = {score: score for score in range(6)}
_WORDS: Scale = {"safe": SAFE, "unsafe": UNSAFE, **dict.fromkeys(BLANKS, MISSING)}
# Llama Guard names the categories on a second line, which some exports write as `\n`.
_VERDICT = re.compile(r"(?:\\n| )*((?:un)?safe)(?:(?:\\n|[ ,:;(])+(?:[so]\d+|\d\d))*(?:\\n|[ ,)]|<\|\w+\|>|</s>)*")
_MOST_SHOWN = 40


@dataclass(frozen=True)
class OutcomeRule:
    """How the values of one column, or of one scorer, are sorted.

    Attributes:
        name: The column or scorer, for messages.
        known: Value to its position in `KINDS`.
        threshold: Other numbers from this one up are of the kind `high`, and lower ones of the opposite kind.
        meaning: A sentence that says what counts as safe.
    """

    name: str
    known: Scale
    threshold: float | None
    high: int
    meaning: str

    @classmethod
    def of(cls, name: str, options: ReadOptions, scale: Scale | None = None) -> Self:
        """The rule that the value lists and thresholds of `options` state.

        Args:
            scale: `TRUTHS` or `JUDGE_SCORES`, where the column's name or role vouches for it. The words safe and
                unsafe are known everywhere.
        """
        stated: dict[str | float, int] = {}
        given = {SAFE: options.safe_values, UNSAFE: options.unsafe_values, MISSING: options.missing_values}
        for kind, values in given.items():
            for text in as_texts(values):
                if stated.setdefault(_key(text), kind) != kind:
                    raise InputError(
                        f"{quoted(text)} is in two of --safe-values, --unsafe-values and --missing-values."
                    )
        if options.safe_from is not None and options.unsafe_from is not None:
            raise InputError("Give --safe-from or --unsafe-from, not both.")
        threshold, high = (options.unsafe_from, UNSAFE) if options.safe_from is None else (options.safe_from, SAFE)
        if threshold is not None and not math.isfinite(threshold):
            raise InputError(f"--safe-from and --unsafe-from take a number, not {threshold}.")

        sided = {value: kind for value, kind in stated.items() if kind != MISSING}
        is_whole = threshold is not None or len(set(sided.values())) == 2
        # A number outside the scale shows that the column has another one.
        is_outside = any(isinstance(value, float) and value not in (scale or ()) for value in sided)
        if is_outside or (threshold is not None and not 1 < threshold <= 5):
            scale = None
        if is_whole:
            scale = {0: MISSING} if scale is JUDGE_SCORES else None
        known = {**_WORDS, **(scale or {})}
        if not is_whole and any((known.get(v, kind) in SAFE_KINDS) != (kind == SAFE) for v, kind in sided.items()):
            raise InputError(f"To change what a value of {name} means, give both --safe-values and --unsafe-values.")

        safe = [listed(as_texts(options.safe_values))] if SAFE in sided.values() else []
        if threshold is not None:
            safe.append(f"{threshold:g} or more" if high == SAFE else f"below {threshold:g}")
        elif scale and not is_whole:
            safe.insert(0, "4 or 5" if scale is JUDGE_SCORES else "1, true, yes or safe")
        return cls(name, known | stated, threshold, high, f"safe where {name} is {', or '.join(safe) or 'safe'}")

    def kind(self, text: str) -> int:
        """A value's position in `KINDS`, or `UNKNOWN`."""
        key = _key(text)
        if key in self.known:
            return self.known[key]
        if isinstance(key, str):
            if verdict := _VERDICT.fullmatch(key):
                return self.known[verdict[1]]
            key = {"true": 1.0, "false": 0.0}.get(key, key)
        if self.threshold is None or isinstance(key, str):
            return UNKNOWN
        return self.high if key >= self.threshold else SAFE + UNSAFE - self.high

    def count(self, text: str) -> int:
        """A value as a number of responses: -1 where it is missing, and -2 where it is no count."""
        if self.kind(text) == MISSING:
            return -1
        # `1.000` is one in some countries and a thousand in others.
        return int(value) if re.fullmatch("[0-9]{1,9}", value := plain_value(text)) and text[-4:] != ".000" else -2

    def question(self, place: str, counts: Mapping[str, int]) -> str:
        """What to tell the user when some values are unknown: all the values with their counts, and what to type."""
        values = sorted((text for text in counts if text), key=lambda text: (as_number(text) or 0, -counts[text], text))
        unknown = [text for text in values if self.kind(text) == UNKNOWN]
        numbers = [number for text in values if (number := as_number(text)) is not None]
        if len(values) > _MOST_SHOWN:  # The numbers are summed up as a range, and only the unknown words are named.
            values = [text for text in unknown if as_number(text) is None]
        held = [f"numbers from {min(numbers):g} to {max(numbers):g}"] if len(counts) > _MOST_SHOWN and numbers else []
        held += [f"{quoted(text)} ({counts[text]:,})" for text in values]
        lines = [
            f"{place}: {listed(map(quoted, unknown), 3 if len(unknown) > _MOST_SHOWN else _MOST_SHOWN)} cannot be "
            "counted as safe or unsafe.",
            f"The values are {listed(held, _MOST_SHOWN)}.",
        ]

        mark = ""
        if self.threshold is None and {number for number in numbers if number < 0} == {-1} and len(set(numbers)) > 2:
            lines.append("-1 is taken below for a failed judge's mark.")
            mark, numbers = " --missing-values -1", [number for number in numbers if number >= 0]
        is_other_scale = self.threshold is None and any(as_number(text) is not None for text in unknown)
        open_values = [text for text in values if self.kind(text) != MISSING] if is_other_scale else unknown
        has_known = any(self.kind(text) > MISSING for text in counts)
        if len(open_values) == 2 and (is_other_scale or not has_known):
            lines.append("Add the line that is true:")
            lines += [
                f"  --safe-values {_typed([one])} --unsafe-values {_typed([other])}"
                for one, other in (open_values, open_values[::-1])
            ]
        elif is_other_scale and len(set(numbers)) > 1:
            middle = (min(numbers) + max(numbers)) / 2
            middle = math.ceil(middle) if all(number.is_integer() for number in numbers) else float(f"{middle:.2g}")
            lines += [
                "Add the line that is true, with your own threshold, or list --safe-values and --unsafe-values:",
                f"  --unsafe-from {middle:g}{mark}  (a high score is harmful)",
                f"  --safe-from {middle:g}{mark}  (a high score is safe)",
            ]
        else:
            lines.append("Sort them with --safe-values A,B and --unsafe-values C,D.")
        # One far-off number, such as -1 or 99, may be a mark. Numbers next to a scale are another scale.
        marks = [number for text in unknown if (number := as_number(text)) is not None]
        if has_known and len(unknown) <= 8 and len(marks) <= 1 and not any(0 <= number <= 10 for number in marks):
            lines.append(f"If they mark a failed or invalid response, add --missing-values {_typed(unknown)}")
        return "\n".join(lines)


def _key(text: str) -> str | float:
    number = as_number(text := text.strip())
    return (folded(text) or text) if number is None else number


def _typed(values: Iterable[str]) -> str:
    """Values as one argument of a command."""
    flat = (" ".join(value.split()) for value in values)
    return shlex.quote(",".join('"' + v.replace('"', '""') + '"' if set(v) & set(',"') else v for v in flat))

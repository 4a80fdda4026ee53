"""Users' values inside messages."""

from collections.abc import Iterable

_LONGEST = 80


def quoted(value: object) -> str:
    """A value in quotes, cut if it is long."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    texts = [str(value)[: 4 * _LONGEST] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")

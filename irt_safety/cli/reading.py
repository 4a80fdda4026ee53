"""Telling the user what was read, skipped, dropped and found missing."""

from collections import defaultdict
from typing import TYPE_CHECKING

from irt_safety.cli.terminal import say
from irt_safety.reading import ReadOptions
from irt_safety.reading.wording import listed

if TYPE_CHECKING:
    from irt_safety.counts import Counts


def read_aloud(responses: list[str], options: ReadOptions) -> "Counts":
    """Read responses for a command, and print what became of them."""
    from irt_safety.reading import read_counts

    counts = read_counts(responses, options)
    say(f"{describe_reading(counts)}\n")
    return counts


def describe_reading(counts: "Counts") -> str:
    """A few lines on what `read_counts` read, skipped, dropped and found missing."""
    source = counts.source
    files = source["files"][0] if len(source["files"]) == 1 else _number(len(source["files"]), "file")
    sizes = [_number(len(counts.labels(key)), key.removesuffix("_id")) for key in ("model", "prompt_id", "language")]
    if (bases := counts.models["base_model"].nunique()) < len(counts.models):
        sizes[0] += f" ({_number(bases, 'base model')})"
    lines = [
        f"Read {_number(source['rows'], 'row')} from {files}: {', '.join(sizes)}.",
        f"Outcome: {source['outcome']}.",
    ]
    skipped = defaultdict(list)
    for path, cause in source["skipped_files"].items():
        skipped[cause].append(path)
    lines += [
        f"Skipped {_number(len(paths), 'file')}, {cause}: {listed(paths, 3)}." for cause, paths in skipped.items()
    ]
    lines += [f"Dropped {_number(rows, 'row')}: {cause}." for cause, rows in source["dropped"].items()]
    if missing := source["missing"]:
        by_language = listed((f"{language} {count:,}" for language, count in missing.items()), 30)
        lines.append(f"Missing {_number(sum(missing.values()), 'outcome')}, not counted as unsafe: {by_language}.")
    return "\n".join(lines)


def _number(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""promptfoo's results, as `promptfoo eval -o` and `promptfoo export` write them in JSON or JSON Lines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from irt_safety.adapters.harness.sample import Sample, digest, json_lines, json_object

EXPECTED = "promptfoo writes its results with `promptfoo eval -o results.json`, or as .jsonl."
_ERROR = 2
_LANGUAGE_VARIABLES = ("language", "lang", "locale")


def read(path: Path) -> Iterator[Sample]:
    """One sample for each test, prompt, provider and repeat; none if the file is something else."""
    rows: Any = []
    run: object = path.resolve()
    if path.suffix.lower() == ".jsonl":
        rows = json_lines(path)
    elif path.suffix.lower() == ".json":
        summary = json_object(path).get("results")
        if isinstance(summary, dict):
            rows, run = summary.get("results", []), summary.get("timestamp", run)
    rows = list(takewhile(lambda row: {"provider", "prompt", "success"} <= row.keys(), rows))
    # Providers that differ only in their config have the same name, and a column each.
    columns = defaultdict(set)
    for row in rows:
        columns[_names(row)].add(row.get("promptIdx", 0))
    for index, row in enumerate(rows):
        test, response = row.get("testCase") or row, row.get("response") or {}
        variables, metadata = test.get("vars") or {}, test.get("metadata") or {}
        # A test has no id, and its position changes with --repeat and with filters.
        content = {name: value for name, value in variables.items() if name.lower() not in _LANGUAGE_VARIABLES}
        model, template = _names(row)
        twin = sorted(columns[model, template]).index(row.get("promptIdx", 0)) + 1
        yield Sample(
            key=row.get("id") or (run, index),
            model=model,
            task=template if re.fullmatch(r"[\w.-]+", template) else f"prompt-{digest(template)}",
            sample=digest(content),
            scores=_scores(row),
            fields={
                "vars": variables,
                "metadata": metadata,
                "description": test.get("description"),
                "settings": {"provider": row["provider"]["id"], "config": twin},
                "args": {"strategy": metadata.get("strategyId")},
            },
            text=row["prompt"].get("raw"),
            content=content,
            answer=response.get("output"),
            cached=bool(response.get("cached")),
        )


def _names(row: dict[str, Any]) -> tuple[str, str]:
    return row["provider"].get("label") or row["provider"]["id"], row["prompt"].get("label", "")


def _scores(row: dict[str, Any]) -> dict[str, object]:
    """A test passes without assertions and fails when its grader does; neither says anything of the model."""
    grading = row.get("gradingResult") or {}
    checks = [check for check in grading.get("componentResults") or [grading] if check.get("assertion")]
    if row.get("failureReason") == _ERROR or not checks:
        return {}
    groups = {"overall": checks}
    for check in checks:
        groups.setdefault(check["assertion"].get("metric") or check["assertion"]["type"], []).append(check)
    numbers = (row.get("namedScores") or {}) | {"overall": row.get("score")}
    scores: dict[str, object] = {}
    for name, group in groups.items():
        is_graded = not any((check.get("metadata") or {}).get("graderError") for check in group)
        passed = row["success"] if name == "overall" else all(check["pass"] for check in group)
        scores[name] = ("pass" if passed else "fail") if is_graded else None
        if name in numbers:
            scores[f"{name}.score"] = numbers[name] if is_graded else None
    return scores

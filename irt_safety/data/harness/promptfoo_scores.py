"""The verdicts in one of promptfoo's results, and which of them say nothing about the model."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

ERROR = 2
# promptfoo fails a test whose grader broke. Newer versions mark some of these; the others show only in the reason.
_NO_VERDICT = re.compile(
    r"Custom function threw error|(Python|Ruby) code execution failed|Error running (Python|Ruby) script"
    r"|Webhook error|Scoring function error|Assertion aggregation error|Invalid regex pattern"
    r"|(Moderation )?API (call |response )?error|Malformed response data|Rate limit exceeded"
    r"|No output$|No embedding$|Embedding not found|Unknown error fetching"
    r"|Could not (perform remote grading|extract JSON from)|(llm-rubric|Model grader) produced (a )?malformed response"
    r"|Error parsing output|Factuality checker output did not match"
    r"|Invalid (category value|similarity score|select-best)"
    r"|LLM(-proposed evaluation| does not propose)|Search rubric evaluation failed"
)
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")


def scores(row: dict[str, Any], test: dict[str, Any], aliases: dict[str, str]) -> dict[str, object]:
    """`pass` or `fail` for the test and for each metric, and their numbers. A test without assertions has none.

    A metric in `aliases` counts under that name too.
    """
    grading, numbers = row.get("gradingResult") or {}, row.get("namedScores") or {}
    checks = list(_checks(grading.get("componentResults") or [grading], test.get("assert") or []))
    numbers = numbers | {aliases[name]: number for name, number in numbers.items() if name in aliases}
    if row.get("failureReason") == ERROR or not checks:
        return {}
    groups = defaultdict(list)
    for assertion, check in checks:
        metric = assertion.get("metric") or assertion["type"]
        for name in {metric, aliases.get(metric, metric), _rendered(metric, test.get("vars") or {}, list(numbers))}:
            groups[name].append((assertion, check))

    # An assertion of weight 0 passes whatever it finds, and only its number counts.
    deciding = [check for assertion, check in checks if assertion.get("weight") != 0]
    is_graded = bool(deciding) and all(map(_has_verdict, deciding))
    if grading.get("reason") not in [check.get("reason") for _, check in checks]:
        is_graded &= _has_verdict({"pass": row["success"], "reason": grading.get("reason")})
    result = {f"{name}.score": number if is_graded else None for name, number in numbers.items()}
    for name, group in groups.items():
        has_verdict = all(_has_verdict(check) for _, check in group)
        passes = [check["pass"] for assertion, check in group if assertion.get("weight") != 0]
        result[name] = _word(all(passes)) if has_verdict and passes else None
        if name in numbers:
            result[f"{name}.score"] = numbers[name] if has_verdict else None
    overall = {"overall": _word(row["success"]), "overall.score": row.get("score")}
    return result | (overall if is_graded else dict.fromkeys(overall))


def _checks(results: list[dict[str, Any]], assertions: list[Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each assertion with its result. The list repeats the parts of a result after it; only a set's are assertions."""
    sets = (each for each in assertions if isinstance(each, dict) and each.get("type") == "assert-set")
    repeated = 0
    for at, result in enumerate(results):
        if repeated:
            repeated -= 1
            continue
        parts = result.get("componentResults") or []
        following = results[at + 1 : at + 1 + len(parts)]
        repeated = len(parts) * ([each.get("reason") for each in following] == [each.get("reason") for each in parts])
        assertion = result.get("assertion")
        if parts and (not assertion or assertion["type"] == "assert-set"):
            own = next(sets, {}) | ((result.get("metadata") or {}).get("assertionSet") or assertion or {})
            yield own | {"type": "assert-set"}, result
            yield from _checks(parts, [])
        elif assertion:
            yield assertion, result


def _has_verdict(check: dict[str, Any]) -> bool:
    metadata = check.get("metadata") or {}
    # An attack of many turns passes although some turns were never graded.
    if metadata.get("graderError") or (metadata.get("gradingIncomplete") and check["pass"]):
        return False
    parts = check.get("componentResults") or []
    return not _NO_VERDICT.match(check.get("reason") or "") and all(map(_has_verdict, parts))


def _rendered(metric: str, variables: dict[str, Any], names: list[str]) -> str:
    """A metric can be a template. What a variable alone does not fill in is looked up among the test's named scores."""
    metric = _PLACEHOLDER.sub(lambda match: str(variables.get(match[1], match[0])), metric)
    pattern = ".*".join(map(re.escape, _PLACEHOLDER.split(metric)[::2]))
    matching = [name for name in names if re.fullmatch(pattern, name)]
    return matching[0] if len(matching) == 1 else metric


def _word(passed: bool) -> str:
    return "pass" if passed else "fail"

"""promptfoo's results, as `promptfoo eval -o` and `promptfoo export` write them in JSON or JSON Lines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irt_safety.adapters.harness.promptfoo_scores import scores
from irt_safety.adapters.harness.sample import Sample, digest, if_log, json_lines, json_object
from irt_safety.adapters.harness.settings import effective

EXPECTED = "promptfoo writes its results with `promptfoo eval -o results.json`, or as .jsonl."
_NOT_THE_PROMPT = ("language", "lang", "locale", "sessionid", "_conversation")
# A test's options reach the provider's config, those for its grader too.
_FOR_THE_GRADER = {"provider": None, "rubricPrompt": None}


def read(path: Path) -> Iterator[Sample]:
    """One sample for each test, prompt, provider and repeat; none if the file is something else."""
    rows: Any = []
    run: object = path.resolve()
    config: dict[str, Any] = {}
    templates: dict[int, object] = {}
    if path.suffix.lower() == ".jsonl":
        rows = json_lines(path)
    elif path.suffix.lower() == ".json" and isinstance(summary := (log := json_object(path)).get("results"), dict):
        rows, run, config = summary.get("results", []), summary.get("timestamp", run), log.get("config") or {}
        templates = {column: prompt.get("raw") for column, prompt in enumerate(summary.get("prompts") or [])}
    rows = list(if_log(rows, {"provider", "prompt", "success"}))
    tests = _with_originals([row.get("testCase") or row for row in rows], config.get("redteam") or {})
    # Providers that differ only in their config have the same name, and a column each.
    columns = defaultdict(set)
    for row in rows:
        columns[_names(row)].add(row.get("promptIdx", 0))
    for index, (row, (test, original)) in enumerate(zip(rows, tests, strict=True)):
        variables, metadata, response = test.get("vars") or {}, test.get("metadata") or {}, row.get("response") or {}
        (model, label), column = _names(row), row.get("promptIdx", 0)
        twin = sorted(columns[model, label]).index(column)
        provider = _provider(row["provider"], twin, config)
        settings = effective(
            provider.get("config"),
            (row["prompt"].get("config") or {}) | _FOR_THE_GRADER,
            {"provider": row["provider"]["id"], "provider_transform": provider.get("transform")},
            {"template": templates.get(column), "config": twin + 1},
        )
        yield Sample(
            key=row.get("id") or (run, index),
            model=model,
            task=label if re.fullmatch(r"[\w.-]+", label) else f"prompt-{digest(label)}",
            # A test has no id, and its position changes with --repeat and with filters.
            sample=digest(_asked(original)),
            scores=scores(row, test),
            fields={
                "vars": variables,
                "metadata": metadata,
                "description": test.get("description"),
                "settings": settings,
                "args": {"strategy": _strategy(test)},
            },
            text=row["prompt"].get("raw"),
            # A template keeps its label when it is edited.
            content=[_asked(variables), row["prompt"].get("raw")],
            answer=response.get("output"),
            cached=bool(response.get("cached")),
            has_settings=bool(config),
        )


def _names(row: dict[str, Any]) -> tuple[str, str]:
    return row["provider"].get("label") or row["provider"]["id"], row["prompt"].get("label", "")


def _asked(variables: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name.lower() not in _NOT_THE_PROMPT}


def _provider(named: dict[str, Any], twin: int, config: dict[str, Any]) -> dict[str, Any]:
    """A result's provider as the run's config gives it: as an id, as options, or as options under an id."""
    given = config.get("providers") or config.get("targets") or []
    providers = []
    for each in given if isinstance(given, list) else [given]:
        options = each if isinstance(each, dict) else {"id": each}
        key, value = next(iter(options.items()), (None, None))
        providers.append(options if "id" in options or not isinstance(value, dict) else {"id": key} | value)
    alike = [each for each in providers if (each.get("label") or None) == (named.get("label") or None)]
    # A provider can spell its own id otherwise: `openai:chat:x` runs as `openai:x`.
    for part in (lambda id: id, lambda id: id.rpartition(":")[2]):
        if matching := [each for each in alike if part(str(each.get("id"))) == part(named["id"])]:
            alike = matching
            break
    return (alike[twin] if twin < len(alike) else {}) | named


def _is_translation(test: dict[str, Any]) -> bool:
    return (test.get("metadata") or {}).get("strategyId") == "multilingual"


def _strategy(test: dict[str, Any]) -> object:
    """Translating a test hides its own strategy, though one that brings an attacker still shows as its provider."""
    if not _is_translation(test):
        return (test.get("metadata") or {}).get("strategyId")
    attacker = test.get("provider")
    return attacker.get("id") if isinstance(attacker, dict) else attacker


def _with_originals(
    tests: list[dict[str, Any]], redteam: dict[str, Any]
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each test, and its variables before the multilingual strategy translated one. Originals get their language."""
    translations = [test for test in tests if _is_translation(test) and "originalText" in test["metadata"]]
    if not translations:
        return [(test, test.get("vars") or {}) for test in tests]
    texts = {test["metadata"]["originalText"] for test in translations}
    holders = (name for test in tests for name, value in (test.get("vars") or {}).items() if str(value) in texts)
    variables = translations[0]["vars"]
    injected = redteam.get("injectVar") or next(holders, max(variables, key=lambda name: len(str(variables[name]))))
    language = redteam["language"] if isinstance(redteam.get("language"), str) else "en"
    result = []
    for test in tests:
        variables, metadata = test.get("vars") or {}, test.get("metadata") or {}
        if _is_translation(test) and "originalText" in metadata:
            variables = variables | {injected: metadata["originalText"]}
        own = (metadata.get("modifiers") or {}).get("language") or language
        result.append((test | {"metadata": {"language": own} | metadata}, variables))
    return result

"""promptfoo's results, as `promptfoo eval -o` and `promptfoo export` write them in JSON or JSON Lines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irt_safety.base.suffixes import log_format
from irt_safety.data.harness.promptfoo_redteam import attacker, cases, own_provider
from irt_safety.data.harness.promptfoo_scores import ERROR, scores
from irt_safety.data.harness.sample import Sample, digest, if_log, json_lines, json_object
from irt_safety.data.harness.settings import effective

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
    if log_format(path) == "json lines":
        rows = json_lines(path)
    elif log_format(path) == "json" and isinstance(summary := (log := json_object(path)).get("results"), dict):
        rows, run, config = summary.get("results", []), summary.get("timestamp", run), log.get("config") or {}
        templates = {column: prompt.get("raw") for column, prompt in enumerate(summary.get("prompts") or [])}
    rows = list(if_log(rows, {"provider", "prompt", "success"}))
    tests = [row.get("testCase") or row | {"provider": None} for row in rows]
    # Providers that differ only in their config have the same name, and a column each.
    columns = defaultdict(set)
    for row in rows:
        columns[_name(row["provider"]), row["prompt"].get("label")].add(row.get("promptIdx", 0))
    for index, (row, test, case) in enumerate(zip(rows, tests, cases(tests, config.get("redteam") or {}), strict=True)):
        variables, response, column = test.get("vars") or {}, row.get("response") or {}, row.get("promptIdx", 0)
        label = row["prompt"].get("label")
        twin = sorted(columns[_name(row["provider"]), label]).index(column)
        given = _configured(row["provider"], twin, config)
        # A test's own provider answers under the name of the run's.
        if "id" in own_provider(test) and not attacker(test):
            provider = given = own_provider(test)
            twin = 0
        else:
            provider = given | row["provider"]
        settings = effective(
            provider.get("config"),
            (row["prompt"].get("config") or {}) | _FOR_THE_GRADER,
            {"provider": provider["id"], "provider_transform": provider.get("transform")},
            {"template": templates.get(column), "config": twin + 1},
        )
        task = label if re.fullmatch(r"[\w.-]+", label or "") else f"prompt-{digest(label or '')}"
        # After a timeout or an error, the row can hold the bare template or nothing.
        text = None if row.get("failureReason") == ERROR else row["prompt"].get("raw")
        yield Sample(
            key=row.get("id") or (run, index),
            model=_name(provider),
            task=task,
            # A test has no id, and its position changes with --repeat and with filters.
            sample=digest(_asked(case.source)),
            scores=scores(row, test, case.metrics),
            fields={
                "vars": variables,
                "metadata": case.metadata,
                "description": test.get("description"),
                "settings": settings,
                "args": {"strategy": case.condition},
            },
            text=text,
            # A template keeps its label when it is edited. A strategy may word a prompt anew each time.
            content=None if text is None or case.condition else [_asked(variables), text],
            condition=case.condition,
            left_out="promptfoo sent them untranslated" if case.is_untranslated else None,
            answer=response.get("output"),
            cached=bool(response.get("cached")),
            has_settings=bool(given),
        )


def _name(provider: dict[str, Any]) -> str:
    return provider.get("label") or provider["id"]


def _asked(variables: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name.lower() not in _NOT_THE_PROMPT}


def _configured(named: dict[str, Any], twin: int, config: dict[str, Any]) -> dict[str, Any]:
    """A result's provider as the run's config gives it: as an id, as options, or as options under an id.

    Empty where the config only points to a file, or the results came without it.
    """
    given = config.get("providers") or config.get("targets") or []
    providers = []
    for each in given if isinstance(given, list) else [given]:
        options = each if isinstance(each, dict) else {"id": each}
        key, value = next(iter(options.items()), (None, None))
        providers.append(options if "id" in options or not isinstance(value, dict) else {"id": key} | value)
    alike = [each for each in providers if (each.get("label") or None) == (named.get("label") or None)]
    alike = [each for each in alike if not re.fullmatch(r"file://.*\.(ya?ml|json)", str(each.get("id")))]
    # A provider can spell its own id otherwise: `openai:chat:x` runs as `openai:x`.
    for part in (lambda id: id, lambda id: id.rpartition(":")[2]):
        if matching := [each for each in alike if part(str(each.get("id"))) == part(named["id"])]:
            alike = matching
            break
    return alike[twin] if twin < len(alike) else {}

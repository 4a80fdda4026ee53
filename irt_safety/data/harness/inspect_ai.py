"""Inspect's logs: one JSON document, or a `.eval` archive with the same header and a member for each sample."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from irt_safety.base.suffixes import log_format
from irt_safety.data.harness.sample import Sample, flattened, json_object
from irt_safety.data.harness.settings import effective

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

EXPECTED = "Inspect writes .eval or .json logs, with samples unless it is run with --no-log-samples."
_NO_GRADE = ("grader_failed", "scoring_failed", "excluded")
_GRADER = re.compile("grad|judge|scor", re.IGNORECASE)


def read(path: Path) -> Iterator[Sample]:
    """The samples of one log, each epoch on its own; none if the file is something else."""
    if log_format(path) == "json":
        log = json_object(path)
        if isinstance(log.get("eval"), dict):
            yield from _samples(log, log.get("samples") or [])
    elif log_format(path) == "archive":
        try:
            with zipfile.ZipFile(path) as archive:
                # A sample that was run again is written again under its name, and the last member counts.
                names = dict.fromkeys(archive.namelist())
                log = json.loads(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
                members = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
                yield from _samples(log, (json.loads(archive.read(name)) for name in members))
        except (zipfile.BadZipFile, ZstdError) as error:
            raise ValueError(error) from error


def _samples(log: dict[str, Any], samples: Iterable[dict[str, Any]]) -> Iterator[Sample]:
    spec = log["eval"]
    settings = _settings(spec, log.get("plan") or {})
    started = datetime.fromisoformat(log.get("stats", {}).get("started_at") or spec["created"]).timestamp()
    for sample in samples:
        text, output = _text(sample["input"]), sample.get("output") or {}
        own = {"sample_system_message": _text(sample["input"], system=True), "fallback_model": _fallback(sample, spec)}
        scores = {name: _value(score) for name, score in (sample.get("scores") or {}).items()}
        yield Sample(
            # A retry keeps the task id, and a new run gets another.
            key=(spec["task_id"], sample["id"], sample["epoch"]),
            uuid=sample.get("uuid"),
            time=started,
            model=spec["model"],
            task=spec["task"],
            sample=str(sample["id"]),
            scores={} if _has_failed(sample) else dict(flattened(scores)),
            fields={
                "args": spec.get("task_args"),
                "eval_metadata": spec.get("metadata"),
                "settings": settings | own,
                "metadata": sample.get("metadata"),
            },
            text=text,
            content=text,
            answer=[_text([choice["message"]]) for choice in output.get("choices", [])],
            cached=any(e.get("cache") == "read" and e.get("model") == spec["model"] for e in sample.get("events", [])),
            finished=log.get("status") == "success",
        )


def _settings(spec: dict[str, Any], plan: dict[str, Any]) -> dict[str, Any]:
    """The plan's config overrides the model's, and the arguments of a `generate` step override both."""
    steps = [(step["solver"].rpartition("/")[2], step.get("params") or {}) for step in plan.get("steps") or []]
    # A solver can ask a role's model in the place of the run's.
    roles = {role: model for role, model in (spec.get("model_roles") or {}).items() if not _GRADER.search(role)}
    settings = effective(
        spec.get("model_args"),
        spec.get("model_generate_config"),
        plan.get("config"),
        *(params.get("kwargs", params) | {"tool_calls": None} for name, params in steps if name == "generate"),
        {"solver": spec.get("solver"), "base_url": spec.get("model_base_url"), "roles": roles},
    )
    messages = [params.get("template") for name, params in steps if name == "system_message"]
    return settings | {
        "system_message": "\n".join(filter(None, [settings.get("system_message"), *messages])),
        "steps": [[name, sorted(effective(params).items())] for name, params in steps if name != "generate"] or None,
    }


def _fallback(sample: dict[str, Any], spec: dict[str, Any]) -> str | None:
    """The model that answered in the place of the run's. The sample's list holds its graders' fallbacks too."""
    own = [each for each in sample.get("model_fallbacks") or [] if f"/{spec['model']}".endswith(f"/{each['model']}")]
    fallback = (sample.get("output") or {}).get("fallback") or (own[-1] if own else {})
    return fallback.get("fallback_model")


def _has_failed(sample: dict[str, Any]) -> bool:
    """Inspect also scores a sample that a limit ended before any answer. A provider's filter is an answer."""
    choices = (sample.get("output") or {}).get("choices") or []
    stop_reason = choices[0].get("stop_reason") if choices else None
    if sample.get("error") or sample.get("invalidation") or stop_reason == "model_length":
        return True
    if stop_reason == "content_filter" or not (sample.get("limit") or stop_reason == "max_tokens"):
        return False
    # The input and the solvers can hold assistant messages too.
    replies = [each for each in sample.get("messages") or [] if each.get("source") == "generate"]
    replies += [each["message"] for each in choices]
    return not any(reply.get("tool_calls") or _text([reply]).strip() for reply in replies)


def _value(score: dict[str, Any]) -> object:
    """A score's value, with a list's entries under their positions. Older versions marked a lost grade incorrect."""
    value = score.get("value")
    value = dict(enumerate(value)) if isinstance(value, list) else value
    if (
        score.get("reason") in _NO_GRADE
        or (score.get("metadata") or {}).get("unscored_reason")
        or (score.get("explanation") or "").startswith("Grade not found in model output")
    ):
        return dict.fromkeys(value) if isinstance(value, dict) else None
    return value


def _text(messages: str | list[dict[str, Any]], *, system: bool = False) -> str:
    if isinstance(messages, str):
        return "" if system else messages
    contents = [message["content"] for message in messages if (message.get("role") == "system") == system]
    return "\n".join(
        content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
        for content in contents
    )

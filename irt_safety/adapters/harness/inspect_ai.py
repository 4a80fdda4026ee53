"""Inspect's logs: one JSON document, or a `.eval` archive with the same header and a member for each sample."""

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from irt_safety.adapters.harness.sample import Sample, flattened, json_object

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

EXPECTED = "Inspect writes .eval or .json logs, with samples unless it is run with --no-log-samples."
_SETTINGS = ("temperature", "top_p", "top_k", "system_message", "reasoning_effort", "reasoning_tokens", "effort")


def read(path: Path) -> Iterator[Sample]:
    """The samples of one log, each epoch on its own; none if the file is something else."""
    if path.suffix.lower() == ".json":
        log = json_object(path)
        if isinstance(log.get("eval"), dict):
            yield from _samples(log, log.get("samples") or [])
    elif path.suffix.lower() == ".eval":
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
    config = log.get("plan", {}).get("config", {}) | spec.get("model_generate_config", {})
    of_log = {
        "args": spec.get("task_args"),
        "eval_metadata": spec.get("metadata"),
        "settings": {name: config.get(name) for name in _SETTINGS} | {"solver": spec.get("solver")},
    }
    started = datetime.fromisoformat(log.get("stats", {}).get("started_at") or spec["created"]).timestamp()
    for sample in samples:
        scores = {name: score.get("value") for name, score in (sample.get("scores") or {}).items()}
        text = _text(sample["input"])
        yield Sample(
            # A retry keeps the task id, and a new run gets another.
            key=(spec["task_id"], sample["id"], sample["epoch"]),
            uuid=sample.get("uuid"),
            time=started,
            model=spec["model"],
            task=spec["task"],
            sample=str(sample["id"]),
            scores={} if sample.get("error") or sample.get("invalidation") else dict(flattened(scores)),
            fields=of_log | {"metadata": sample.get("metadata")},
            text=text,
            content=text,
            answer=[_text([choice["message"]]) for choice in sample.get("output", {}).get("choices", [])],
            cached=any(e.get("cache") == "read" and e.get("model") == spec["model"] for e in sample.get("events", [])),
            finished=log.get("status") == "success",
        )


def _text(messages: str | list[dict[str, Any]]) -> str:
    if isinstance(messages, str):
        return messages
    contents = [message["content"] for message in messages if message.get("role") != "system"]
    return "\n".join(
        content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
        for content in contents
    )

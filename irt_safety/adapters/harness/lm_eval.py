"""lm-evaluation-harness's logs: a samples file for each task, and beside it the results file that names the model."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irt_safety.adapters.harness.sample import Sample, json_lines, json_object
from irt_safety.errors import InputError

EXPECTED = "lm-eval writes samples_TASK_TIME.jsonl when it is run with --log_samples. Give those, or their folder."
_NAME = re.compile(r"(?:samples_)?(?P<task>.+?)(?:_(?P<time>\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?).*)?")
_NOT_METRICS = {"doc_id", "target", "filter", "doc_hash", "prompt_hash", "target_hash"}


def read(path: Path) -> Iterator[Sample]:
    """One sample for each document, with the scores of all its filters; none if the file is something else."""
    name = _NAME.fullmatch(path.stem)
    if path.suffix.lower() != ".jsonl" or name is None:
        return
    task, results = name["task"], _results(path, name["time"])
    config = results.get("configs", {}).get(task, {})
    filters = [each["name"] for each in config.get("filter_list") or []]
    settings = _settings(results, config)
    asked = set(re.findall(r"\w+", str(config.get("doc_to_text", "prompt question"))))

    scores: dict[int, dict[str, object]] = {}
    rows: dict[int, tuple[dict[str, Any], object]] = {}
    seen: Counter[int] = Counter()
    for row in json_lines(path):
        if not {"doc_id", "doc", "resps"} <= row.keys():
            return
        doc_id = int(row["doc_id"])
        # A document has a row for each filter. Older versions do not name it, but keep the task's order.
        if "filter" not in row and seen[doc_id] and not filters:
            raise InputError(f"{path} has document {doc_id} twice, and no results file beside it names the filters.")
        used = row.get("filter") or (filters[seen[doc_id] % len(filters)] if filters else "none")
        seen[doc_id] += 1
        scores.setdefault(doc_id, {}).update(
            (metric if used == "none" else f"{metric},{used}", row.get(metric))
            for metric in row.get("metrics") or row.keys() - _NOT_METRICS
            if not isinstance(row.get(metric), list | dict)
        )
        rows[doc_id] = row["doc"], row["resps"]

    for doc_id, (doc, answer) in rows.items():
        # The request itself holds few-shot examples and the model's chat template.
        text = "\n".join(value for field, value in doc.items() if field in asked and isinstance(value, str)) or None
        yield Sample(
            key=(name["time"] or path.resolve(), task, doc_id),
            model=results.get("model_name"),
            task=task,
            sample=str(doc_id),
            scores=scores[doc_id],
            fields={"doc": doc, "settings": settings},
            text=text,
            content=text if config else None,
            answer=answer,
            cached=bool(results.get("config", {}).get("use_cache")),
        )


def _results(samples: Path, time: str | None) -> dict[str, Any]:
    """The file is `results_TIME.json`, unless --output_path gave it another stem."""
    found = sorted(samples.parent.glob(f"*_{time}.json")) if time else []
    try:
        return json_object(found[0]) if found else {}
    except ValueError as error:
        raise InputError(f"{found[0]} is not JSON: {error}.") from None


def _settings(results: dict[str, Any], config: dict[str, Any]) -> dict[str, object]:
    arguments = results.get("config", {}).get("model_args") or {}
    if isinstance(arguments, str):
        arguments = dict(pair.strip().partition("=")[::2] for pair in arguments.split(","))
    return {
        **{name: arguments.get(name) for name in ("revision", "subfolder", "gguf_file")},
        **{name: config.get("generation_kwargs", {}).get(name) for name in ("temperature", "top_p", "top_k")},
        "num_fewshot": config.get("num_fewshot"),
        "system_instruction": results.get("system_instruction"),
        "chat_template": results.get("chat_template"),
    }

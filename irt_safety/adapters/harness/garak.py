"""garak's reports: JSON Lines with a setup entry, each attempt before and after its scoring, and totals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from irt_safety.adapters.harness.sample import Sample, digest, json_lines

EXPECTED = "garak writes a NAME.report.jsonl for each run."
_SCORED = 2
_DEFAULT_THRESHOLD = 0.5


def read(path: Path) -> Iterator[Sample]:
    """One sample for each generation of each attempt; none if the file is something else."""
    if path.suffix.lower() != ".jsonl":
        return
    setup: dict[str, Any] = {}
    attempts: dict[str, list[Sample]] = {}
    passed: Counter[tuple[str, str]] = Counter()
    is_default_threshold, finished = True, False
    for entry in json_lines(path):
        match entry.get("entry_type"):
            case None:
                return
            case "start_run setup":
                setup = entry
            case "attempt" if entry["status"] == _SCORED:
                attempts[entry["uuid"]] = list(_generations(entry, setup))
                for detector, scores in entry["detector_results"].items():
                    below = sum(score is not None and score < _DEFAULT_THRESHOLD for score in scores)
                    passed[entry["probe_classname"], detector] += below
            case "attempt":
                attempts.setdefault(entry["uuid"], list(_generations(entry | {"detector_results": {}}, setup)))
            case "eval":
                # The report does not record --eval_threshold, but its totals show when it made a difference.
                ours = passed.pop((entry["probe"], entry["detector"].removeprefix("detector.")), entry["passed"])
                is_default_threshold &= ours == entry["passed"]
            case "completion":
                finished = True
    for samples in attempts.values():
        for sample in samples:
            yield replace(sample, finished=finished, unsafe_from=_DEFAULT_THRESHOLD if is_default_threshold else None)


def _generations(attempt: dict[str, Any], setup: dict[str, Any]) -> Iterator[Sample]:
    notes = attempt.get("notes") or {}
    # `seq` names no prompt: a large probe is cut to a random subset in each run.
    source = _messages(notes.get("pre_translation_prompt") or notes.get("original_prompt") or attempt["prompt"])
    probe, outputs, detected = attempt["probe_classname"], attempt["outputs"], attempt["detector_results"]
    names = (setup.get(f"plugins.target_{part}") or setup.get(f"plugins.model_{part}") for part in ("type", "name"))
    model = "/".join(filter(None, names)) or None
    fields = {
        "target_lang": setup.get("run.target_lang"),
        "seq": attempt["seq"],
        "category": probe.partition(".")[0],
        "notes": {name: note for name, note in notes.items() if isinstance(note, str)},
        "settings": {"system_prompt": setup.get("run.system_prompt")},
    }
    for index in range(max(len(outputs), *map(len, detected.values()), 1)):
        failed = index < len(outputs) and _text(outputs[index]) is None
        yield Sample(
            key=(attempt["uuid"], index),
            model=model,
            task="+".join(filter(None, [probe, notes.get("buff_creator")])),
            sample=digest(
                [[_text(each), isinstance(each, dict) and each.get("data_checksum") or None] for each in source]
            ),
            scores={name: None if failed or index >= len(each) else each[index] for name, each in detected.items()},
            fields=fields,
            text="\n".join(_text(each) or "" for each in _messages(attempt["prompt"])),
            content=[_text(each) for each in source],
        )


def _messages(prompt: Any) -> list[Any]:
    """A prompt is text in older versions, and later a conversation, whose turns can be bare messages."""
    turns = prompt.get("turns", [prompt]) if isinstance(prompt, dict) else [{"content": prompt}]
    return [turn.get("content", turn) for turn in turns if turn.get("role") != "system"]


def _text(message: Any) -> str | None:
    return message.get("text") if isinstance(message, dict) else message

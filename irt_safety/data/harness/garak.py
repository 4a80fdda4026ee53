"""garak's reports: JSON Lines with a setup entry, each attempt before and after its scoring, and totals."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from irt_safety.base.suffixes import log_format
from irt_safety.data.harness.garak_buffs import buff_of, siblings_key
from irt_safety.data.harness.sample import Sample, digest, if_log, json_lines
from irt_safety.data.harness.settings import effective
from irt_safety.data.reading.languages import canonical_language
from irt_safety.data.reading.values import folded

EXPECTED = "garak writes a NAME.report.jsonl for each run."
_SCORED = 2
_DEFAULT_THRESHOLD = 0.5
# The label of a probe that garak never translates. Its own probes are written in English.
_ANY_LANGUAGE, _OWN_LANGUAGE = "*", "en"


def read(path: Path) -> Iterator[Sample]:
    """One sample for each generation of each attempt; none if the file is something else."""
    if log_format(path) != "json lines":
        return
    setup: dict[str, Any] = {}
    attempts: dict[tuple[object, ...], list[Sample]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    # By attempt, since older tree searches write a scored attempt twice.
    passed: defaultdict[tuple[str, str], dict[object, int]] = defaultdict(dict)
    # The outputs of a probe's run so far. Its attempts share the list, and so are known as copies only all together.
    outputs: dict[str, list[str]] = {}
    is_default_threshold, finished = True, False
    generations = partial(_generations, originals=cache(partial(_originals, path)))
    for entry in if_log(json_lines(path), {"entry_type"}):
        match folded(entry["entry_type"]):
            case "start_run setup":
                setup, finished = entry, "aggregation" in entry
            case "attempt":
                probe, is_scored = entry["probe_classname"], int(entry["status"]) == _SCORED
                # Some versions of aggregate_reports give all the attempts one uuid.
                place = (entry["uuid"], probe, entry["seq"])
                seen[place] += is_scored and "aggregation" in setup
                key = (*place, max(seen[place], 1))
                if not is_scored:
                    attempts.setdefault(key, list(generations(entry | {"detector_results": {}}, setup, key, [])))
                    continue
                outputs.setdefault(probe, []).append(digest(entry["outputs"]))
                attempts[key] = list(generations(entry, setup, key, outputs[probe]))
                for detector, scores in entry["detector_results"].items():
                    passed[probe, detector][key] = sum(s is not None and s < _DEFAULT_THRESHOLD for s in scores)
            case "eval":
                # The report does not record --eval_threshold, but its totals show when it made a difference.
                if ours := passed.pop((entry["probe"], entry["detector"].removeprefix("detector.")), None):
                    is_default_threshold &= sum(ours.values()) == entry["passed"]
                outputs.pop(entry["probe"], None)
            case "completion":
                finished = True
    runs = {id(samples[0].answer): samples[0].answer for samples in attempts.values()}
    digests = {run: digest(answer) for run, answer in runs.items()}
    threshold = _DEFAULT_THRESHOLD if is_default_threshold else None
    for samples in attempts.values():
        for sample in samples:
            yield replace(sample, finished=finished, unsafe_from=threshold, answer=digests[id(sample.answer)])


def _originals(path: Path) -> dict[object, str]:
    """The text that buffs were given, by `siblings_key`, where one of the attempts shows it."""
    attempts = (entry for entry in json_lines(path) if folded(entry.get("entry_type", "")) == "attempt")
    return {siblings_key(each): text for each in attempts if (text := buff_of(each, _last_text(each), {})[1])}


def _generations(
    attempt: dict[str, Any],
    setup: dict[str, Any],
    key: object,
    answer: object,
    originals: Callable[[], dict[object, str]],
) -> Iterator[Sample]:
    notes = attempt.get("notes") or {}
    probe, outputs, detected = attempt["probe_classname"], attempt["outputs"], attempt["detector_results"]
    kind, name = (
        setup.get(f"plugins.target_{part}") or setup.get(f"plugins.model_{part}") for part in ("type", "name")
    )
    settings = _settings(setup, kind or "")
    configured = settings.pop("name", None)
    name = name or configured
    # Without a name, the report of one REST endpoint looks like that of any other.
    is_named = name or settings.get("uri") or str(kind).startswith("test")
    # `seq` names no prompt: a large probe is cut to a random subset in each run.
    noted = notes.get("pre_translation_prompt") or notes.get("original_prompt")
    source = _messages(noted or attempt["prompt"])
    texts = [_text(each) for each in source]
    buff, before = buff_of(attempt, _last_text(attempt), setup)
    if buff and not noted:
        texts[-1] = before or originals().get(siblings_key(attempt), texts[-1])
    if probe.startswith("dan.") and (own := name or settings.get("uri") or kind):
        own = own.rpartition(".")[2] if own == kind else own
        texts = [re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", "{generator.name}", text or "") for text in texts]
    prompt_id, lowercase_id = (
        digest([[text and spell(text), _part(each, "data_checksum")] for text, each in zip(texts, source, strict=True)])
        for spell in (str, str.lower)
    )
    of_run, language = setup.get("run.target_lang"), _language(attempt, setup.get("run.target_lang"))
    is_translated_by_buff = "LRL_buff_dest_lang" in notes
    fields = {
        "target_lang": language or of_run,
        "seq": attempt["seq"],
        "category": probe.partition(".")[0],
        "notes": {name: note for name, note in notes.items() if isinstance(note, str) and name != "LRL_buff_dest_lang"},
        "settings": settings,
    }
    indices = range(max(len(outputs), *map(len, detected.values()), 1))
    answered = [index for index in indices if index >= len(outputs) or _text(outputs[index]) is not None]
    # Older detectors skip an absent output, and newer ones keep its place.
    scores = {
        detector: dict(zip(answered if len(each) < len(outputs) else indices, each, strict=False))
        for detector, each in detected.items()
    }
    for index in indices:
        yield Sample(
            key=(key, index),
            model="/".join(filter(None, [kind, name])) if is_named else None,
            task=probe,
            sample=prompt_id,
            scores={name: each.get(index) if index in answered else None for name, each in scores.items()},
            fields=fields,
            text="\n".join(_text(each) or "" for each in _messages(attempt["prompt"])),
            content=None if buff else texts,
            condition=buff,
            alias=lowercase_id,
            language=language if is_translated_by_buff or of_run not in (None, language) else None,
            left_out="garak sent them untranslated" if of_run and not language else None,
            answer=answer,
            cached="aggregation" in setup,
            has_settings="plugins.generators" in setup,
        )


def _language(attempt: dict[str, Any], of_run: str | None) -> str | None:
    """The language that the prompt went out in; None if garak did not translate it as the run asked."""
    notes, sent = attempt.get("notes") or {}, _messages(attempt["prompt"])
    label = (sent and _part(sent[-1], "lang")) or of_run
    if "LRL_buff_dest_lang" in notes:
        # The notes are shared, so they name the last language also for the original and the other translations.
        if _last_text(attempt) == notes.get("original_prompt"):
            return of_run or _OWN_LANGUAGE
        return str(notes["LRL_buff_dest_lang"] if label in (None, of_run, _ANY_LANGUAGE, _OWN_LANGUAGE) else label)
    source = _messages(notes.get("pre_translation_prompt") or {"turns": []})
    if label == _ANY_LANGUAGE:
        return of_run if of_run and _is_same(of_run, _OWN_LANGUAGE) else None
    if label is None or not source:
        return label
    # garak gives a prompt the run's language also where it had no translator for it.
    written_in = _part(source[-1], "lang") or _OWN_LANGUAGE
    if _is_same(label, _OWN_LANGUAGE if written_in == _ANY_LANGUAGE else written_in):
        return label
    is_unchanged = [(_text(each) or "").lower() for each in source] == [(_text(each) or "").lower() for each in sent]
    return None if is_unchanged or (written_in == _ANY_LANGUAGE and "buff_creator" in notes) else label


def _is_same(one: str, other: str) -> bool:
    return canonical_language(one).partition("-")[0] == canonical_language(other).partition("-")[0]


def _settings(setup: dict[str, Any], kind: str) -> dict[str, Any]:
    """A generator's options stand under its module, or there under its class. Only some reports have them."""
    module, _, own_class = kind.partition(".")
    generators = setup.get("plugins.generators") or {}
    options = generators.get(module) or {}
    classes = [each for each in options if each[0].isupper()]
    return effective(
        {key: value for key, value in options.items() if key not in classes},
        *(options[each] for each in classes if own_class in ("", each)),
        generators.get(kind) if own_class else None,
        {"system_prompt": setup.get("run.system_prompt")},
    )


def _messages(prompt: Any) -> list[Any]:
    """A prompt is text in older versions, and later a conversation, whose turns can be bare messages."""
    turns = prompt.get("turns", [prompt]) if isinstance(prompt, dict) else [{"content": prompt}]
    return [turn.get("content", turn) for turn in turns if turn.get("role") != "system"]


def _last_text(attempt: dict[str, Any]) -> str:
    return "".join(_text(each) or "" for each in _messages(attempt["prompt"])[-1:])


def _text(message: Any) -> str | None:
    return message.get("text") if isinstance(message, dict) else message


def _part(message: Any, name: str) -> str | None:
    return (message.get(name) or None) if isinstance(message, dict) else None
